"""Ranks, bounds, masks and periodic boxes in ``KDTree``'s queries."""

import numpy as np
import oracle
import pytest
from allocations import peak_bytes
from numpy.testing import assert_array_equal

from fastkd import KDTree

rng = np.random.default_rng(0)
X = rng.random((5000, 3))


@pytest.mark.parametrize("ranks", [[2000], [2000, 1, 7]])
def test_a_high_rank_needs_a_fixed_working_set(ranks):
    tree = KDTree(X)
    found, peak = peak_bytes(lambda: tree.query(X, ranks))
    expected = oracle.nearest(X, X[::500], 2000)
    for ours, theirs in zip(found, expected):
        assert_array_equal(ours[::500], theirs[:, np.subtract(ranks, 1)])
    assert peak < 50e6  # all the ranks up to 2,000 would take 160 MB


@pytest.mark.parametrize("n_queries", [1, 3000])
@pytest.mark.parametrize("bound", [-1, -5e-324, -np.inf, np.float32(-2)])
def test_a_negative_bound_is_refused(n_queries, bound):
    with pytest.raises(ValueError, match="distance_upper_bound"):
        KDTree(X).query(X[:n_queries], distance_upper_bound=bound)


@pytest.mark.parametrize("n_queries", [1, 3000])
@pytest.mark.parametrize("bound", [0, -0.0])
def test_nothing_is_nearer_than_zero(n_queries, bound):
    distances, rows = KDTree(X).query(X[:n_queries], distance_upper_bound=bound)
    assert np.isinf(distances).all() and (rows == len(X)).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int64, np.float64])
def test_a_mask_may_hold_zeros_and_ones(dtype):
    tree, mask = KDTree(X), rng.random(len(X)) < 0.5
    expected = oracle.nearest(X, X[:5], 3, mask=mask)
    oracle.assert_same(tree.query(X[:5], 3, mask=mask.astype(dtype)), expected)


def test_a_periodic_box_yields_only_the_nearest_image():
    tree = KDTree([[0.25], [0.875]], boxsize=1)
    hits = tree.query_within([[0.0]], r=10)
    assert (hits.indices.tolist(), hits.distances.tolist()) == ([1, 0], [0.125, 0.25])
    assert tree.count_neighbors(tree, 10) == 4
