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
    """Check all answers against those of batches too small for a shortcut, and some by oracle."""
    found, *parts = (
        tree.query(part, range(1, k + 1), 0, p, bound, mask=mask)
        for part in [queries, *np.array_split(queries, len(queries) // 60 + 1)]
    )
    oracle.assert_same(found, map(np.vstack, zip(*parts, strict=True)))
    some = rng.choice(len(queries), 15)
    expected = oracle.nearest(
        data, queries[some], k, p, boxsize=boxsize, upper_bound=bound, mask=mask
    )
    oracle.assert_same([part[some] for part in found], expected)


def assert_nearest_others(tree, data, k, rng):
    some = rng.choice(len(data), 30)
    expected = oracle.nearest(data, data[some], k, own_rows=some)
    oracle.assert_same([part[some] for part in tree.query_self(k)], expected)


@pytest.mark.parametrize("cloud", REPEATING)
@pytest.mark.parametrize("seed", range(3))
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


def shells(rng, n, d):
    """Rows almost equally far from the queries near the origin, so that float32 misorders them."""
    points = rng.normal(size=(n, d))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return points * np.where(rng.random((n, 1)) < 0.1, 1, rng.choice([1e-6, 3], (n, 1)))


def with_outliers(rng, n, d):
    return rng.random((n, d)) * np.where(rng.random((n, 1)) < 0.02, 1e30, 1)


CLOUDS = {
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "lattice": lambda rng, n, d: rng.integers(0, 2 + int(3000 ** (1 / d)), (n, d)) * 0.1,
    "offset": lambda rng, n, d: rng.normal(size=(n, d)) + 1.7e9 * (np.arange(d) == 0),
    "tight clusters": lambda rng, n, d: few_points(rng, n, d) + 1e-6 * rng.normal(size=(n, d)),
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)) ** 3,
    "half piled": lambda rng, n, d: rng.random((n, d)) * (rng.random((n, 1)) < 0.6),
    "line": lambda rng, n, d: rng.random((n, 1)) * np.ones(d),
    "outliers": with_outliers,
    "shells": shells,
}


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize("d", [2, 3])
def test_dense_queries(cloud, d):
    rng = np.random.default_rng([d, len(cloud)])
    for k, dtype in (1, "f8"), (2, "f4"), (7, "f8"), (23, "f4"):
        n = rng.choice([25, 300, 1100])
        data, queries = np.split(CLOUDS[cloud](rng, n + 2501, d).astype(dtype), [n])
        if cloud == "shells":
            data = data[np.abs(data).max(1) > 0.1]
        if rng.random() < 0.4:
            queries = np.linspace(queries[0], queries[1], len(queries))
        tree = KDTree(data)
        assert_nearest(tree, data, queries, k, rng)
        reported = tree.query(queries[0], [min(k, len(data))])[0][0]
        for bound in reported, np.nextafter(reported, np.inf):
            assert_nearest(tree, data, queries, k, rng, bound=bound)
        assert_nearest_others(KDTree(queries), queries, k, rng)


@pytest.mark.parametrize("cloud", [name for name in CLOUDS if name != "line"])
@pytest.mark.parametrize("seed", range(2))
def test_queries_that_open_many_leaves(cloud, seed):
    rng = np.random.default_rng([seed, len(cloud)])
    for k, dtype in (1, "f8"), (13, "f4"), (31, "f8"), (70, "f4"):
        n, d = rng.choice([700, 1500]), rng.choice([6, 9, 17, 40])
        data, queries = np.split(CLOUDS[cloud](rng, n + 600, d).astype(dtype), [n])
        if cloud == "shells":
            data = data[np.abs(data).max(1) > 0.1]
        tree = KDTree(data)
        assert_nearest(tree, data, queries, k, rng)
        assert_nearest(tree, data, queries, k, rng, bound=tree.query(queries[0], [k])[0][0])
    assert_nearest_others(tree, data, 5, rng)


@pytest.mark.parametrize("d", [2, 3, 9])
def test_float32_cannot_tell_apart_rows_far_from_most_queries(d):
    rng = np.random.default_rng(0)
    data, queries = rng.random((1000, d)), rng.random((2000, d))
    data[::2] += 3e6
    queries[::3] += 3e6
    tree = KDTree(data)
    for k in 1, 6:
        assert_nearest(tree, data, queries, k, rng)
    # Queries in runs are taken as they come, so these packets hold both kinds.
    runs = np.linspace(queries[1], queries[2], 2000)
    runs[3::16] = queries[::3][:125]
    assert_nearest(tree, data, runs, 3, rng)


@pytest.mark.parametrize("exponent", [-700, -450, -70, -48, -25, 48, 50, 62, 70, 700])
@pytest.mark.parametrize("d", [2, 3, 9])
def test_large_batches_at_any_scale(exponent, d):
    rng = np.random.default_rng(0)
    data, queries = rng.random((600, d)), rng.random((1500, d))
    queries[:100] = data[:100]
    scale = 2.0**exponent
    distances, indices = KDTree(data * scale).query(queries * scale, 4)
    oracle.assert_same(
        (distances[::9] / scale, indices[::9]), oracle.nearest(data, queries[::9], 4)
    )


@pytest.mark.parametrize("d", [2, 3, 9])
def test_a_large_batch_with_tiny_gaps_or_a_missing_value(d):
    rng = np.random.default_rng(0)
    data, queries = rng.random((600, d)), rng.random((1500, d))
    data[:2] = queries[700] = 0
    data[0, 0] = 2e-200
    queries[700, 0] = 3e-200
    distances, indices = KDTree(data).query(queries, 2)
    assert (distances[700].tolist(), indices[700].tolist()) == ([3e-200 - 2e-200, 3e-200], [0, 1])
    assert KDTree(data[1:]).query(queries)[0][700] == 3e-200
    for missing in np.nan, np.inf:
        queries[901, 1] = missing
        with pytest.raises(ValueError, match="row 901"):
            KDTree(data).query(queries, 2)


def test_answers_survive_when_the_queries_that_packets_leave_are_reordered():
    """The output is large enough to be paged in beforehand, and the tree to be worth an order."""
    rng = np.random.default_rng(0)
    data = rng.random((20_000, 2))
    queries = np.vstack([np.linspace((0.4, 0.4), (0.5, 0.5), 14_000), rng.random((4000, 2))])
    tree = KDTree(data)
    parts = [tree.query(part, 10) for part in np.split(queries, 20)]
    oracle.assert_same(tree.query(queries, 10), map(np.vstack, zip(*parts, strict=True)))
