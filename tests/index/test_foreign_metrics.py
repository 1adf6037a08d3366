"""Functions, and scikit-learn's ``DistanceMetric`` objects, as metrics."""

import pickle

import definitions
import numpy as np
import pytest

from fastkd import KNeighborsRegressor, NearestNeighbors
from fastkd._index.engines import function

X = np.random.default_rng(0).integers(0, 4, (50, 3)) / 3
W, MATRIX = np.array([1, 0.5, 3]), np.eye(3) + 0.25


def excess(x, y, floor=0.0):
    """Not symmetric, and infinite for some pairs."""
    return np.inf if x[0] > y[0] else np.maximum(x - y, floor).sum()


def is_native(model):
    return not isinstance(model._fitted().index.engine, function.Function)


def test_a_function_gets_its_keywords_and_the_query_first(monkeypatch):
    monkeypatch.setattr(function, "_PAIRS_PER_CHUNK", 120)
    model = NearestNeighbors(metric=excess, metric_params={"floor": 0.1}).fit(X)
    true = np.array([[excess(query, row, 0.1) for row in X] for query in X[:8]])
    definitions.check_model(pickle.loads(pickle.dumps(model)), X[:8], true)


def test_a_function_cannot_change_the_rows():
    def spoil(x, y):
        distance, y[:] = abs(x - y).sum(), 9
        return distance

    model = NearestNeighbors(n_neighbors=1, metric=spoil).fit(X)
    assert model.kneighbors(X[7:8])[0] == model.kneighbors(X[7:8])[0] == 0


def test_a_function_gets_sparse_rows_as_matrices():
    sparse = pytest.importorskip("scipy.sparse")
    model = NearestNeighbors(metric=lambda x, y: (x @ y.T).toarray()).fit(
        sparse.csr_array(X[:9] * 3)
    )
    for queries in X[:2] * 3, sparse.coo_array(X[:2] * 3):
        definitions.check_model(model, queries, X[:2] * 3 @ X[:9].T * 3, [3], 1e-14)


def test_rows_of_weight_zero_are_left_out():
    model = KNeighborsRegressor(1, metric=lambda x, y: abs(x - y).sum())
    assert model.fit([[0], [1], [5]], [0, 1, 2], [0, 1, 1]).predict([[0]]) == 1


@pytest.mark.parametrize("bad", [-1, np.nan])
def test_a_result_that_is_no_distance_is_refused(bad):
    model = NearestNeighbors(metric=lambda x, y: bad if x[0] == 7 else 0).fit(X)
    with pytest.raises(ValueError, match=r"metric returned .* row 1"):
        model.kneighbors([[0, 0, 0], [7, 0, 0]])


@pytest.mark.parametrize(
    ("name", "params", "native"),
    [
        ("cityblock", {}, True),
        ("cityblock", {"w": W}, False),
        ("minkowski", {}, True),
        ("minkowski", {"p": 3, "w": W}, True),
        ("mahalanobis", {"VI": MATRIX}, True),
        ("jensenshannon", {}, False),
    ],
)
def test_scipys_functions(name, params, native):
    distance = pytest.importorskip("scipy.spatial.distance")
    model = NearestNeighbors(metric=getattr(distance, name), p=1, metric_params=params).fit(X + 1)
    assert is_native(model) == native
    true = np.sort(distance.cdist(X[:4] + 2, X + 1, name, **params))
    np.testing.assert_allclose(model.kneighbors(X[:4] + 2, len(X))[0], true, 1e-9, 1e-7)


@pytest.mark.parametrize(
    ("name", "params", "native"),
    [
        *((name, {}, True) for name in ("l2", "l1", "chebyshev", "canberra", "hamming", "dice")),
        ("minkowski", {"p": 3}, True),
        ("minkowski", {"p": 1.5, "w": W}, True),
        ("seuclidean", {"V": W}, True),
        ("mahalanobis", {"V": MATRIX}, True),
        ("sokalmichener", {}, False),
        ("braycurtis", {}, False),
        ("pyfunc", {"func": lambda x, y: abs(x - y).max() + 1}, False),
    ],
)
def test_scikit_learns_objects(name, params, native):
    metric = pytest.importorskip("sklearn.metrics").DistanceMetric.get_metric(name, **params)
    model, Q = NearestNeighbors(metric=metric).fit(X), X[:4] + np.array([0.1, 0, 0])
    assert is_native(model) == native
    true = np.sort(metric.pairwise(Q, X))
    np.testing.assert_allclose(model.kneighbors(Q, len(X))[0], true, 1e-12)


def test_a_function_may_change_its_arguments():
    def manhattan_in_place(query, row):
        query -= row
        row[:] = 0
        return np.abs(query).sum()

    rows = np.random.default_rng(0).integers(9, size=(30, 3))
    found, expected = (
        NearestNeighbors(metric=metric).fit(rows).kneighbors(rows[:4])
        for metric in (manhattan_in_place, "manhattan")
    )
    np.testing.assert_array_equal(found, expected)
