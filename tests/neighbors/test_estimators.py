"""The plain and radius estimators against brute-force neighbours and naive votes."""

from itertools import pairwise
from pathlib import Path

import naive_votes
import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
)


def by_rank(distances):
    return np.broadcast_to(np.arange(distances.shape[1], 0, -1), distances.shape)


seeds = st.integers(0, 2**32 - 1)
weightings = st.sampled_from(["uniform", "distance", "distance_squared", by_rank])
class_weights = st.sampled_from([None, "balanced", {0: 3, 1: 0.5, 2: 1, 3: 2}])
algorithms = st.sampled_from(["kd_tree", "brute"])


def tied_problem(seed, weighted):
    """Gridded rows in classes of unequal size, with twins, exact matches and weights of 0."""
    rng = np.random.default_rng(seed)
    X, Q = rng.integers(0, 5, (60, 2)), rng.integers(0, 10, (12, 2)) / 2
    y = rng.choice(4, 60, p=[0.15, 0.5, 0.05, 0.3])
    sample_weight = rng.permutation(np.arange(60) % 4).astype(float) if weighted else None
    return X, Q, y, sample_weight, sample_weight == 0 if weighted else None


def assert_votes(model, Q, scores, exact_ties):
    assert_allclose(model.predict_proba(Q), np.array(scores, dtype=float), rtol=1e-13)
    for label, row in zip(model.predict(Q), scores, strict=True):
        code = model.classes_.tolist().index(label)
        if exact_ties:
            assert code == row.index(max(row))
        else:
            assert row[code] >= max(row) - 1e-13


@given(
    seeds,
    st.integers(1, 44),
    weightings,
    st.booleans(),
    class_weights,
    st.sampled_from(["fixed", "proportional"]),
    algorithms,
    st.booleans(),
)
def test_classifier(seed, k, weights, weighted, class_weight, class_k, algorithm, leave_out):
    X, Q, y, sample_weight, hidden = tied_problem(seed, weighted)
    own_rows = np.arange(len(X)) if leave_out else None
    found = oracle.nearest(X, X if leave_out else Q, k, mask=hidden, own_rows=own_rows)
    scores = [
        naive_votes.class_scores(y, rows, distances, weights, sample_weight, class_weight, class_k)
        for distances, rows in zip(*found, strict=True)
    ]
    model = KNeighborsClassifier(
        k, weights=weights, class_weight=class_weight, class_k=class_k, algorithm=algorithm
    ).fit(X, y, sample_weight)
    whole_votes = weights in ("uniform", by_rank)
    exact_ties = whole_votes and (class_weight, class_k) != ("balanced", "proportional")
    assert_votes(model, None if leave_out else Q, scores, exact_ties)
    oracle.assert_same(model.kneighbors(None if leave_out else Q), found)


@given(seeds, st.integers(1, 45), weightings, st.booleans(), st.sampled_from([(), (1,), (3,)]))
def test_regressor(seed, k, weights, weighted, outputs):
    X, Q, _, sample_weight, hidden = tied_problem(seed, weighted)
    y = np.random.default_rng(seed).random((len(X), *outputs))
    expected = [
        naive_votes.mean(y, rows, distances, weights, sample_weight)
        for distances, rows in zip(*oracle.nearest(X, Q, k, mask=hidden), strict=True)
    ]
    model = KNeighborsRegressor(k, weights=weights).fit(X, y, sample_weight)
    found = model.predict(Q)
    assert (found.shape, found.dtype) == (np.shape(expected), np.float64)
    assert_allclose(found, expected, rtol=1e-13)


@given(seeds, st.sampled_from([3, 5**0.5, np.inf]), weightings, st.booleans(), class_weights)
def test_radius_estimators(seed, radius, weights, weighted, class_weight):
    X, Q, y, sample_weight, hidden = tied_problem(seed, weighted)
    indptr, indices, distances = oracle.within(X, Q, radius, mask=hidden)
    hits = [(indices[a:b], distances[a:b], weights, sample_weight) for a, b in pairwise(indptr)]
    classifier = RadiusNeighborsClassifier(radius, weights=weights, class_weight=class_weight)
    scores = [naive_votes.class_scores(y, *hit, class_weight) for hit in hits]
    assert_votes(classifier.fit(X, y, sample_weight), Q, scores, weights in ("uniform", by_rank))
    regressor = RadiusNeighborsRegressor(radius, weights=weights).fit(X, y, sample_weight)
    assert_allclose(regressor.predict(Q), [naive_votes.mean(y, *hit) for hit in hits], rtol=1e-13)


@given(seeds, st.booleans(), st.booleans(), algorithms)
def test_radius_neighbors(seed, sort_results, leave_out, algorithm):
    X, Q, *_ = tied_problem(seed, False)
    Q = X if leave_out else Q
    radii = np.random.default_rng(seed).integers(0, 3, len(Q))
    own_rows = np.arange(len(X)) if leave_out else None
    indptr, *expected = oracle.within(X, Q, radii, own_rows=own_rows, by_row=not sort_results)
    model = NearestNeighbors(algorithm=algorithm).fit(X)
    distances, indices = model.radius_neighbors(None if leave_out else Q, radii, True, sort_results)
    assert [len(rows) for rows in indices] == np.diff(indptr).tolist()
    oracle.assert_same((np.concatenate(indices), np.concatenate(distances)), expected)


def test_graphs_hold_the_neighbors_and_their_zero_distances():
    pytest.importorskip("scipy")
    X, Q, *_ = tied_problem(0, False)
    Q[0] = X[0]
    distances, indices = oracle.nearest(X, Q, 4)
    assert 0 in distances
    graph = KNeighborsTransformer(n_neighbors=3).fit(X).transform(Q)
    assert graph.shape == (len(Q), len(X))
    assert_array_equal(graph.data, distances.ravel())
    assert_array_equal(graph.indices, indices.ravel())
    model = NearestNeighbors(radius=1.5).fit(X)
    assert_array_equal(model.radius_neighbors_graph(Q).toarray(), oracle.distances(X, Q) <= 1.5)
    graph = model.radius_neighbors_graph(Q, mode="distance", sort_results=True)
    assert_array_equal(graph.data, oracle.within(X, Q, 1.5)[2])


def test_queries_with_no_neighbor_in_the_radius():
    X, y, Q = [[0], [1], [2]], ["b", "a", "b"], [[1], [9], [0]]
    with pytest.raises(ValueError, match=r"No neighbors found for test samples \[1\]"):
        RadiusNeighborsClassifier(0.5).fit(X, y).predict(Q)
    model = RadiusNeighborsClassifier(0.5, outlier_label="most_frequent")
    assert model.fit(X, y).predict(Q).tolist() == ["a", "b", "b"]
    assert model.fit(X, y, [1, 3, 1]).predict_proba(Q).tolist() == [[1, 0], [1, 0], [0, 1]]
    with pytest.warns(UserWarning, match="not in training classes"):
        assert model.set_params(outlier_label="unknown").fit(X, y).predict(Q)[1] == "unknown"
    with pytest.warns(UserWarning, match="not in training classes"):
        assert model.set_params(outlier_label=-1).fit(X, np.uint8([0, 1, 0])).predict(Q)[1] == -1
    with pytest.warns(UserWarning, match="predicting NaN"):
        means = RadiusNeighborsRegressor(0.5).fit(X, [1, 2, 3]).predict(Q)
    assert_array_equal(means, [2, np.nan, 1])


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([-128, 0, 127], np.int8),
        np.array([3, 2**63 + 1, 2**64 - 1], np.uint64),
        np.array([-(2**63), 5, 2**40]),
        np.array([1, 7, 300], ">i4"),
        np.array([-2, 0, 1e300]),
        np.array([-60000, 1, 60000], np.float16),
        np.array(["", "a", "ñandú"]),
        np.array([b"a", b"bb"]),
        np.array(["a" * 40, "a" * 40 + "b", "b" + "a" * 40]),
        np.array([-1, 2, 3], np.longdouble),
        np.array(["a", "b", "c"], object),
        np.array([1, 2, 10**30], object),
        np.array(["1999-12-31", "2024-02-29"], "M8[D]"),
        np.fromiter([(0, 1), (1, 0)], object),
    ],
    ids=lambda classes: classes.dtype.str,
)
def test_labels_of_any_type(classes):
    y = classes[np.arange(12)[::-1] % len(classes)]
    X = np.arange(12)[:, None]
    model = KNeighborsClassifier(1).fit(X, y)
    assert model.classes_.tolist() == classes.tolist()
    assert model.predict(X).tolist() == y.tolist()
    assert model.predict(X).dtype == y.dtype
    assert model.score(X, y) == 1


@pytest.mark.parametrize("n_classes", [256, 257, 5000])
@pytest.mark.parametrize("dtype", ["i2", "f8", "U9", "S5", "O"])
def test_many_classes(n_classes, dtype):
    y = np.random.default_rng(0).permutation(np.arange(3 * n_classes) % n_classes).astype(dtype)
    X = np.arange(len(y))[:, None]
    model = KNeighborsClassifier(1).fit(X, y)
    assert_array_equal(model.classes_, np.unique(y))
    assert_array_equal(model.predict(X), y)
    assert_array_equal(model.classes_[model.predict_proba(X[:50]).argmax(axis=1)], y[:50])


@pytest.mark.parametrize("n_classes", [2, 300])
@pytest.mark.parametrize("k", [7, 256, 600])
def test_counts_of_any_size(n_classes, k):
    rng = np.random.default_rng(0)
    X = np.arange(1200)[:, None]
    y = np.r_[np.arange(600) % n_classes, np.full(600, n_classes - 1)]
    y[:600] = rng.permutation(y[:600])
    expected = [np.bincount(y[rows]).argmax() for rows in oracle.nearest(X, X[::40], k)[1]]
    assert_array_equal(KNeighborsClassifier(k).fit(X, y).predict(X[::40]), expected)


def test_the_two_zeros_are_one_class():
    model = KNeighborsClassifier(3).fit([[0], [1], [2]], [0.0, -0.0, 1.0])
    assert_allclose(model.predict_proba([[2]]), [[2 / 3, 1 / 3]])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_labels_in_a_pandas_column(dtype):
    pandas = pytest.importorskip("pandas")
    X, y = [[0], [1], [2], [3]], ["c", "a", "c", "b"]
    model = KNeighborsClassifier(1).fit(X, pandas.Series(y, dtype=dtype))
    assert (model.classes_.tolist(), model.predict(X).tolist()) == (["a", "b", "c"], y)
    with pytest.raises(ValueError, match="row 2"):
        model.fit(X, pandas.Series(["c", "a", None, "b"], dtype=dtype))
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(X, pandas.Series(y[1:], dtype=dtype))


@pytest.mark.parametrize("estimator", [KNeighborsClassifier, RadiusNeighborsClassifier])
@pytest.mark.parametrize("n_classes", [2, 4], ids=["multi-label", "several outputs"])
def test_each_output_votes_alone(estimator, n_classes):
    X, Q, *_ = tied_problem(1, False)
    Y = np.random.default_rng(1).integers(0, n_classes, (len(X), 3))
    class_weight = [{0: 2}, {0: 1}, {1: 5}]
    model = estimator(3, class_weight=class_weight).fit(X, Y)
    for j in range(3):
        alone = estimator(3, class_weight=class_weight[j]).fit(X, Y[:, j])
        assert_array_equal(model.predict(Q)[:, j], alone.predict(Q))
        assert_array_equal(model.predict_proba(Q)[j], alone.predict_proba(Q))
    assert model.score(X, Y) == (model.predict(X) == Y).all(axis=1).mean()


def test_regression_score():
    X, y, weights = [[0], [1], [2], [3]], [0, 2, 4, 6], [1, 1, 1, 3]
    model = KNeighborsRegressor(1).fit(X, y)
    assert model.score(X, [1, 2, 4, 5]) == pytest.approx(1 - 2 / 10)
    assert model.score(X, [0, 2, 4, 4], weights) == pytest.approx(1 - 12 / 14)
    assert model.score(X, [3, 3, 3, 3]) == 0


@pytest.mark.parametrize("estimator", [KNeighborsClassifier, RadiusNeighborsRegressor])
def test_precomputed_and_sparse_input_predict_alike(estimator):
    sparse = pytest.importorskip("scipy.sparse")
    rng = np.random.default_rng(2)
    X, Q, y = rng.random((40, 4)), rng.random((9, 4)), rng.integers(0, 3, 40)
    weights = rng.integers(0, 3, 40)
    expected = estimator(3, weights="distance").fit(X, y, weights).predict(Q)
    for convert in (np.asarray, sparse.csr_array, sparse.coo_matrix):
        model = estimator(3, weights="distance").fit(convert(X), y, weights)
        assert_allclose(model.predict(convert(Q)), expected)
        model = estimator(3, weights="distance", metric="precomputed")
        model.fit(convert(oracle.distances(X, X)), y, weights)
        assert_allclose(model.predict(convert(oracle.distances(X, Q))), expected)


@pytest.mark.parametrize("scale", [1e-320, 1e-170, 1e160])
@pytest.mark.parametrize("weights", ["distance", "distance_squared"])
def test_distance_weights_at_any_scale(scale, weights):
    model = KNeighborsClassifier(2, weights=weights).fit([[scale], [-2 * scale]], [1, 0])
    share = 2 / 3 if weights == "distance" else 4 / 5
    assert_allclose(model.predict_proba([[0]]), [[1 - share, share]])


@pytest.mark.parametrize("scale", [5e-324, 1e308])
def test_only_the_ratios_of_weights_matter(scale):
    X, y = [[0], [1], [2]], [0, 1, 1]
    models = [
        KNeighborsClassifier(3).fit(X, y, [scale] * 3),
        KNeighborsClassifier(3, class_weight={0: scale, 1: scale}).fit(X, y),
        KNeighborsClassifier(3, weights=lambda d: np.full(d.shape, scale)).fit(X, y),
    ]
    for model in models:
        assert_allclose(model.predict_proba([[0]]), [[1 / 3, 2 / 3]])


@pytest.mark.parametrize("class_k", ["fixed", "proportional"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_degenerate_training_sets(class_k, class_weight):
    options = {"class_k": class_k, "class_weight": class_weight, "standardize": True}
    constant = np.ones((6, 2))
    one_class = KNeighborsClassifier(6, **options).fit(constant, ["only"] * 6)
    assert one_class.predict_proba([[0, 9]]).tolist() == [[1]]
    conflicting_twins = KNeighborsClassifier(6, **options).fit(constant, [1, 0] * 3)
    assert conflicting_twins.predict([[1, 1]]).tolist() == [0]
    lone_row = KNeighborsClassifier(1, **options).fit([[0], [1], [2], [9]], [0, 0, 0, 1])
    assert lone_row.predict([[8], [3]]).tolist() == [1, 0]
    assert lone_row.predict(None).tolist() == [0, 0, 0, 0]


def test_balanced_votes_tie_exactly():
    for sizes in [(3, 49), (49, 3), (10, 30), (30, 10)]:
        y = np.repeat([0, 1], sizes)
        model = KNeighborsClassifier(len(y), class_weight="balanced").fit(np.c_[y], y)
        assert model.predict([[1]]).tolist() == [0]


def test_iris_leave_one_out():
    file = Path(__file__).parents[2] / "examples" / "iris.csv"
    table = np.loadtxt(file, str, delimiter=",", skiprows=1)
    X, y = table[:, :4].astype(float), table[:, 4]
    assert np.sum(KNeighborsClassifier(1).fit(X, y).predict(None) != y) == 6


@pytest.fixture(scope="module")
def shuttle(data_folder):
    data = np.load(data_folder / "shuttle.npz")
    return *np.split(data["X"], [data["n_train"]]), *np.split(data["y"], [data["n_train"]])


def test_shuttle_errors(shuttle):
    X, Q, y, truth = shuttle
    assert np.sum(KNeighborsClassifier(1).fit(X, y).predict(Q) != truth) == 17


def test_balanced_weights_find_more_rare_events(shuttle):
    X, Q, y, truth = shuttle
    rare = np.bincount(y).argsort()[:4]

    def recall(class_weight):
        model = KNeighborsClassifier(25, class_weight=class_weight).fit(X, np.isin(y, rare))
        return model.predict(Q[np.isin(truth, rare)]).mean()

    assert recall("balanced") > recall(None) + 0.2


def test_proportional_k_helps_small_newsgroups(data_folder):
    text = pytest.importorskip("sklearn.feature_extraction.text")
    from scipy.sparse import load_npz
    from sklearn.metrics import f1_score

    counts = load_npz(data_folder / "news20_counts.npz")
    labels = np.load(data_folder / "news20_labels.npz")
    y, n_train = labels["y"], labels["n_train"]
    sizes = np.geomspace(499, 19, 20).round().astype(int)
    train = np.concatenate([np.flatnonzero(y[:n_train] == c)[:n] for c, n in enumerate(sizes)])
    X = text.TfidfTransformer(sublinear_tf=True).fit(counts[:n_train]).transform(counts)

    def macro_f1(class_k):
        model = KNeighborsClassifier(30, metric="cosine", weights=lambda d: 1.000001 - d)
        model.set_params(class_k=class_k).fit(X[train], y[train])
        return f1_score(y[n_train:], model.predict(X[n_train:]), average="macro")

    assert macro_f1("proportional") > macro_f1("fixed") + 0.08
