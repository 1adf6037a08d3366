"""Threads change no bit of a join."""

import numpy as np
import oracle
import pytest

from fastkd import KDTree, _core
from fastkd.spatial import _pairs

L2 = (_core.L2, 2.0, False, None, None)


@pytest.fixture(autouse=True)
def threads_for_small_trees(monkeypatch):
    monkeypatch.setattr(_pairs, "_NANOSECONDS_A_ROW", 10**9)


def clustered(n, seed):
    rng = np.random.default_rng(seed)
    return np.round(rng.random((n, 2)) ** 4, 3)


def core(points):
    return KDTree(points)._core


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(("n", "radius"), [(0, 1), (1, 1), (70, 0.1), (900, 0), (900, 0.2)])
def test_listings(n, radius, workers, isa):
    X, Y = clustered(n, 0), clustered(700, 1)
    left, right = core(X), core(Y)
    distances = oracle.distances(Y, X)
    i, j = np.nonzero(distances <= radius)
    records = _pairs.distance_matrix(left, right, radius, L2, "ndarray", workers)
    oracle.assert_same((records["i"], records["j"], records["v"]), (i, j, distances[i, j]))
    lists = _pairs.partner_lists(left, right, radius, L2, workers)
    assert lists == [np.flatnonzero(row <= radius).tolist() for row in distances]
    assert _pairs.partner_lists(right, core(X[:0]), radius, L2, workers) == [[]] * len(Y)
    pairs = np.argwhere(np.triu(oracle.distances(X, X) <= radius, 1))
    np.testing.assert_array_equal(_pairs.close_pairs(left, radius, L2, "ndarray", workers), pairs)


def test_long_lists_among_many_rows(isa):
    X, Y = clustered(40, 0), clustered(70_000, 1)
    distances = oracle.distances(Y, X)
    i, j = np.nonzero(distances <= 0.02)
    left, right = core(X), core(Y)
    records = _pairs.distance_matrix(left, right, 0.02, L2, "ndarray", 2)
    oracle.assert_same((records["i"], records["j"], records["v"]), (i, j, distances[i, j]))
    assert np.concatenate(_pairs.partner_lists(left, right, 0.02, L2, 2)).tolist() == j.tolist()


@pytest.mark.parametrize("same_tree", [True, False])
@pytest.mark.parametrize(("n", "n_radii"), [(0, 3), (50, 1), (3000, 5), (20_000, 5), (900, 60_000)])
def test_counts_and_weights(n, n_radii, same_tree, isa):
    """On a line of whole numbers, sorting and sums give the pairs within a radius."""
    rng = np.random.default_rng(n)
    x, w = np.sort(rng.integers(0, 10**6, n)).astype(float), rng.random(n)
    radii = np.sort(rng.integers(0, 10**5, n_radii)).astype(float)
    left = core(x[:, None])
    right = left if same_tree else core(x[:, None])
    some = slice(None, None, max(1, n_radii // 10))
    first = np.searchsorted(x, x - radii[some, None], "left")
    last = np.searchsorted(x, x + radii[some, None], "right")
    below = np.append(0, w.cumsum())

    weighed = _pairs.count_pairs(left, right, radii, L2, (w, w), True, 1)
    np.testing.assert_allclose(weighed[some], (below[last] - below[first]) @ w, rtol=1e-9)
    for workers in (1, 2, 5):
        counts = _pairs.count_pairs(left, right, radii, L2, None, True, workers)
        assert counts[some].tolist() == (last - first).sum(axis=1).tolist()
        again = _pairs.count_pairs(left, right, radii, L2, (w, w), True, workers)
        assert again.tobytes() == weighed.tobytes()
