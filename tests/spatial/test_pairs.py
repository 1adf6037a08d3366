"""The methods that join two trees, at the sizes and scales where their paths differ."""

import gc

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import KDTree, _core


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_joins_match(left, right, every, r, p):
    """Compare all four methods with ``every``, the matrix of distances."""
    close = every <= r
    records = left.sparse_distance_matrix(right, r, p, "ndarray")
    oracle.assert_same([records[field] for field in "ijv"], (*np.nonzero(close), every[close]))
    assert left.query_ball_tree(right, r, p) == [np.flatnonzero(row).tolist() for row in close]
    assert left.count_neighbors(right, r, p) == close.sum()
    if left is right:
        assert_array_equal(left.query_pairs(r, p, 0, "ndarray"), np.argwhere(np.triu(close, 1)))


@pytest.mark.parametrize(
    ("n_left", "n_right", "d", "boxsize"),
    [(600, None, 1, None), (600, None, 2, [1, 0]), (100, 2100, 3, 1), (2100, 150, 2, None)],
)
def test_trees_of_several_levels(rng, isa, n_left, n_right, d, boxsize):
    left = KDTree(rng.integers(0, 200, (n_left, d)) / 200, boxsize=boxsize)
    right = left if n_right is None else KDTree(rng.random((n_right, d), "f4"), boxsize=boxsize)
    every = oracle.distances(right.data, left.data, 2, boxsize)
    # So many partners a row outgrow the room that a listing starts with.
    assert_joins_match(left, right, every, np.median(np.sort(every[:20])[:, 140]), 2)
    ours = rng.integers(-3, 9, left.n).astype(float)  # whole weights sum exactly in any order
    weights = (ours, ours if right is left else rng.integers(-3, 9, right.n))
    for radii in (np.array([0.1, 0.7]), np.sort(rng.choice(every[0], 300))):
        shells = np.searchsorted(radii, every.ravel())
        for given, each in ((None, None), (weights, np.outer(*weights).ravel())):
            expected = np.bincount(shells, each, len(radii) + 1)[:-1]
            assert_array_equal(left.count_neighbors(right, radii, 2, given, False), expected)


def test_a_deep_tree_with_itself(rng, isa):
    data, radii = rng.integers(0, 5000, 20_000), np.array([0, 3, 700, 4000])
    tree, ordered = KDTree(data[:, None]), np.sort(data)
    expected = [
        (ordered.searchsorted(data + r, "right") - ordered.searchsorted(data - r)).sum()
        for r in radii
    ]
    assert_array_equal(tree.count_neighbors(tree, radii), expected)
    assert_array_equal(tree.count_neighbors(tree, radii, weights=np.ones(tree.n)), expected)


@pytest.mark.parametrize("p", [2, 1, 1.001, 200])
@pytest.mark.parametrize(("scale", "boxsize"), [(1, 0), (2.0**-1060, 0), (1e-170, 1), (1e160, 1)])
def test_joins_agree_with_query_at_any_scale_and_power(rng, isa, p, scale, boxsize):
    tree = KDTree(rng.random((70, 2)) ** 3 * scale, boxsize=boxsize * scale)
    distances, indices = tree.query(tree.data, tree.n, p=p)
    every = np.take_along_axis(distances, indices.argsort(axis=1), axis=1)
    for r in (0, distances[0, 5], distances[0, 60], distances.max(), np.inf):
        assert_joins_match(tree, tree, every, r, p)


@pytest.mark.parametrize("n_right", [30_000, 70_000])
def test_few_or_many_partners_among_many_rows(rng, isa, n_right):
    left, right = KDTree(rng.random((3, 2))), KDTree(rng.random((n_right, 2)))
    for r in (0.02, 0.05, 0.3):
        assert_joins_match(left, right, oracle.distances(right.data, left.data), r, 2)


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_only_a_reported_distance_may_not_overflow(isa, p):
    left, right = KDTree([[0, 0], [-1.5e308, 0]]), KDTree([[1.5e308, 0], [0, 1]])
    assert left.count_neighbors(right, [1, 1.6e308, np.inf], p).tolist() == [1, 3, 4]
    assert left.query_ball_tree(right, np.inf, p) == [[0, 1], [0, 1]]
    with pytest.raises(ValueError, match=r"row 1 .* overflow"):
        left.sparse_distance_matrix(right, np.inf, p, "dict")


def test_weighted_counts_have_the_same_bits_on_every_instruction_set(rng, isa):
    data, weights, radii = rng.random((500, 3)), rng.normal(size=500), np.linspace(0, 1, 30)

    def weigh():
        tree = KDTree(data)
        return tree.count_neighbors(tree, radii, weights=weights)

    found = weigh()
    every = oracle.distances(data, data)
    assert_allclose(found[::10], [weights @ (every <= r) @ weights for r in radii[::10]])
    _core.use_isa("portable")
    assert_array_equal(found, weigh())


def test_one_side_may_go_without_weights():
    tree = KDTree([[0], [1], [5]])
    assert tree.count_neighbors(tree, 1, weights=(None, [1, 10, 100])) == 122
    assert tree.count_neighbors(tree, 1, weights=([1, 10, 100], [1, 2, 3])) == 333
    assert type(tree.count_neighbors(tree, 1, weights=(None, None))) is int


def test_returned_lists_are_ordinary_lists():
    tree = KDTree(np.zeros((5, 1)))
    for lists in (tree.query_ball_tree(tree, 1), tree.query_ball_point(tree.data, 1)):
        assert all(map(gc.is_tracked, lists))
