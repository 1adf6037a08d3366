"""Inputs on which other libraries give wrong answers or slow to a crawl.

Effort is measured as coordinates visited, never as time.
"""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import KDTree
from fastkd._index.engines.tree import Tree
from fastkd._index.kernels import EUCLIDEAN, minkowski

POWERS = [1, 2, np.inf]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_exact(data, queries, k, p=2, **options):
    found = KDTree(data, **options).query(queries, k, p=p)
    oracle.assert_same(found, oracle.nearest(data, queries, k, p))


def work(data, queries, k=5, kernel=EUCLIDEAN):
    return Tree(data).work(queries, k, kernel) / len(queries)


@pytest.mark.parametrize("leafsize", [1, 500])
def test_the_lowest_rows_win_ties_on_a_grid(rng, isa, leafsize):
    data, queries = rng.integers(0, 6, (2000, 3)), rng.integers(0, 5, (100, 3)) + 0.5
    assert_exact(data, queries, 5, leafsize=leafsize)


def test_binary_features_have_one_answer_at_any_thread_count(rng):
    data = rng.random((5000, 16)) < 0.5
    expected = oracle.nearest(data, data[:50], 5)
    for workers in (1, 2, 7):
        found = KDTree(data, workers=workers).query(data[:1500], 5, workers=workers)
        oracle.assert_same([part[:50] for part in found], expected)


def test_large_offsets(rng, isa):
    timestamps = rng.random((1000, 16)) + 1.7e9 * (np.arange(16) == 0)
    for data in (timestamps, (rng.normal(size=(1000, 32)) + 300).astype(np.float32)):
        assert_exact(data, data[:40], 3)


def test_float32_rows_led_by_a_date_and_queried_with_the_next_day(rng, isa):
    data = rng.random((2000, 4), np.float32)
    data[:, 0] = 1.7e9 + 86400 * rng.integers(0, 5, 2000)
    queries = rng.random((50, 4), np.float32)
    queries[:, 0] = 1.7e9 + 86400 * 5
    assert_exact(data, queries, 3)


@pytest.mark.parametrize("p", [*POWERS, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_no_data_marker_changes_no_other_answer(rng, isa, p, dtype, sign):
    data, queries = rng.random((900, 3)).astype(dtype), rng.random((40, 3))
    marked = np.vstack([data, np.full((1, 3), sign * np.finfo(dtype).max, dtype)])
    tree, marked_tree = KDTree(data), KDTree(marked)
    oracle.assert_same(marked_tree.query(queries, 5, p=p), tree.query(queries, 5, p=p))
    oracle.assert_same(
        marked_tree.query_within(queries, 0.2, p), tree.query_within(queries, 0.2, p)
    )
    assert marked_tree.query(marked[-1], p=p) == (0, 900)


def test_a_no_data_marker_costs_no_work(rng):
    data, queries = rng.random((20_000, 3)), rng.random((200, 3))
    assert work(np.vstack([data, [[1.7e308] * 3]]), queries) < 1.5 * work(data, queries)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "row"), [(1, 0), (13, 12), (5000, 0), (5000, 3777), (5000, 4999)])
def test_values_that_are_not_finite_are_refused_by_row(rng, isa, bad, dtype, n, row):
    clean = rng.random((n, 3)).astype(dtype)
    points, tree = clean.copy(), KDTree(clean)
    points[row::20, row % 3] = bad
    for call in (KDTree, tree.query, KDTree(clean[:0]).query, lambda x: tree.query_within(x, 0)):
        with pytest.raises(ValueError, match=f"row {row};"):
            call(points)
    with pytest.raises(ValueError, match="finite"):
        tree.query(points[row])


@pytest.mark.parametrize("n", [0, 3])
def test_missing_neighbours_are_padded(rng, n):
    assert_exact(rng.random((n, 2)), rng.random((4, 2)), 5)
    assert_exact(rng.random((n, 2)), np.empty((0, 2)), 5)


def test_float64_queries_are_not_rounded_to_float32_data(rng, isa):
    data = rng.random((500, 2), np.float32)
    assert_exact(data, data[:50] + np.float64(1e-12), 2)


@pytest.mark.parametrize("n", [1, 500])
@pytest.mark.parametrize("d", [1, 3])
def test_the_tree_owns_its_points(rng, n, d):
    data, queries = rng.random((n, d)), rng.random((20, d))
    tree, original = KDTree(data), data.copy()
    data[:] = rng.random((n, d))
    oracle.assert_same(tree.query(queries, 3), oracle.nearest(original, queries, 3))
    assert_array_equal(tree.data, original)


@pytest.mark.parametrize("p", [*POWERS, 1.5, 100])
@pytest.mark.parametrize("scale", [1, 1e-170, 1e160])
def test_a_returned_distance_is_within_itself_but_not_below_itself(rng, isa, p, scale):
    tree, queries = KDTree(rng.random((1000, 3)) * scale), rng.random((200, 3)) * scale
    radii = tree.query(queries, 4, p=p)[0][:, -1]
    assert (tree.query_ball_point(queries, radii, p, return_length=True) == 4).all()
    assert (np.diff(tree.query_within(queries, np.nextafter(radii, 0), p).indptr) == 3).all()
    for query, radius in zip(queries[:20], radii, strict=False):
        assert np.isfinite(tree.query(query, 4, p=p, distance_upper_bound=radius)[0]).sum() == 3


@pytest.mark.parametrize("p", [100, 5000, 1e300])
def test_a_large_power(rng, isa, p):
    data, queries = rng.uniform(0, 5000, (400, 3)), rng.uniform(0, 5000, (30, 3))
    gaps = np.abs(queries[:, None] - data)
    largest = gaps.max(axis=2)
    every = largest * ((gaps / largest[..., None]) ** p).sum(axis=2) ** (1 / p)
    distances, indices = KDTree(data).query(queries, 5, p=p)
    assert_array_equal(indices, every.argsort(kind="stable")[:, :5])
    assert_allclose(distances, np.sort(every)[:, :5], rtol=1e-14)


@pytest.mark.parametrize("p", [*POWERS, 3])
@pytest.mark.parametrize("boxsize", [0, 1])
@pytest.mark.parametrize(
    ("dtype", "exponent"),
    [("f8", e) for e in (-1000, -565, -530, -510, 510, 513, 531, 1020)] + [("f4", -80), ("f4", 73)],
)
def test_any_uniform_scale(rng, isa, p, boxsize, dtype, exponent):
    # A power of two scales exactly, so the true neighbours are those of the unscaled points.
    data, queries, scale = rng.random((400, 3), "f4"), rng.random((20, 3), "f4"), 2.0**exponent
    tree = KDTree(data.astype(dtype) * scale, boxsize=boxsize * scale)
    distances, indices = tree.query(queries.astype(dtype) * scale, 5, p=p)
    expected = oracle.nearest(data, queries, 5, p, boxsize=boxsize)
    assert_array_equal(indices, expected[1])
    assert_allclose(distances / scale, expected[0], rtol=1e-14)


@pytest.mark.parametrize("scale", [1e-170, 1e160])
def test_an_extreme_scale_still_prunes(rng, scale):
    data, queries = rng.random((100_000, 3)), rng.random((100, 3))
    assert work(data * scale, queries * scale) < 0.05 * data.size


def test_tiny_and_huge_distances_in_one_answer(isa):
    data = np.array([[1e200], [3e-200], [1], [2e-200], [0], [5e-324], [-1e199]]) * [1, 0]
    distances, indices = KDTree(data).query([0, 0], 7)
    assert indices.tolist() == [4, 5, 3, 1, 2, 6, 0]
    assert_allclose(distances, np.abs(data[indices, 0]), rtol=1e-15)


@pytest.mark.parametrize("p", [*POWERS, 3])
def test_a_distance_that_overflows_is_refused_by_row(isa, p):
    tree, queries = KDTree([[1.5e308, 0], [0, 0]]), [[0, 0], [-1.5e308, 0]]
    assert tree.query(queries, p=p)[1].tolist() == [1, 1]
    assert tree.query_ball_point(queries, 1, p).tolist() == [[1], []]
    for call in (
        lambda: tree.query(queries, 2, p=p),
        lambda: tree.query_within(queries, np.inf, p),
    ):
        with pytest.raises(ValueError, match="overflow"):
            call()
    with pytest.raises(ValueError, match=r"(row|query) 1\b"):
        tree.query(queries, 2, p=p)


def test_a_row_is_left_out_by_its_number(rng, isa):
    distances, indices = KDTree(np.tile(rng.random((300, 3)), (3, 1))).query_self(2)
    twins = np.sort((np.arange(900)[:, None] + [300, 600]) % 900)
    oracle.assert_same((distances, indices), (np.zeros((900, 2)), twins.astype(np.intp)))


@pytest.mark.parametrize("k", [1, 10, 50])
@pytest.mark.parametrize("offset", [0, 1e-4])
@pytest.mark.parametrize("p", [2, 3])
def test_queries_on_a_pile_cost_what_others_do(rng, k, offset, p):
    spread = rng.random((100_000, 3))
    piled = np.where(rng.random((100_000, 1)) < 0.5, 0.5, spread)
    queries, kernel = np.full((20, 3), 0.5 + offset), minkowski(p)
    assert work(piled, queries, k, kernel) < 10 * work(spread, rng.random((200, 3)), k, kernel)
    on_pile = np.flatnonzero((piled == 0.5).all(axis=1))
    assert_array_equal(KDTree(piled).query(queries[0], k, p=p)[1], on_pile[:k])


def test_queries_far_outside_a_sphere_prune(rng):
    sphere, directions = (
        points / np.linalg.norm(points, axis=1, keepdims=True)
        for points in (rng.normal(size=(100_000, 3)), rng.normal(size=(100, 3)))
    )
    assert work(sphere, directions * 100) < 0.03 * sphere.size
    assert_exact(sphere, directions[:3] * 100, 5)


ORDERLY = {
    "sorted": lambda t: np.column_stack([t, np.sqrt(t)]),
    "reversed and collinear": lambda t: np.column_stack([-t, -2 * t]),
    "organ pipe": lambda t: np.column_stack([np.minimum(t, t[::-1]), 0 * t]),
    "gridded": lambda t: np.column_stack([t // 256, t % 256]),
    "sawtooth": lambda t: np.column_stack([t % 64 * 1e4 + t / 64, 0 * t]),
    "rounded": lambda t: np.round(np.column_stack([np.sin(t), np.cos(3.3 * t)]), 1),
    "exponential": lambda t: np.column_stack([1.005**t, 0 * t]),
}


@pytest.mark.parametrize("shape", ORDERLY.values(), ids=ORDERLY)
def test_orderly_data_makes_an_ordinary_tree(rng, shape):
    data = shape(np.arange(2.0**16))
    queries = data[rng.choice(len(data), 50)]
    assert work(data, queries) < 0.01 * data.size
    assert_exact(data, queries[:3], 5)


def test_ten_thousand_neighbours(rng, isa):
    assert_exact(rng.integers(0, 40, (30_000, 3)), rng.random((3, 3)) * 40, 10_000)


def test_a_tiny_negative_coordinate_wraps_to_zero():
    tree = KDTree([[-1e-18], [0.5], [1.0]], boxsize=1)
    assert tree.data.ravel().tolist() == [0, 0.5, 0]
    assert tree.query_ball_point([-1e-18], 0) == [0, 2]
