"""Inputs on which neighbour estimators commonly go wrong: awkward, bad, or very long."""

import copy
import io
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

from fastkd import (
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsRegressorCV,
    NearestNeighbors,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
)
from fastkd._index import batches
from fastkd.neighbors._voting import Means

PREDICTORS = [
    KNeighborsClassifier(),
    KNeighborsRegressor(weights="distance"),
    RadiusNeighborsClassifier(9, weights="distance"),
    RadiusNeighborsRegressor(9),
    KNeighborsClassifierCV(),
    KNeighborsRegressorCV(cv=3),
]

rng = np.random.default_rng(0)
X, Q = rng.integers(0, 16, (200, 3)).astype(float), rng.integers(0, 16, (90, 3)).astype(float)
y = rng.integers(0, 3, len(X))


@pytest.fixture(params=PREDICTORS, ids=lambda model: type(model).__name__)
def model(request):
    return copy.copy(request.param)


@pytest.fixture
def tiny_chunks(monkeypatch):
    monkeypatch.setattr(batches, "_MAX_CHUNK", 7)
    monkeypatch.setattr(batches, "_VALUES_A_PART", 16)
    monkeypatch.setattr(batches, "_MAX_HITS", 150)


def hard_problems():
    rng = np.random.default_rng(1)
    yield "grid", rng.integers(0, 6, (2000, 3)), rng.integers(0, 5, (200, 3)) + 0.5
    yield "binary", rng.integers(0, 2, (5000, 16)), rng.integers(0, 2, (100, 16))
    yield "timestamp", *np.split(rng.random((600, 16)) + np.eye(16)[0] * 1.7e9, [500])
    yield "offset", *np.split(rng.random((600, 32), np.float32) + 300, [500])
    days = np.c_[1.7e9 + 86400 * (np.arange(600) // 100), rng.random((600, 3))]
    yield "next day", *np.split(days.astype(np.float32), [500])


@pytest.mark.parametrize("problem", list(hard_problems()), ids=lambda problem: problem[0])
def test_one_answer(problem):
    _, X, Q = problem
    y = np.random.default_rng(2).integers(0, 3, len(X))
    expected = [np.bincount(y[rows]).argmax() for rows in oracle.nearest(X, Q, 5)[1]]
    for algorithm, leaf_size, n_jobs in [("kd_tree", 1, 1), ("brute", 30, 3), ("auto", 99, -1)]:
        model = KNeighborsClassifier(algorithm=algorithm, leaf_size=leaf_size, n_jobs=n_jobs)
        assert_array_equal(model.fit(X, y).predict(Q), expected)
        assert [model.predict(row[None])[0] for row in Q[:20]] == expected[:20]


def test_twins_are_left_out_by_row_number():
    twins = np.repeat(np.arange(20.0), 2)[:, None]
    labels = np.arange(40) % 2
    assert_array_equal(KNeighborsClassifier(1).fit(twins, labels).predict(None), 1 - labels)
    assert_array_equal(RadiusNeighborsClassifier(0).fit(twins, labels).predict(None), 1 - labels)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_a_no_data_marker_changes_no_prediction(algorithm):
    model = KNeighborsClassifier(weights="distance", algorithm=algorithm)
    expected = model.fit(X, y).predict_proba(Q)
    model.fit(np.r_[X, [[-1.79e308] * 3]], np.r_[y, 0])
    assert_array_equal(model.predict_proba(Q), expected)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize(
    ("dtype", "exponent"), [("f8", 532), ("f8", -565), ("f4", 73), ("f4", -80)]
)
def test_data_at_any_scale(algorithm, dtype, exponent):
    model = KNeighborsRegressor(weights="distance_squared", algorithm=algorithm)
    expected = model.fit(X, y).predict(Q)
    model.fit(np.ldexp(X, exponent).astype(dtype), y)
    assert_array_equal(model.predict(np.ldexp(Q, exponent).astype(dtype)), expected)


def test_a_large_power():
    model = KNeighborsClassifier(1, p=100).fit([[5000, 5000], [4000, 4999]], ["far", "near"])
    assert model.predict([[0, 0]]).tolist() == ["near"]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "mahalanobis", "haversine"])
def test_a_returned_distance_is_within_itself(metric):
    points = np.random.default_rng(3).random((300, 2))
    model = NearestNeighbors(metric=metric).fit(points)
    distances, indices = model.kneighbors()
    found = model.radius_neighbors(None, distances[:, -1], sort_results=True)[1]
    assert [rows.tolist() for rows in found] == indices.tolist()


def test_haversine_refuses_degrees():
    model = KNeighborsClassifier(1, metric="haversine")
    cities = np.array([[48.9, 2.4], [-33.9, 151.2]])
    with pytest.raises(ValueError, match="degrees"):
        model.fit(cities, ["Europe", "Oceania"])
    with pytest.raises(ValueError, match="degrees"):
        model.fit(np.radians(cities), ["Europe", "Oceania"]).predict(cities)


def awkward_forms(points, folder):
    yield points.tolist()
    yield np.asfortranarray(points)
    yield np.repeat(points, 2, axis=1)[:, ::2]
    yield np.ma.array(points, mask=False)
    for dtype in (">f8", "u1", "f2", "f4", object):
        yield points.astype(dtype)
    np.save(folder / f"{len(points)}.npy", points.astype(np.int16))
    yield np.load(folder / f"{len(points)}.npy", mmap_mode="r")


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_any_input_in_any_chunks_gives_the_clean_answer(model, n_jobs, tmp_path, request):
    expected, left_out = model.fit(X, y).predict(Q), model.predict(None)
    request.getfixturevalue("tiny_chunks")
    model.set_params(n_jobs=n_jobs)
    assert_array_equal(model.predict(None), left_out)
    for train, test in zip(awkward_forms(X, tmp_path), awkward_forms(Q, tmp_path), strict=True):
        assert_array_equal(model.predict(test), expected)
        assert_array_equal(copy.copy(model).fit(train, y).predict(Q[:7]), expected[:7])


def test_sparse_queries_in_chunks(model, tiny_chunks):
    sparse = pytest.importorskip("scipy.sparse")
    expected = model.fit(X, y).predict(Q)
    model.fit(sparse.csc_array(X), y)
    np.testing.assert_allclose(model.predict(sparse.coo_matrix(Q)), expected)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames(model, library, tiny_chunks):
    frames = pytest.importorskip(library)

    def frame(points):
        columns = {"a": points[:, 0].astype(int), "b": points[:, 1], "c": points[:, 2]}
        if library == "polars":
            return frames.DataFrame(columns)
        return frames.DataFrame(columns, np.arange(len(points))[::-1]).astype({"a": "Int64"})

    expected = model.fit(X, y).predict(Q)
    model.fit(frame(X), frames.Series(y))
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    assert_array_equal(model.predict(frame(Q)), expected)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame(Q)[["b", "a", "c"]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(Q)
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("dtypes", [{"c": bool}, {"a": "Int64", "b": "Float32", "c": "boolean"}])
def test_a_long_frame_of_mixed_columns(dtypes):
    pandas = pytest.importorskip("pandas")
    points = np.tile(np.c_[Q[:, :2], Q[:, 2] > 7], (20, 1))
    frame = pandas.DataFrame(points, columns=["a", "b", "c"]).astype(dtypes)
    model = NearestNeighbors().fit(frame[::7])
    oracle.assert_same(model.kneighbors(frame), oracle.nearest(points[::7], points, 5))
    frame.iloc[1234, 1] = None
    with pytest.raises(ValueError, match="row 1234"):
        model.kneighbors(frame)


@pytest.mark.parametrize("spoil", [np.nan, np.inf, None, "n/a", np.ma.masked], ids=str)
def test_a_bad_query_is_named_by_its_row_in_the_whole_batch(model, spoil, tiny_chunks):
    queries = np.ma.array(Q, float if isinstance(spoil, float) else object, copy=True)
    queries[61, 1] = spoil
    with pytest.raises(ValueError, match="row 61"):
        model.fit(X, y).predict(queries)


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        (Q[:, :2], "X has 2 features"),
        (Q[:0], "0 sample"),
        (Q[0], "Reshape your data"),
        (Q[None], "dim 3"),
        (Q + 1j, "Complex data"),
        ([[1, 2, 3], [1, 2]], "rectangular"),
    ],
)
def test_bad_queries(model, queries, message):
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(Q)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y).predict(queries)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.where(X == 3, np.nan, X)[:, :2], y), "NaN"),
        ((X[:0], y[:0]), "0 sample"),
        ((X, y[1:]), "inconsistent numbers of samples"),
        ((X, None), "requires y"),
        ((X, np.r_[y[1:], np.nan]), "row 199"),
        ((X, [*y[1:], None]), "row 199"),
        ((X, np.ma.masked_equal(y, 1)), "masked"),
        ((X, y + 7, y - 1), "non-negative"),
        ((X, y + 7, np.r_[y[1:], np.inf]), "row 199"),
        ((X, y + 7, 0 * y), "zero for every row"),
        ((X, y + 7, y[1:]), "shape"),
    ],
)
def test_a_failed_fit_changes_nothing(model, arguments, message):
    before = dict(vars(model.fit(X, y)))
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


def test_an_interrupted_fit_changes_nothing():
    def interrupt(distances):
        raise KeyboardInterrupt

    model = KNeighborsClassifierCV().fit(X, y)
    expected = model.predict(Q)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(weights=interrupt).fit(X[:, :2], y + 1)
    assert_array_equal(model.set_params(weights="uniform").predict(Q), expected)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_neighbors": 0}, "n_neighbors > 0"),
        ({"n_neighbors": 2.0}, "integer"),
        ({"n_neighbors": 201}, "n_neighbors <= n_samples_fit"),
        ({"weights": "inverse"}, "distance_squared"),
        ({"weights": lambda d: -d}, "negative"),
        ({"weights": lambda d: d * np.nan}, "NaN"),
        ({"weights": lambda d: d[:, 0]}, "shape"),
        ({"weights": np.zeros_like}, "zero weights.*row 0"),
        ({"class_weight": "even"}, "balanced"),
        ({"class_weight": {0: -1}}, "at least 0"),
        ({"class_weight": {0: np.inf}}, "finite"),
        ({"class_weight": {"0": 2}}, "not in y"),
        ({"class_weight": {0: 0, 1: 0, 2: 0}}, "every row zero"),
        ({"class_weight": {0: 0}, "n_neighbors": 1}, "zero weights"),
        ({"class_k": "small"}, "proportional"),
        ({"standardize": "no"}, "True or False"),
        ({"n_jobs": 0}, "0"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        KNeighborsClassifier(**parameters).fit(X, y).predict(Q)


def test_a_missing_string_is_not_a_class():
    with pytest.raises(ValueError, match=r"NaN.*row 1"):
        KNeighborsClassifier().fit(X, ["a", float("nan")] * 100)
    assert KNeighborsClassifier().fit(X, ["a", "nan"] * 100).classes_.tolist() == ["a", "nan"]


@pytest.mark.parametrize("targets", [y.astype(str), y.astype("M8[D]")], ids=["text", "dates"])
def test_targets_that_are_not_numbers(targets):
    with pytest.raises(ValueError, match="y must hold real numbers"):
        KNeighborsRegressor().fit(X, targets)


@pytest.mark.parametrize("dtype", [str, object])
def test_numbers_are_not_scored_against_strings(dtype):
    with pytest.raises(ValueError, match="string and number"):
        KNeighborsClassifier().fit(X, y).score(X, y.astype(str).astype(dtype))


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**1022])
def test_targets_at_any_scale(scale):
    plain, scaled = (KNeighborsRegressorCV([4, 9]).fit(X, y * s) for s in (1, scale))
    assert_array_equal(scaled.cv_scores_, plain.cv_scores_)
    assert_array_equal(scaled.predict(Q), plain.predict(Q) * scale)
    assert scaled.score(X, y * scale) == plain.score(X, y)


@pytest.mark.parametrize(
    "labels", [y + 0.5, (y + 0.5).astype(object), np.array([1, "a"] * 100, "O")]
)
def test_labels_that_are_not_classes(labels):
    with pytest.raises((ValueError, TypeError), match="Unknown label type"):
        KNeighborsClassifier().fit(X, labels)


def test_k_counts_only_the_rows_that_can_be_neighbors():
    model = KNeighborsRegressor(3).fit(X[:5], y[:5], [1, 0, 1, 0, 1])
    assert set(model.kneighbors(Q, return_distance=False).ravel()) == {0, 2, 4}
    with pytest.raises(ValueError, match=r"n_neighbors < n_samples_fit.*2 training rows of weight"):
        model.predict(None)


def test_a_model_owns_its_training_data(model):
    arguments = X.copy(), y.astype(float), np.arange(len(X)) % 3 / 2
    expected = model.fit(*arguments).predict(Q)
    for array in arguments:
        array[:] = array[::-1]
    assert_array_equal(model.predict(Q), expected)


def peak_bytes(task):
    tracemalloc.start()
    try:
        result = task()
        return tracemalloc.get_traced_memory()[1] - result.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (KNeighborsClassifier(50), "predict"),
        (KNeighborsClassifier(50, class_weight="balanced", class_k="proportional"), "predict"),
        (KNeighborsClassifier(50, weights="distance"), "predict_proba"),
        (KNeighborsRegressor(50, weights="distance"), "predict"),
        (RadiusNeighborsClassifier(8, weights="distance"), "predict_proba"),
    ],
)
def test_predictions_need_a_fixed_working_set(estimator, method, monkeypatch):
    budget = 2**20
    monkeypatch.setattr(batches, "WORKING_BYTES", budget)
    monkeypatch.setattr(batches, "_VALUES_A_PART", batches._VALUES_A_PART // 32)
    monkeypatch.setattr(batches, "_MAX_HITS", batches._MAX_HITS // 32)
    predict = getattr(estimator.fit(X, np.arange(len(X)) % 40), method)
    queries = np.tile(Q.astype(np.uint8), (300, 1))
    assert peak_bytes(lambda: predict(queries)) < 2 * budget < len(queries) * 50 * 8 / 5


def test_each_thread_votes_on_its_own_queries(monkeypatch):
    queries, model = np.tile(Q, (200, 1)), KNeighborsRegressor().fit(X, y)
    expected, voters, write = model.predict(queries), set(), Means.write

    def watched(*arguments):
        voters.add(threading.get_ident())
        both_started.wait(60)
        write(*arguments)

    both_started = threading.Barrier(2)
    monkeypatch.setattr(Means, "write", watched)
    assert_array_equal(model.set_params(n_jobs=2).predict(queries), expected)
    assert len(voters) == 2


def test_threads_share_a_model(model):
    expected = model.fit(X, y).predict(Q)
    with ThreadPoolExecutor(8) as pool:
        for answer in pool.map(model.predict, [Q] * 32):
            assert_array_equal(answer, expected)


def test_verbose_shows_a_bar_and_changes_no_answer(model, capsys):
    pytest.importorskip("tqdm")
    queries = np.tile(Q, (30, 1))
    expected = model.fit(X, y).predict(queries)
    assert not capsys.readouterr().err
    assert_array_equal(model.set_params(verbose=True).fit(X, y).predict(queries), expected)
    assert "2700/2700" in capsys.readouterr().err


def test_verbose_searches(capsys):
    pytest.importorskip("tqdm")
    queries = np.tile(Q, (30, 1))
    quiet, verbose = (NearestNeighbors(radius=2, verbose=v, n_jobs=2).fit(X) for v in (False, True))
    oracle.assert_same(verbose.kneighbors(queries), quiet.kneighbors(queries))
    for ours, expected in zip(
        *(m.radius_neighbors(queries) for m in (verbose, quiet)), strict=True
    ):
        assert [row.tolist() for row in ours] == [row.tolist() for row in expected]
    assert "2700/2700" in capsys.readouterr().err


class PlainUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.split(".")[0] in ("numpy", "fastkd")
        return super().find_class(module, name)


def test_pickles_hold_plain_arrays(model):
    assert repr(pickle.loads(pickle.dumps(model))) == repr(model)
    model.set_params(standardize=True).fit(X, y, np.arange(len(X)) % 3)
    loaded = PlainUnpickler(io.BytesIO(pickle.dumps(model))).load()
    assert_array_equal(loaded.predict(Q), model.predict(Q))
    with pytest.raises(ValueError, match="format version 99"):
        loaded.__setstate__({**model.__getstate__(), "fastkd_format": 99})


@pytest.mark.parametrize("codes", [np.int32(y + 10**6), np.int32(-y - 1), np.int32(y[:3]), y * 1.0])
def test_damaged_labels_cannot_steer_the_tally(codes):
    model = KNeighborsClassifier().fit(X, y)
    state = model.__getstate__()
    state["fitted"]["classes"][0]["labels"] = codes
    model.__setstate__(state)
    for method in (model.predict, model.predict_proba):
        with pytest.raises((ValueError, IndexError)):
            method(Q)


def test_damaged_targets_cannot_steer_the_tally():
    model = KNeighborsRegressor().fit(X, y)
    state = model.__getstate__()
    state["fitted"]["responses"]["values"] = np.zeros(3)
    model.__setstate__(state)
    with pytest.raises(IndexError, match="out of bounds"):
        model.predict(Q)


@pytest.mark.parametrize(
    ("classes", "truth", "message"),
    [
        ([0, 1], [0, np.nan], "NaN.*row 1"),
        ([0, 1], [0, None], "no label.*row 1"),
        ([0, 1], [0, 0.5], "continuous"),
        ([0, 1], ["0", "1"], "Mix of label"),
        (["a", "b"], [b"a", b"b"], "Mix of label"),
    ],
)
def test_score_refuses_labels_that_cannot_match(classes, truth, message):
    model = KNeighborsClassifier(1).fit([[0], [1]], classes)
    with pytest.raises(ValueError, match=message):
        model.score([[0], [1]], truth)


def test_huge_integer_labels_stay_apart():
    points, labels = [[0], [1], [2]], [-1, 2**63 + 1, 2**63 + 2]
    assert KNeighborsClassifier(1).fit(points, labels).predict(points).tolist() == labels
    model = RadiusNeighborsClassifier(0, outlier_label=-1).fit(points[1:], np.uint64(labels[1:]))
    with pytest.warns(UserWarning, match="Outlier label"):
        assert model.predict(points).tolist() == labels


def test_neighbours_of_no_weight_leave_a_query_lonely():
    options = {"radius": 1, "weights": lambda distances: 1 - distances}
    points, queries = [[0], [1], [5]], [[0], [4], [5]]
    classifier = RadiusNeighborsClassifier(outlier_label=7, **options).fit(points, [3, 7, 9])
    assert classifier.predict(queries).tolist() == [3, 7, 9]
    with pytest.warns(UserWarning, match="no neighbors"):
        means = RadiusNeighborsRegressor(**options).fit(points, [3, 7, 9]).predict(queries)
    assert_array_equal(means, [3, np.nan, 9])


def test_a_tiny_weight_does_not_hide_its_row():
    model = KNeighborsClassifier(1).fit([[0], [1]], [0, 1], [1e-300, 1e300])
    assert model.predict([[0], [1]]).tolist() == [0, 1]
