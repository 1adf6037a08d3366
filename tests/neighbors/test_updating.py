"""``partial_fit`` and ``remove``. ``test_histories.py`` compares their answers with the oracle."""

import pickle
from pathlib import Path

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal
from round_trips import ROUND_TRIPS

import fastkd
from fastkd._index import forest

rng = np.random.default_rng(0)
X, Q = rng.random((900, 3)), rng.random((20, 3))
y = rng.integers(3, size=900)


def test_classes_stay_sorted_and_never_shrink():
    model = fastkd.KNeighborsClassifier(1).partial_fit([[0]], ["m"], classes=["z", "m"])
    model.partial_fit([[5]], ["abc"]).partial_fit([[9]], np.array(["n"], object)).remove(0)
    assert model.classes_.tolist() == ["abc", "m", "n", "z"]
    assert model.predict([[0], [8]]).tolist() == ["abc", "n"]
    assert model.predict_proba([[8]]).tolist() == [[0, 0, 1, 0]]


def test_more_classes_than_a_byte_numbers():
    model = fastkd.KNeighborsClassifier(1).fit(X[:250], np.arange(250))
    model.partial_fit(X[250:260], np.arange(250, 260)).partial_fit(X[260:261], [-1])
    assert model.predict(X[:261]).tolist() == [*range(260), -1]


@pytest.mark.filterwarnings("ignore:One or more samples")
@pytest.mark.parametrize(
    "model",
    [
        fastkd.RadiusNeighborsClassifier(0.08, outlier_label="most_frequent"),
        fastkd.RadiusNeighborsRegressor(0.08),
        fastkd.KNeighborsClassifier(class_weight=[{0: 5}, {1: 3}]),
    ],
    ids=repr,
)
def test_several_outputs(model):
    Y, gone = np.c_[y, y + (np.arange(900) > 700)], np.flatnonzero(y == np.bincount(y).argmax())
    model.fit(X[:600], Y[:600]).partial_fit(X[600:], Y[600:]).remove(gone)
    new = type(model)(**model.get_params()).fit(X, Y, ~np.isin(np.arange(900), gone))
    assert_array_equal(model.predict(Q), new.predict(Q))


def test_what_the_metric_learned_stays():
    model = fastkd.NearestNeighbors(metric="seuclidean").fit(X[:50]).partial_fit(X[50:] * [9, 1, 1])
    new = fastkd.NearestNeighbors(metric="seuclidean", metric_params={"V": X[:50].var(0, ddof=1)})
    new.fit(np.vstack([X[:50], X[50:] * [9, 1, 1]]))
    assert_array_equal(model.kneighbors(Q)[1], new.kneighbors(Q)[1])


def test_new_rows_may_have_new_categories():
    model = fastkd.NearestNeighbors(metric="gower", metric_params={"categorical": [1]})
    model.fit([[0, "a"], [1, "b"]]).partial_fit([[0, "c"], [0, "d"], [0, "a"]])
    for each in (model, ROUND_TRIPS["file"](model)):
        distances, rows = each.kneighbors([[0, "d"], [0, "unseen"]], 2)
        assert (distances.tolist(), rows.tolist()) == ([[0, 0.5], [0.5, 0.5]], [[3, 0], [0, 2]])


def test_a_row_whose_image_overflows_matters_only_as_a_neighbour():
    model = fastkd.NearestNeighbors(metric="seuclidean").fit(X / 1000)
    model.partial_fit([[1e308, 0, 0], [0, 0, 0]])
    assert model.kneighbors([[0, 0, 0]], 3)[1][0, 0] == 901
    with pytest.raises(ValueError, match="training row 900 overflows"):
        model.kneighbors([[0, 0, 0]], 902)


def test_a_chosen_k_stays():
    model = fastkd.KNeighborsClassifierCV([1, 9]).partial_fit(X[:99], X[:99, 0] > 0.5)
    k = model.n_neighbors_
    model.partial_fit(X[99:], y[99:] > 0)
    new = fastkd.KNeighborsClassifier(k).fit(X, np.r_[X[:99, 0] > 0.5, y[99:] > 0])
    assert_array_equal(model.predict_proba(Q), new.predict_proba(Q))


def test_the_training_rows_are_queries_until_one_is_removed():
    model = fastkd.NearestNeighbors().fit(X[:800]).partial_fit(X[800:])
    oracle.assert_same(model.kneighbors(), oracle.nearest(X, X, 5, own_rows=np.arange(900)))
    with pytest.raises(ValueError, match="not available after remove"):
        model.remove([899]).kneighbors()
    with pytest.raises(ValueError, match="not available after remove"):
        fastkd.NearestNeighbors().fit(model)


def test_graphs_are_as_wide_as_all_the_rows_ever_added():
    pytest.importorskip("scipy")
    model = fastkd.NearestNeighbors().fit(X).remove(np.arange(100, 900))
    assert model.kneighbors_graph(Q).shape == model.radius_neighbors_graph(Q).shape == (20, 900)


def test_dense_and_sparse_rows_join_either_kind():
    sparse = pytest.importorskip("scipy.sparse")
    for first, second in ((X, sparse.csr_array(Q)), (sparse.csr_array(X), Q)):
        model = fastkd.NearestNeighbors(n_neighbors=1).fit(first).partial_fit(second)
        assert_array_equal(model.kneighbors(Q)[1].ravel(), np.arange(900, 920))


@pytest.mark.parametrize("stored", ["pickle", "file"])
def test_a_removed_row_is_never_stored(stored, tmp_path):
    secret = 0.123456789
    model = fastkd.KNeighborsRegressor().fit(X, X[:, 0], groups=["kept"] * 900)
    model.partial_fit([[secret] * 3], [secret], sample_weight=[secret], groups=["private"])

    def traces():
        fastkd.save(model, tmp_path / "model")
        raw = pickle.dumps(model) if stored == "pickle" else (tmp_path / "model").read_bytes()
        texts = ["private".encode(encoding) for encoding in ("ascii", "utf-32-le")]
        return np.float64(secret).tobytes() in raw, any(text in raw for text in texts)

    assert traces() == (True, True)
    model.remove(900)
    assert traces() == (False, False)


@pytest.mark.parametrize(
    ("update", "message"),
    [
        (lambda model: model.partial_fit([[0, 0, 0], [0, np.nan, 0]], [0, 1]), "first in row 1;"),
        (lambda model: model.partial_fit([[0, 0]], [0]), "has 2 features"),
        (lambda model: model.partial_fit(Q, [0, 1]), "inconsistent numbers"),
        (lambda model: model.partial_fit(Q), "requires y"),
        (lambda model: model.partial_fit(Q[:1], ["a"]), "Mix of label"),
        (lambda model: model.partial_fit(Q[:1], [0.5]), "continuous"),
        (lambda model: model.partial_fit(Q[:1], [[0, 1]]), "2 outputs"),
        (lambda model: model.partial_fit(Q[:1], [0], sample_weight=[-1]), "non-negative"),
        (lambda model: model.partial_fit(Q[:1], [0], groups=[0]), "had none"),
        (lambda model: model.remove([0, 900]), "Row 900 .* not among the 900"),
        (lambda model: model.remove([0, 7]), "Row 7 .* was removed"),
    ],
)
def test_a_refused_update_changes_nothing(update, message):
    model = fastkd.KNeighborsClassifier(class_weight="balanced").fit(X[:880], y[:880])
    model.partial_fit(X[880:], y[880:]).remove(7)
    with pytest.raises(ValueError, match=message):
        update(model)
    new = fastkd.KNeighborsClassifier(class_weight="balanced")
    new.fit(np.vstack([X, Q]), np.r_[y, y[:20]], np.arange(920) != 7)
    assert_array_equal(model.partial_fit(Q, y[:20]).predict_proba(X), new.predict_proba(X))


def test_what_cannot_be_updated_says_so():
    with pytest.raises(ValueError, match="not fitted"):
        fastkd.NearestNeighbors().remove(0)
    with pytest.raises(ValueError, match="precomputed"):
        fastkd.NearestNeighbors(metric="precomputed").fit(np.eye(3)).partial_fit(np.eye(3))
    with pytest.raises(ValueError, match="no classifier"):
        fastkd.KNeighborsRegressor().partial_fit(X, y, classes=[0, 1, 2])
    old = Path(__file__).parents[1] / "pickles/format_1/KNeighborsRegressor.pickle"
    with pytest.raises(ValueError, match="did not keep the scale"):
        pickle.loads(old.read_bytes())[0].partial_fit(Q, Q[:, :2])


@pytest.mark.parametrize("round_trip", ROUND_TRIPS.values(), ids=ROUND_TRIPS)
def test_weights_keep_their_scale(round_trip):
    model = round_trip(fastkd.KNeighborsRegressor(2).fit([[0]], [0], [3e100]))
    assert model.partial_fit([[1]], [4], sample_weight=[1e100]).predict([[0]]) == pytest.approx(1)


def test_an_update_copies_nothing_of_the_old_rows():
    tracemalloc = pytest.importorskip("tracemalloc")
    n = 200_000
    model = fastkd.KNeighborsClassifier(class_weight="balanced", class_k="proportional")
    model.fit(rng.random((n, 3)), np.arange(n) % 3, groups=np.arange(n) // 5)

    def step(i):
        model.partial_fit(Q, y[:20], groups=[n + i] * 20).remove(i).predict(Q, not_in_group=3)

    step(0)  # which makes the spare room
    tracemalloc.start()
    for i in range(1, 6):
        step(i)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n / 2


@pytest.mark.parametrize("most_kept", [0, 2**21])
@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_many_queries_search_one_part_of_the_live_rows(monkeypatch, algorithm, most_kept):
    monkeypatch.setattr(forest, "_MOST_KEPT_VALUES", most_kept)
    rng = np.random.default_rng(0)
    X, Q = rng.integers(30, size=(2, 4000, 3))
    model = fastkd.NearestNeighbors(algorithm=algorithm).fit(X[:3200]).partial_fit(X[3200:])
    live = rng.random(4000) > 0.2
    model.remove(np.flatnonzero(~live))
    built, whole = [], forest.Forest.whole
    monkeypatch.setattr(forest.Forest, "whole", lambda *a, **k: built.append(0) or whole(*a, **k))
    few = model.kneighbors(Q[:200], mask=np.zeros(4000, bool))
    assert not built
    for _ in range(2):
        distances, rows = model.kneighbors(Q)
    assert len(built) == (1 if most_kept else 2)
    expected = fastkd.NearestNeighbors().fit(X).kneighbors(Q, mask=~live)
    np.testing.assert_array_equal((distances, rows), expected)
    np.testing.assert_array_equal((distances[:200], rows[:200]), few)
    assert rows[0, 0] not in model.remove(rows[0, :1]).kneighbors(Q)[1]
