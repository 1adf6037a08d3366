"""The trees with scikit-learn's interface give the answers of a brute force."""

import pickle

import densities
import numpy as np
import oracle
import pytest
from containers import FRAME_LIBRARIES, frame_of_rows
from numpy.testing import assert_allclose, assert_array_equal

import fastkd
from fastkd.neighbors import BallTree, KDTree

rng = np.random.default_rng(0)
X, Q = rng.integers(8, size=(300, 3)) / 4, rng.integers(8, size=(12, 3)) / 4


def test_the_top_level_tree_keeps_scipys_interface():
    assert fastkd.KDTree is fastkd.spatial.KDTree is not KDTree
    assert not hasattr(fastkd, "BallTree")


@pytest.mark.parametrize("k", [1, 200])
def test_query(k):
    tree, expected = KDTree(X, metric="manhattan"), oracle.nearest(X, Q, k, 1)
    oracle.assert_same(tree.query(Q, k), expected)
    assert_array_equal(tree.query(Q.tolist(), k, return_distance=False), expected[1])


def test_query_radius():
    tree, distances, radii = BallTree(X), oracle.distances(X, Q), np.arange(-1, 11) / 4
    within = distances <= radii[:, None]
    assert_array_equal(tree.query_radius(Q, radii, count_only=True), within.sum(axis=1))
    for found, inside in zip(tree.query_radius(Q, radii), within, strict=True):
        assert_array_equal(found, np.flatnonzero(inside))
    for rows, found, every in zip(*tree.query_radius(Q, 0.5, True, sort_results=True), distances):
        assert_array_equal(rows, every.argsort(kind="stable")[: (every <= 0.5).sum()])
        assert_array_equal(found, every[rows])


def test_weights_count_only_in_densities():
    weights = np.arange(len(X)) % 3 * 50.0
    tree = pickle.loads(pickle.dumps(KDTree(X, sample_weight=weights)))
    oracle.assert_same(tree.query(Q, 4), oracle.nearest(X, Q, 4))
    assert_array_equal(tree.sample_weight, weights)
    assert tree.sum_weight == weights.sum()
    means = np.exp(densities.log_densities(oracle.distances(X, Q), 3, "gaussian", 0.2, weights))
    assert_allclose(tree.kernel_density(Q, 0.2), means * weights.sum(), 1e-8)
    assert_allclose(tree.kernel_density(Q, 0.2, atol=5), means * weights.sum(), 1e-8, 5)


def test_a_tree_owns_its_rows_and_weights():
    rows, weights = X.copy(), np.ones(len(X))
    tree = KDTree(rows, sample_weight=weights)
    rows[:] = weights[:] = 0
    assert_array_equal(tree.data, X)
    assert tree.sum_weight == len(X)
    assert not tree.data.flags.writeable
    assert not tree.sample_weight.flags.writeable


@pytest.mark.parametrize("library", FRAME_LIBRARIES)
def test_frames_and_arrays_mix_without_a_warning(library):
    pytest.importorskip(library)
    expected = oracle.nearest(X, Q, 2)
    oracle.assert_same(KDTree(frame_of_rows(library, X)).query(Q, 2), expected)
    oracle.assert_same(KDTree(X).query(frame_of_rows(library, Q), 2), expected)


@pytest.mark.parametrize("metric", KDTree.valid_metrics)
def test_every_valid_metric_answers_as_the_estimator_does(metric):
    rows, queries = X[:, :2] / 2, Q[:, :2] / 2
    distances, indices = fastkd.NearestNeighbors(metric=metric).fit(rows).kneighbors(queries, 300)
    tree, radii = BallTree(rows, metric=metric), distances[0, [200, 5, 100]]
    oracle.assert_same(tree.query(queries, 300), (distances, indices))
    assert tree.two_point_correlation(queries, radii).tolist() == [
        (distances <= radius).sum() for radius in radii
    ]
    if metric != "inner_product":
        expected = densities.log_densities(distances, 2, "gaussian", 0.3) + np.log(300)
        assert_allclose(tree.kernel_density(queries, 0.3, rtol=0, return_log=True), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tree: tree.query(Q, 301), "k must be less"),
        (lambda tree: tree.query(Q, 0), "k > 0"),
        (lambda tree: tree.query(Q[0]), "2D"),
        (lambda tree: tree.query(Q[:, :2]), "dimension"),
        (lambda tree: tree.query(Q * np.nan), "NaN"),
        (lambda tree: tree.query_radius(Q, [1, 2]), "one a query"),
        (lambda tree: tree.query_radius(Q, np.nan), "NaN"),
        (lambda tree: tree.query_radius(Q, 1, True, True), "both"),
        (lambda tree: tree.query_radius(Q, 1, sort_results=True), "return_distance"),
        (lambda tree: tree.two_point_correlation(Q * np.nan, 1), "NaN"),
        (lambda tree: tree.kernel_density(Q, -1), "bandwidth"),
        (lambda tree: KDTree(X, sample_weight=-np.ones(300)), "non-negative"),
        (lambda tree: KDTree(X, metric="precomputed"), "precomputed"),
        (lambda tree: KDTree(X, V=[1, 2, 3]), "takes"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(KDTree(X))
