"""Threads change no bit of a join."""

import numpy as np
import oracle
import pytest

from fastkd import KDTree
from fastkd.spatial import _pairs


@pytest.fixture(autouse=True)
def threads_for_small_trees(monkeypatch):
    monkeypatch.setattr(_pairs, "_NANOSECONDS_A_ROW", 10**9)


def clustered(n, seed):
    rng = np.random.default_rng(seed)
    return np.round(rng.random((n, 2)) ** 4, 3)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(("n", "radius"), [(0, 1), (1, 1), (70, 0.1), (900, 0), (900, 0.2)])
def test_listings(n, radius, workers, isa):
    X, Y = clustered(n, 0), clustered(700, 1)
    left, right = KDTree(X), KDTree(Y)
    distances = oracle.distances(Y, X)
    i, j = np.nonzero(distances <= radius)
    records = left.sparse_distance_matrix(right, radius, output_type="ndarray", workers=workers)
    oracle.assert_same((records["i"], records["j"], records["v"]), (i, j, distances[i, j]))
    lists = left.query_ball_tree(right, radius, workers=workers)
    assert lists == [np.flatnonzero(row <= radius).tolist() for row in distances]
    assert right.query_ball_tree(KDTree(X[:0]), radius, workers=workers) == [[]] * len(Y)
    pairs = np.argwhere(np.triu(oracle.distances(X, X) <= radius, 1))
    np.testing.assert_array_equal(left.query_pairs(radius, 2, 0, "ndarray", workers=workers), pairs)


def test_long_lists_among_many_rows(isa):
    X, Y = clustered(40, 0), clustered(70_000, 1)
    distances = oracle.distances(Y, X)
    i, j = np.nonzero(distances <= 0.02)
    left, right = KDTree(X), KDTree(Y)
    records = left.sparse_distance_matrix(right, 0.02, output_type="ndarray", workers=2)
    oracle.assert_same((records["i"], records["j"], records["v"]), (i, j, distances[i, j]))
    assert np.concatenate(left.query_ball_tree(right, 0.02, workers=2)).tolist() == j.tolist()


@pytest.mark.parametrize("same_tree", [True, False])
@pytest.mark.parametrize(("n", "n_radii"), [(0, 3), (50, 1), (3000, 5), (20_000, 5), (900, 60_000)])
def test_counts_and_weights(n, n_radii, same_tree, isa):
    """On a line of whole numbers, sorting and sums give the pairs within a radius."""
    rng = np.random.default_rng(n)
    x, w = np.sort(rng.integers(0, 10**6, n)).astype(float), rng.random(n)
    radii = np.sort(rng.integers(0, 10**5, n_radii)).astype(float)
    left = KDTree(x[:, None])
    right = left if same_tree else KDTree(x[:, None])
    some = slice(None, None, max(1, n_radii // 10))
    first = np.searchsorted(x, x - radii[some, None], "left")
    last = np.searchsorted(x, x + radii[some, None], "right")
    below = np.append(0, w.cumsum())

    weighed = left.count_neighbors(right, radii, weights=(w, w), workers=1)
    np.testing.assert_allclose(weighed[some], (below[last] - below[first]) @ w, rtol=1e-9)
    for workers in (1, 2, 5):
        counts = left.count_neighbors(right, radii, workers=workers)
        assert counts[some].tolist() == (last - first).sum(axis=1).tolist()
        again = left.count_neighbors(right, radii, weights=(w, w), workers=workers)
        assert again.tobytes() == weighed.tobytes()


@pytest.mark.parametrize("p", [1, 2.5, np.inf])
@pytest.mark.parametrize("boxsize", [None, 0.7])
def test_threads_go_with_other_norms_boxes_and_containers(p, boxsize):
    X = clustered(400, 2).astype(np.float32)
    tree = KDTree(X, boxsize=boxsize)
    close = oracle.distances(X, X, p, boxsize) <= 0.0305
    assert tree.count_neighbors(tree, 0.0305, p, workers=3) == close.sum()
    pairs = set(map(tuple, np.argwhere(np.triu(close, 1)).tolist()))
    assert tree.query_pairs(0.0305, p, workers=-1) == pairs
    one, three = (tree.sparse_distance_matrix(tree, 0.0305, p, "dict", workers=n) for n in (1, 3))
    assert list(one.items()) == list(three.items())


@pytest.mark.parametrize(("workers", "error"), [(0, ValueError), (1.0, TypeError)])
def test_bad_workers_are_refused(workers, error):
    tree = KDTree([[0]])
    for join in (tree.query_ball_tree, tree.count_neighbors, tree.sparse_distance_matrix):
        with pytest.raises(error, match=r"workers|threads"):
            join(tree, 1, workers=workers)
    with pytest.raises(error, match=r"workers|threads"):
        tree.query_pairs(1, workers=workers)
