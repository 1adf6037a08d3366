"""The scan against the oracle, above all on data that could make its screens drop a neighbour."""

import ast
import inspect
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scan_jobs import EXACT_POWERS, SHAPES, always_project, gaussian, jobs, kernel_of, low_rank
from searching import Index, Scan, Tree

from fastkd import _core
from fastkd._index.engines import screen_choice, screens
from fastkd._index.kernels import EUCLIDEAN, SQUARED_EUCLIDEAN, minkowski
from fastkd._index.request import Filter


@pytest.fixture(autouse=True)
def always_screen(monkeypatch):
    """Small jobs would not bother with the screens that are under test."""
    monkeypatch.setattr(screen_choice, "worth_encoding", lambda *_: True)


MAKE_SCREEN = _core.Screen


def force_screens(monkeypatch, change_grid, fine=False):
    """Makes every screen take the grid `change_grid(centre, step)`."""

    def make_screen(rows, norm, layout, *others):
        layout = _core.FINE if fine and rows.shape[1] >= _core.FEWEST_AXES else layout
        screen = MAKE_SCREEN(rows, norm, layout, *others)
        screen.grid = change_grid(*screen.grid)
        return screen

    monkeypatch.setattr(_core, "Screen", make_screen)


def bad_grid(coarseness):
    """Fine grids make rows clamp and sums wrap; coarse ones make rounding errors dominate."""
    return lambda centre, step: (centre + 7.3 * step, step * 10**coarseness)


def built(scan, norm=_core.L2):
    return scan.screens._built[norm]


@given(jobs(), st.sampled_from([1, 5, 40]), st.floats(-3, 4))
def test_fine_codes_on_any_grid(isa, monkeypatch, job, k, coarseness):
    points, queries, _ = job
    force_screens(monkeypatch, bad_grid(coarseness), fine=True)
    scan = Scan(points)
    distances, indices = oracle.nearest(points, queries, k)
    oracle.assert_same(scan.nearest(queries, k), (distances, indices))
    radii = distances[:, 0]
    oracle.assert_same(scan.within(queries, radii), oracle.within(points, queries, radii))


@given(jobs(), EXACT_POWERS, st.sampled_from([1, 5, 31, 40, 300]), st.booleans())
def test_nearest(isa, job, p, k, exclude):
    points, queries, rng = job
    hidden = rng.random(len(points)) < rng.random() if exclude else None
    own = rng.integers(len(points), size=len(queries), dtype=np.intp) if exclude else None
    found = Scan(points).nearest(queries, k, kernel_of(p), filter=Filter(hidden, own))
    oracle.assert_same(found, oracle.nearest(points, queries, k, p, mask=hidden, own_rows=own))


@given(jobs(), EXACT_POWERS, st.booleans())
def test_a_radius_that_is_a_distance_includes_its_row(isa, job, p, by_row):
    points, queries, rng = job
    distances = oracle.distances(points, queries, p)
    radii = np.sort(distances)[:, rng.integers(min(len(points), 60))]
    scan = Scan(points)
    found = scan.within(queries, radii, kernel_of(p), by_row=by_row)
    oracle.assert_same(found, oracle.within(points, queries, radii, p, by_row=by_row))
    np.testing.assert_array_equal(scan.count(queries, radii, kernel_of(p)), np.diff(found.indptr))


@settings(max_examples=settings().max_examples // 2)
@given(jobs(), st.sampled_from([1.2, 1.9, 2.5, 3, 7, 100]))
def test_any_power_gives_the_trees_answer(isa, job, p):
    points, queries, _ = job
    found = Scan(points).nearest(queries, 4, minkowski(p))
    oracle.assert_same(found, Tree(points).nearest(queries, 4, minkowski(p)))


@given(jobs(), EXACT_POWERS, st.floats(-3, 2))
def test_any_grid_gives_the_same_answer(isa, monkeypatch, job, p, coarseness):
    points, queries, _ = job
    force_screens(monkeypatch, bad_grid(coarseness))
    found = Scan(points).nearest(queries, 3, kernel_of(p))
    oracle.assert_same(found, oracle.nearest(points, queries, 3, p))


@pytest.mark.parametrize("p", [1, 2, math.inf])
@pytest.mark.parametrize("exponent", [-1000, -565, -450, 490, 531, 1000])
def test_uniform_scale_changes_nothing(isa, p, exponent):
    points, queries = np.split(gaussian(np.random.default_rng(0), 620, 20), [600])
    distances, indices = oracle.nearest(points, queries, 5, p)
    scan = Scan(np.ldexp(points, exponent))
    found = scan.nearest(np.ldexp(queries, exponent), 5, minkowski(p))
    oracle.assert_same(found, (np.ldexp(distances, exponent), indices))
    hits = scan.within(np.ldexp(queries, exponent), found[0][:, -1], minkowski(p))
    np.testing.assert_array_equal(hits.indices, indices.ravel())


def test_only_some_queries_need_wide_squares(isa):
    points = gaussian(np.random.default_rng(0), 900, 12)
    points[::20] *= 1e-200
    queries = points[:100] * 1.01
    queries[7] = 1e200
    oracle.assert_same(Scan(points).nearest(queries, 3), Tree(points).nearest(queries, 3))


@pytest.mark.parametrize("shape", ["gaussian", "near duplicates", "diagonal", "mostly zero"])
@pytest.mark.parametrize("k", [1, 100, 2500])
def test_long_scans_whose_shortlists_overflow(shape, k):
    points = SHAPES[shape](np.random.default_rng(0), 40_000, 6)
    queries = points[::4000] + 1e-8 * (np.arange(10) % 2)[:, None]
    oracle.assert_same(Scan(points).nearest(queries, k), oracle.nearest(points, queries, k))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("trouble", ["none", "offset", "marker", "far queries", "tiny", "huge"])
def test_projected_scans(isa, monkeypatch, dtype, trouble):
    always_project(monkeypatch)
    both = low_rank(np.random.default_rng(0), 12_020, 100) + (1e4 if trouble == "offset" else 0)
    if trouble in ("tiny", "huge"):
        both *= np.finfo(dtype).max ** (-0.7 if trouble == "tiny" else 0.7)
    points, queries = both[20:].astype(dtype), both[:20]
    if trouble == "marker":
        points[0] = np.finfo(np.float32).max
    if trouble == "far queries":
        queries *= np.geomspace(1, 1e50, 20)[:, None]
    monkeypatch.setattr(screen_choice, "worth_refining", lambda *_: False)
    scan, tree = Scan(points), Tree(points)
    distances, indices = tree.nearest(queries, 5)
    oracle.assert_same(scan.nearest(queries, 5), (distances, indices))
    radii = distances[:, -1]
    oracle.assert_same(scan.within(queries, radii), tree.within(queries, radii))
    assert built(scan).projected is not None


@pytest.mark.parametrize("shape", ["gaussian", "marker", "offset", "pixels", "binary"])
@pytest.mark.parametrize("p", [1, 2])
def test_the_screen_spares_most_of_the_work(shape, p):
    rng = np.random.default_rng(0)
    both = SHAPES[shape](rng, 20_010, 48)
    points, queries = both[10:], both[:10]
    points[0] = points.max(axis=0)  # the grid's sample always holds this row
    rows, kernel = _core.RowsCore(points), minkowski(p)
    screen = screens.filled(_core.Screen(rows, kernel.norm, _core.BYTES, 2**40), rows)
    assert screen_choice.work(rows, screen, queries, 5, kernel) < 0.1 * len(queries) * points.size


@pytest.mark.parametrize("p", [1, 2])
def test_queries_that_the_screen_fails_are_answered_later(isa, monkeypatch, p):
    monkeypatch.setattr(screen_choice, "worth_refining", lambda *_: False)
    points, queries = np.split(gaussian(np.random.default_rng(0), 3300, 12), [3000])
    queries[::7] *= 50
    scan = Scan(points)
    distances, indices = oracle.nearest(points, queries, 4, p)
    oracle.assert_same(scan.nearest(queries, 4, minkowski(p)), (distances, indices))
    hits = scan.within(queries, distances[:, -1], minkowski(p))
    np.testing.assert_array_equal(hits.indices, indices.ravel())


@pytest.mark.parametrize(("p", "fine"), [(1, False), (2, False), (2, True), (math.inf, False)])
def test_rounding_errors_that_all_point_outwards(isa, monkeypatch, p, fine):
    """The nearest row is a hair away, and a whole step on every axis once both are rounded."""
    force_screens(monkeypatch, lambda *_: (np.zeros(64), 1.0), fine)
    points = np.full((300, 64), 40.0)
    points[200] = 3.499
    queries = np.full((1, 64), 3.501)
    radius = oracle.distances(points, queries, p).min()
    assert Scan(points).within(queries, radius, minkowski(p)).indices.tolist() == [200]


@pytest.mark.parametrize("p", [1, 2, math.inf, 0])
@pytest.mark.parametrize("k", [10, 60])
def test_rows_in_runs_make_the_first_guess_wrong(isa, p, k):
    """The first strip may then hold far more than its share of a query's nearest rows."""
    rng = np.random.default_rng(0)
    runs = np.repeat(rng.integers(8, size=(1500, 8)), 8, axis=0)
    points = runs + (rng.random(runs.shape) < 0.1) * rng.random(runs.shape)
    queries = points[::200].copy()
    found = Scan(points).nearest(queries, k, kernel_of(p))
    oracle.assert_same(found, oracle.nearest(points, queries, k, p))


def test_fine_codes_take_over_where_bytes_blur(isa):
    rng = np.random.default_rng(0)
    both = rng.random((10_200, 64))
    both[:, 0] *= 150
    points, queries = np.split(both, [10_000])
    scan = Scan(points)
    scan.nearest(queries[:8], 5)
    blurred = screen_choice.work(scan._rows, built(scan).plain, queries[:8], 5, EUCLIDEAN)
    oracle.assert_same(scan.nearest(queries, 5, workers=2), Tree(points).nearest(queries, 5))
    assert built(scan).is_fine
    assert screen_choice.work(scan._rows, built(scan).plain, queries[:8], 5, EUCLIDEAN) < blurred


@given(jobs(), st.sampled_from([8, 16, 24]), st.floats(-3, 3), st.sampled_from([1, 5]))
def test_any_basis_gives_the_same_answer(isa, monkeypatch, job, size, magnitude, k):
    """These are far from orthonormal, so the answer rests on the stretch that C computes."""
    points, queries, rng = job
    assume(points.shape[1] >= size)
    basis = (gaussian(rng, points.shape[1], size) + rng.integers(3)) * 10**magnitude
    always_project(monkeypatch)
    projection = screen_choice.Projection(basis.astype(np.float32), math.inf)
    monkeypatch.setattr(screen_choice, "find_projection", lambda *_: projection)
    oracle.assert_same(Scan(points).nearest(queries, k), oracle.nearest(points, queries, k))


def test_rows_a_hair_apart_that_round_apart_before_they_are_projected(isa, monkeypatch):
    """The rows near 0 span a few fractions of a step, and the projection's grid is far finer."""
    always_project(monkeypatch)
    basis = screen_choice.Projection(np.ones((64, 8), np.float32), math.inf)
    monkeypatch.setattr(screen_choice, "find_projection", lambda *_: basis)
    monkeypatch.setattr(screen_choice, "worth_refining", lambda *_: False)
    force_screens(monkeypatch, lambda *_: (np.zeros(8), 1e4))
    places = np.concatenate([np.linspace(-3e-4, 3e-4, 900), np.ones(400), -np.ones(400)])
    points = places[:, None] * np.ones(64)
    queries, radius = points[:900:40], 8 * 3e-5
    oracle.assert_same(Scan(points).within(queries, radius), oracle.within(points, queries, radius))


def test_components_are_orthonormal_and_hold_nearly_the_most_variance(isa):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(gaussian(rng, 70, 70))[0]
    points = gaussian(rng, 5000, 70) * 0.8 ** np.arange(70) @ rotation + 100
    components, passing = _core.principal_components(_core.RowsCore(points), 32, None)
    np.testing.assert_allclose(components.T @ components, np.eye(32), atol=1e-5)
    best = np.linalg.eigvalsh(np.cov(points.T))[::-1][:32].cumsum()
    assert np.all((points @ components).var(axis=0).cumsum()[7:] > 0.995 * best[7:])
    assert passing[0] > passing[-1] >= 1


def test_a_search_calls_no_blas(monkeypatch):
    """NumPy reaches BLAS and LAPACK only through `@`, these functions and `np.linalg`."""
    source = (
        inspect.getsource(screens)
        + inspect.getsource(screen_choice)
        + inspect.getsource(Scan.__bases__[1])
    )
    assert not any(isinstance(node, ast.MatMult) for node in ast.walk(ast.parse(source)))
    points = low_rank(np.random.default_rng(0), 12_000, 100)
    scan, expected = Scan(points), Tree(points).nearest(points[:20], 3)
    for name in "dot", "matmul", "inner", "vdot", "tensordot", "einsum", "cov", "linalg":
        monkeypatch.setattr(np, name, None)
    always_project(monkeypatch)
    oracle.assert_same(scan.nearest(points[:20], 3), expected)
    assert built(scan).projected is not None


def test_screening_threads_and_batches_change_nothing(monkeypatch):
    points, queries = np.split(gaussian(np.random.default_rng(0), 9300, 24), [9000])
    expected = Scan(points).nearest(queries, 7, SQUARED_EUCLIDEAN)
    oracle.assert_same(Scan(points).nearest(queries, 7, SQUARED_EUCLIDEAN, workers=3), expected)
    shared = Scan(points)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda q: shared.nearest(q, 7, SQUARED_EUCLIDEAN), np.split(queries, 60))
    oracle.assert_same(map(np.concatenate, zip(*parts, strict=True)), expected)
    monkeypatch.setattr(screen_choice, "worth_encoding", lambda *_: False)
    oracle.assert_same(Scan(points).nearest(queries, 7, SQUARED_EUCLIDEAN), expected)


def test_periodic_axes():
    points, queries = np.split(np.random.default_rng(0).random((420, 9)), [400])
    found = Scan(points).nearest(queries, 3, EUCLIDEAN._replace(period=np.ones(9)))
    oracle.assert_same(found, oracle.nearest(points, queries, 3, boxsize=1))


def test_no_points_or_no_queries():
    points = np.ones((4, 3))
    for data, queries in (points[:0], points), (points, points[:0]):
        oracle.assert_same(Scan(data).nearest(queries, 2), oracle.nearest(data, queries, 2))


def test_an_owned_array_is_not_copied():
    points = gaussian(np.random.default_rng(0), 300, 8)
    assert Scan(points, owned=True).points() is points


def test_a_scan_owns_its_points():
    points = gaussian(np.random.default_rng(0), 300, 8)
    scan, before = Scan(points), points.copy()
    points[:] = 0
    oracle.assert_same(scan.nearest(before, 2), oracle.nearest(before, before, 2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_non_finite_rows_are_named(isa, dtype, value):
    points = np.ones((200, 9), dtype)
    bad = points.copy()
    bad[123, 8] = value
    with pytest.raises(ValueError, match="123"):
        Index(bad, algorithm="brute")
    with pytest.raises(ValueError, match="123"):
        Index(points, algorithm="brute").nearest(bad, 1)


def test_a_distance_that_overflows_is_refused():
    points = np.full((200, 9), 1e308)
    with pytest.raises(ValueError, match="overflow"):
        Scan(points).nearest(-points[:1], 1)


def test_a_projected_scan_names_a_query_that_is_not_finite(monkeypatch):
    always_project(monkeypatch)
    points = low_rank(np.random.default_rng(0), 12_000, 100)
    queries = points[:30].copy()
    queries[17, 3] = np.nan
    with pytest.raises(ValueError, match="17"):
        Index(points, algorithm="brute").nearest(queries, 1)
