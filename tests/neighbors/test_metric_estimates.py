"""What a metric learns from the training rows, and which rows it refuses."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastkd

every_algorithm = pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
ESTIMATES = [
    {"standardize": True},
    {"standardize": True, "metric": "manhattan"},
    {"standardize": True, "metric": "cosine"},
    {"metric": "seuclidean"},
    {"metric": "mahalanobis"},
]


def problem():
    rng = np.random.default_rng(0)
    X, Q = rng.normal(size=(2, 300, 3)) * [1, 10, 0.1]
    return X, (X[:, 0] > 0).astype(int), Q[:40]


@every_algorithm
@pytest.mark.parametrize("longest", [30, 1])
def test_mahalanobis_tells_nearly_equal_columns_apart(algorithm, longest):
    rng = np.random.default_rng(0)
    start = 1.4e9 + rng.random(500) * 3.15e8
    X = np.c_[start, start + rng.random(500) * longest]
    # The distance is the same in any basis, and in this one the covariance is well conditioned.
    plain = np.c_[X[:, 0] - 1.4e9, X[:, 1] - X[:, 0]]
    plain /= plain.std(axis=0)
    white = plain @ np.linalg.cholesky(np.linalg.inv(np.cov(plain.T)))
    distances, rows = oracle.nearest(white, white, 3, own_rows=np.arange(len(X)))
    model = fastkd.NearestNeighbors(n_neighbors=3, metric="mahalanobis", algorithm=algorithm)
    found = model.fit(X).kneighbors()
    assert_array_equal(found[1], rows)
    assert_allclose(found[0], distances, atol=1e-5)


def test_mahalanobis_still_ignores_a_column_that_follows_from_the_others():
    X, _, Q = problem()
    model = fastkd.NearestNeighbors(metric="mahalanobis")
    distances, rows = model.fit(X).kneighbors(Q)
    X, Q = (np.c_[points, points @ [0.1, 0.3, 7]] for points in (X, Q))
    found = model.fit(X).kneighbors(Q)
    assert_array_equal(found[1], rows)
    assert_allclose(found[0], distances, 1e-9)


@every_algorithm
@pytest.mark.parametrize("parameters", ESTIMATES, ids=str)
@pytest.mark.parametrize("n_hidden", [1, 700])
@pytest.mark.parametrize("estimator", [fastkd.KNeighborsClassifier, fastkd.KNeighborsRegressor])
def test_a_row_of_weight_zero_takes_no_part(algorithm, parameters, n_hidden, estimator):
    X, y, Q = problem()
    model = estimator(algorithm=algorithm, **parameters)
    distances, rows = model.fit(X, y).kneighbors(Q)
    hidden = np.tile([-9999, 0, 0], (n_hidden, 1))
    weights = np.r_[np.zeros(n_hidden), np.ones(len(X))]
    found = model.fit(np.r_[hidden, X], np.r_[[0] * n_hidden, y], weights).kneighbors(Q)
    assert_array_equal(found[1] - n_hidden, rows)
    assert_allclose(found[0], distances, 1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_nor_does_a_sparse_one(metric):
    sparse = pytest.importorskip("scipy.sparse")
    X, y, Q = problem()
    model = fastkd.KNeighborsClassifier(metric=metric, standardize=True)
    distances, _ = model.fit(X, y).kneighbors(Q)
    model.fit(sparse.csr_array(np.r_[X, [[-9999, 0, 0]]]), [*y, 0], [1] * len(X) + [0])
    assert_allclose(model.kneighbors(Q)[0], distances, 1e-8)


@pytest.mark.parametrize("parameters", ESTIMATES, ids=str)
@pytest.mark.parametrize("with_folds", [False, True])
def test_nor_in_choosing_k(parameters, with_folds):
    X, y, _ = problem()

    def scores(X, y, weights):
        halves = np.arange(0, len(X), 2), np.arange(1, len(X), 2)
        folds = [halves, halves[::-1]] if with_folds else None
        model = fastkd.KNeighborsClassifierCV([1, 3, 9], folds, **parameters)
        return model.fit(X, y, weights).cv_scores_

    found = scores(np.r_[X, [[-9999, 0, 0]]], [*y, 0], [1] * len(X) + [0])
    assert_allclose(found, scores(X, y, None))


@every_algorithm
@pytest.mark.parametrize("degrees", [(1.3, 103.8), (-0.2, -78.5), (0.3, 6.7)])
def test_haversine_refuses_degrees_near_the_equator(algorithm, degrees):
    model = fastkd.NearestNeighbors(n_neighbors=1, metric="haversine", algorithm=algorithm)
    points = np.array([(0.1, 0.2), degrees])
    for call in (model.fit(points[:1]).kneighbors, model.radius_neighbors, model.fit):
        with pytest.raises(ValueError, match=r"radians|degrees") as refusal:
            call(points)
        assert "Row 1" in str(refusal.value)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_haversine_takes_longitudes_up_to_a_whole_turn(dtype):
    points = np.array([[0, 0], [0, 2 * np.pi], [0, -2 * np.pi]], dtype).astype(np.float64)
    for given in (points, points.astype(dtype)):
        distances, _ = fastkd.NearestNeighbors(metric="haversine").fit(given).kneighbors(given, 3)
        assert distances.max() < 1e-6


def test_haversine_says_when_the_columns_look_swapped():
    longitude_first = np.radians([[103.8, 1.3], [139.7, 35.7], [-122.4, 37.8]])
    with pytest.raises(ValueError, match="swap"):
        fastkd.NearestNeighbors(metric="haversine").fit(longitude_first)
