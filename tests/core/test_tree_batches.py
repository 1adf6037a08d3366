"""The shortcuts that a tree takes only for large batches, against the brute-force oracle."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

from fastkd import KDTree

pytestmark = pytest.mark.usefixtures("isa")


def few_points(rng, n, d):
    """Piles of very unequal sizes, off any lattice."""
    return rng.normal(size=(60, d))[np.minimum(rng.geometric(0.1, n), 60) - 1]


def one_pile_among_others(rng, n, d):
    return np.where(rng.random((n, 1)) < 0.9, 0.0, rng.normal(size=(n, d)))


REPEATING = {
    "binomial": lambda rng, n, d: rng.binomial(4, 0.4, (n, d)) * 1.0,
    "tenths": lambda rng, n, d: rng.integers(0, 4, (n, d)) * 0.1,
    "signed zeros": lambda rng, n, d: rng.choice([-0.0, 0.0, 1.0], (n, d)),
    "identical": lambda rng, n, d: np.ones((n, d)),
    "few points": few_points,
    "one pile": one_pile_among_others,
}


def assert_nearest(tree, data, queries, k, rng, p=2, boxsize=None, bound=np.inf, mask=None):
    """Check a sample of the answers to the whole batch."""
    found = tree.query(queries, range(1, k + 1), 0, p, bound, mask=mask)
    some = rng.choice(len(queries), 60)
    expected = oracle.nearest(
        data, queries[some], k, p, boxsize=boxsize, upper_bound=bound, mask=mask
    )
    oracle.assert_same([part[some] for part in found], expected)


def assert_nearest_others(tree, data, k, rng):
    some = rng.choice(len(data), 60)
    expected = oracle.nearest(data, data[some], k, own_rows=some)
    oracle.assert_same([part[some] for part in tree.query_self(k)], expected)


@pytest.mark.parametrize("cloud", REPEATING)
@pytest.mark.parametrize("seed", range(5))
def test_repeated_rows_and_queries(cloud, seed):
    rng = np.random.default_rng([seed, len(cloud)])
    n, d = rng.choice([100, 700, 1500]), rng.integers(1, 5)
    points = REPEATING[cloud](rng, n + 500, d).astype(rng.choice(["f4", "f8"]))
    data, queries = points[:n], points[n:]
    queries += rng.choice([0, 0.05, 0.5]) * rng.integers(-1, 2, queries.shape)
    boxsize = 3 if seed == 0 else None
    tree = KDTree(data, boxsize=boxsize)
    for k in 1, 5, 39, n + 1:
        p, bound = rng.choice([2, 2, 1, np.inf]), rng.choice([np.inf, np.inf, 1])
        mask = rng.random(n) < 0.5 if rng.random() < 0.2 else None
        assert_nearest(tree, data, queries, k, rng, p, boxsize, bound, mask)
        if not boxsize:
            assert_nearest_others(tree, data, min(k, 150), rng)
    counts = tree.query_ball_point(queries, 1, return_length=True)
    assert_array_equal(counts, (oracle.distances(data, queries, 2, boxsize) <= 1).sum(1))


def test_repeated_queries_keep_their_own_radii():
    tree, radii = KDTree(np.arange(300.0)[:, None]), np.arange(300.0)
    counts = tree.query_ball_point(np.zeros((300, 1)), radii, return_length=True)
    assert_array_equal(counts, radii + 1)


def test_more_distinct_queries_than_are_remembered_at_once():
    rng = np.random.default_rng(0)
    data, queries = rng.random((40, 600)), rng.random((1000, 600)).repeat(2, axis=0)
    assert_nearest(KDTree(data), data, queries, 2, rng)


@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_repeats_at_extreme_scales(scale):
    rng = np.random.default_rng(0)
    data, queries = np.split(REPEATING["binomial"](rng, 1200, 2), [1000])
    distances, indices = KDTree(data * scale).query(queries * scale, 100)
    oracle.assert_same((distances / scale, indices), oracle.nearest(data, queries, 100))


def test_only_a_distance_in_the_answer_may_overflow_and_its_query_is_named():
    tree = KDTree(np.repeat([[-1e308], [1e308]], [200, 3], axis=0))
    queries = np.full((300, 1), -1e308)
    assert (tree.query(queries, 150)[1] == np.arange(150)).all()
    queries[217] = 1e308
    with pytest.raises(ValueError, match="217"):
        tree.query(queries, 150)
