"""``KDTree`` against the brute-force oracle, bit for bit, on each instruction set."""

from typing import NamedTuple

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import KDTree

pytestmark = pytest.mark.usefixtures("isa")

CLOUDS = {
    "uniform": lambda rng, n, d: rng.uniform(0, 4, (n, d)),
    "grid": lambda rng, n, d: rng.integers(0, 9, (n, d)) / 2,
    "tenths": lambda rng, n, d: rng.integers(0, 12, (n, d)) * 0.1,  # ties but for rounding
    "binary": lambda rng, n, d: rng.integers(0, 2, (n, d)),
    "piles": lambda rng, n, d: rng.normal(size=(5, d))[rng.integers(0, 5, n)],
    "identical": lambda rng, n, d: np.ones((n, d)),
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)) ** 3,
    "sorted line": lambda rng, n, d: np.sort(rng.uniform(0, 4, n))[:, None] * np.ones(d),
    "offset": lambda rng, n, d: rng.normal(size=(n, d)) + 1.7e9 * (np.arange(d) == 0),
    "mixed scales": lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.integers(-9, 9, d),
    "signed zeros": lambda rng, n, d: rng.choice([-0.0, 0.0, -1.0, 1.0], (n, d)),
}
DTYPES = [np.float32, np.float64]
EXACT_POWERS = st.sampled_from([2, 1, np.inf])
WORKERS = st.sampled_from([1, 2, 5])


class Case(NamedTuple):
    data: np.ndarray
    queries: np.ndarray
    boxsize: np.ndarray | None
    rng: np.random.Generator

    def tree(self, workers=1):
        return KDTree(self.data, boxsize=self.boxsize, workers=workers)

    def radii(self, p, size):
        """Radii that equal distances which occur, so that the boundary is always tested."""
        distances = oracle.distances(self.data, self.queries, p, self.boxsize)
        return self.rng.choice(np.append(np.sort(distances)[:, :60], 0.0), size)


@st.composite
def cases(draw, sizes=(700, 0, 1, 2, 7, 31, 33, 64, 65, 257, 2500)):
    # Hypothesis favours its first choices, so the seed makes most of them.
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, d = rng.choice(sizes), rng.choice([1, 2, 2, 3, 3, 3, 4, 5, 8, 9, 17, 40, 70])
    count = rng.choice([1, 3, 20, 70])
    points = CLOUDS[rng.choice(list(CLOUDS))](rng, n + count, d)
    data, queries = points[:n].astype(rng.choice(DTYPES)), points[n:].astype(rng.choice(DTYPES))
    queries[::3] += rng.choice([0, 0.25, 100])
    boxsize = rng.choice([0, 1, 4, 4.7], d) if rng.random() < 0.3 else None
    return Case(data, queries, boxsize, rng)


def some_k(case):
    n = len(case.data)
    return int(
        max(1, case.rng.choice([1, 2, 4, 5, 7, 8, 9, 16, 17, 31, 32, 33, 130, n - 1, n + 1]))
    )


@given(cases(), EXACT_POWERS, WORKERS)
def test_query(case, p, workers):
    k = some_k(case)
    found = case.tree(workers).query(case.queries, k, p=p, workers=workers)
    expected = oracle.nearest(case.data, case.queries, k, p, boxsize=case.boxsize)
    oracle.assert_same([part.reshape(-1, k) for part in found], expected)


@given(cases(), EXACT_POWERS)
def test_query_of_one_point(case, p):
    k, tree, points = some_k(case), case.tree(), case.queries[:4]
    bound = case.rng.choice([np.inf, case.radii(p, None)])
    found = zip(*(tree.query(point, k, 0, p, bound) for point in points), strict=True)
    expected = oracle.nearest(case.data, points, k, p, boxsize=case.boxsize, upper_bound=bound)
    oracle.assert_same([np.reshape(part, (-1, k)) for part in found], expected)


@given(cases(), EXACT_POWERS, st.sampled_from([0.5, 0, 0.97, 1]), st.booleans())
def test_query_with_mask_and_strict_bound(case, p, hidden_share, bounded):
    k, bound = some_k(case), case.radii(p, None) if bounded else np.inf
    mask = case.rng.random(len(case.data)) < hidden_share
    found = case.tree().query(case.queries, k, p=p, distance_upper_bound=bound, mask=mask)
    expected = oracle.nearest(
        case.data, case.queries, k, p, boxsize=case.boxsize, mask=mask, upper_bound=bound
    )
    oracle.assert_same([part.reshape(-1, k) for part in found], expected)


@given(cases(sizes=(300, 0, 1, 2, 33, 100)), EXACT_POWERS, WORKERS)
def test_query_self(case, p, workers):
    k, rows = some_k(case), np.arange(len(case.data))
    expected = oracle.nearest(case.data, case.data, k, p, boxsize=case.boxsize, own_rows=rows)
    oracle.assert_same(case.tree().query_self(k, p, workers), expected)


@given(cases(), st.sampled_from([3, 1.5, 4, 1.001, 7.5]))
def test_any_power_agrees_to_rounding_and_with_itself_exactly(case, p):
    k, tree = min(some_k(case), len(case.data)), case.tree()
    if k == 0:
        return
    distances, indices = tree.query(case.queries, range(1, k + 1), p=p)
    every = oracle.distances(case.data, case.queries, p, case.boxsize)
    assert_allclose(distances, np.sort(every)[:, :k], rtol=1e-13)
    assert_allclose(distances, np.take_along_axis(every, indices, 1), rtol=1e-13)
    hits = tree.query_within(case.queries, distances[:, -1], p)
    first_hits = hits.indptr[:-1, None] + np.arange(k)
    assert (np.diff(hits.indptr) >= k).all()
    oracle.assert_same((hits.distances[first_hits], hits.indices[first_hits]), (distances, indices))


@given(cases(), EXACT_POWERS, st.sampled_from([0.1, 1, 10]))
def test_approximate_query_keeps_its_bound(case, p, eps):
    ranks = range(1, some_k(case) + 1)
    distances, _ = case.tree().query(case.queries, ranks, eps, p)
    exact, _ = oracle.nearest(case.data, case.queries, len(ranks), p, boxsize=case.boxsize)
    assert (exact <= distances).all()
    assert (distances <= exact * (1 + eps) * (1 + 1e-14)).all()


@given(cases(), EXACT_POWERS, WORKERS, st.booleans())
def test_radius_queries(case, p, workers, radius_each):
    tree, r = case.tree(), case.radii(p, len(case.queries) if radius_each else None)
    expected = oracle.within(case.data, case.queries, r, p, boxsize=case.boxsize)
    oracle.assert_same(tree.query_within(case.queries, r, p, workers), expected)
    indptr, indices, _ = expected
    lists = [sorted(rows) for rows in np.split(indices, indptr[1:-1])]
    assert tree.query_ball_point(case.queries, r, p, workers=workers).tolist() == lists
    lengths = tree.query_ball_point(case.queries, r, p, workers=workers, return_length=True)
    assert_array_equal(lengths, np.diff(indptr), strict=True)
    point, radius = case.queries[-1], np.ravel(r)[-1]
    assert tree.query_ball_point(point, radius, p) == lists[-1]
    assert tree.query_ball_point(point, radius, p, return_length=True) == lengths[-1]


@given(cases(sizes=(300, 0, 1, 2, 33, 100)), EXACT_POWERS)
def test_query_pairs(case, p):
    tree, r = case.tree(), case.radii(p, None)
    close = oracle.distances(case.data, case.data, p, case.boxsize) <= r
    expected = np.argwhere(np.triu(close, 1))
    assert_array_equal(tree.query_pairs(r, p, output_type="ndarray"), expected, strict=True)
    assert tree.query_pairs(r, p) == set(map(tuple, expected.tolist()))


@given(cases(), EXACT_POWERS, st.booleans())
def test_two_trees(case, p, same_box):
    ours = KDTree(case.queries, boxsize=case.boxsize)
    theirs, r = case.tree() if same_box else KDTree(case.data), case.radii(p, None)
    every = oracle.distances(case.data, case.queries, p, case.boxsize)
    close = every <= r
    assert ours.query_ball_tree(theirs, r, p) == [np.flatnonzero(row).tolist() for row in close]
    records = ours.sparse_distance_matrix(theirs, r, p, output_type="ndarray")
    oracle.assert_same([records[field] for field in "ijv"], (*np.nonzero(close), every[close]))


@given(cases(), EXACT_POWERS, st.sampled_from([1, 2, 5, 40]))
def test_count_neighbors(case, p, n_radii):
    ours, theirs = KDTree(case.queries, boxsize=case.boxsize), case.tree()
    every = oracle.distances(case.data, case.queries, p, case.boxsize)
    radii = case.rng.choice(np.append(every, [-1, 0, np.inf]), n_radii)
    counts = np.array([(every <= r).sum() for r in radii], np.intp)
    assert_array_equal(ours.count_neighbors(theirs, radii, p), counts, strict=True)
    shells = ours.count_neighbors(theirs, np.sort(radii), p, cumulative=False)
    assert_array_equal(shells.cumsum(), np.sort(counts))
    # Whole weights sum exactly in any order.
    weights = tuple(case.rng.integers(-3, 9, tree.n) for tree in (ours, theirs))
    expected = [np.outer(*weights)[every <= r].sum() for r in radii]
    assert_array_equal(ours.count_neighbors(theirs, radii, p, weights), expected)


@pytest.mark.parametrize(("cloud", "d", "dtype"), [("uniform", 3, "f4"), ("tenths", 4, "f8")])
def test_a_job_large_enough_for_threads_and_reordering(cloud, d, dtype):
    rng = np.random.default_rng(0)
    data, queries = (CLOUDS[cloud](rng, n, d).astype(dtype) for n in (70_000, 20_000))
    sample = rng.choice(len(queries), 12)
    expected = oracle.nearest(data, queries[sample], 5)
    answers = [KDTree(data, workers=w).query(queries, 5, workers=w) for w in (1, 3)]
    oracle.assert_same(*answers)
    oracle.assert_same([part[sample] for part in answers[0]], expected)
    radii, tree = answers[0][0][:, -1], KDTree(data)
    hits = tree.query_within(queries, radii, workers=3)
    oracle.assert_same(hits, tree.query_within(queries, radii))
    assert_array_equal(hits.indices[hits.indptr[:-1, None] + np.arange(5)], answers[0][1])


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("cloud", ["uniform", "grid"])
def test_subtrees_built_from_a_copy(cloud, workers):
    """Only points that outgrow the cache are built this way."""
    rng = np.random.default_rng(0)
    data = CLOUDS[cloud](rng, 270_001, 4)
    data[-3:] = [[1e-200, 0, 0, 0], [2e-200, 0, 0, 0], [0, 0, 0, 3e-200]]
    tree = KDTree(data, workers=workers)
    assert_array_equal(tree.data, data)
    queries = CLOUDS[cloud](rng, 4, 4)
    oracle.assert_same(tree.query(queries, 50), oracle.nearest(data, queries, 50))
    assert tree.query_within([[0, 0, 0, 0]], 3e-200).distances[-3:].tolist() == [
        1e-200,
        2e-200,
        3e-200,
    ]
    data[123_456, 2] = np.nan
    with pytest.raises(ValueError, match="row 123456"):
        KDTree(data, workers=workers)
