"""The float32 estimates that stand in for codes, and the screens that are only partly kept."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scan_jobs import EXACT_POWERS, SHAPES, always_project, gaussian, jobs, kernel_of, low_rank
from searching import Scan, Tree

from fastkd import _core
from fastkd._index.engines import screen_choice, screens
from fastkd._index.request import Filter

POWERS = st.sampled_from([1, 2])


@pytest.fixture
def no_codes(monkeypatch):
    monkeypatch.setattr(screen_choice, "worth_encoding", lambda *_: False)


def assert_every_goal(scan, points, queries, k, p, hidden=None):
    """The radius is a distance, and then just short of it, so that a row is on the very edge."""
    kernel, rule = kernel_of(p), Filter(hidden)
    distances, indices = oracle.nearest(points, queries, k, p, mask=hidden)
    oracle.assert_same(scan.nearest(queries, k, kernel, filter=rule), (distances, indices))
    for radii in distances[:, -1], np.nextafter(distances[:, -1], 0):
        expected = oracle.within(points, queries, radii, p, mask=hidden)
        oracle.assert_same(scan.within(queries, radii, kernel, filter=rule), expected)


@given(
    jobs(),
    POWERS,
    st.sampled_from([1, 5, 40]),
    st.sampled_from([0, 0, -140, -70, 60]),
    st.booleans(),
)
def test_estimates_drop_no_neighbour(isa, no_codes, job, p, k, exponent, hide):
    """The scales make float32 squares, or the values themselves, underflow and overflow."""
    points, queries, rng = job
    points, queries = (np.ldexp(part.astype(float), exponent) for part in (points, queries))
    hidden = rng.random(len(points)) < rng.random() if hide else None
    assert_every_goal(Scan(points), points, queries, k, p, hidden)


@pytest.mark.parametrize("p", [1, 2])
def test_rows_that_float32_cannot_order(isa, no_codes, p):
    """Each query is far from the queries' centre, and has rows a few float32 steps from it."""
    rng = np.random.default_rng(0)
    queries = 1e4 * gaussian(rng, 9, 20)
    points = np.repeat(queries, 30, axis=0) + 1e-3 * gaussian(rng, 270, 20)
    assert_every_goal(Scan(points), points, queries, 5, p)


@pytest.mark.parametrize("p", [1, 2])
def test_rows_whose_distances_differ_by_less_than_a_sum_rounds(isa, no_codes, p):
    rng = np.random.default_rng(0)
    points = 9 * gaussian(rng, 300, 700)
    points[:40] = rng.permuted(np.tile(gaussian(rng, 1, 700), (40, 1)), axis=1)
    points[:40] *= 1 + 1e-9 * rng.random((40, 1))
    assert_every_goal(Scan(points), points, np.zeros((6, 700)), 5, p)


@pytest.mark.parametrize("p", [1, 2])
def test_estimates_spare_most_of_the_work(p):
    points, queries = np.split(SHAPES["heavy tails"](np.random.default_rng(0), 9100, 48), [9000])
    work = screen_choice.work(_core.RowsCore(points), None, queries, 5, kernel_of(p))
    assert work < 0.15 * len(queries) * points.size


def test_a_screen_that_fails_is_set_aside_only_for_queries_that_it_fails():
    points, queries = np.split(gaussian(np.random.default_rng(0), 20_100, 32), [20_000])
    scan, tree, kernel = Scan(points), Tree(points), kernel_of(1)
    for shift, fails in (1e3, True), (0, False):
        moved = queries + shift * (np.arange(32) == 0)
        oracle.assert_same(scan.nearest(moved, 3, kernel), tree.nearest(moved, 3, kernel))
        assert scan.screens._built[_core.L1].failed_trial == fails


def keep_only(monkeypatch, share):
    monkeypatch.setattr(screen_choice, "worth_encoding", lambda *_: True)
    monkeypatch.setattr(screens, "_MEMORY_SHARE", share)
    for name in "_RESERVED_ROW_BYTES", "_FREE_ROW_BYTES", "_FREE_BYTES":
        monkeypatch.setattr(screens, name, 0)


@given(jobs(), EXACT_POWERS, st.sampled_from([0, 0.03, 0.1]))
def test_codes_that_are_not_kept_are_made_again(isa, monkeypatch, job, p, share):
    points, queries, _ = job
    keep_only(monkeypatch, share)
    assert_every_goal(Scan(points), points, queries, 3, p)


@pytest.mark.parametrize("k", [3, 60])
@pytest.mark.parametrize("share", [0, 0.08, 1])
def test_projected_scans_guess_and_check_what_they_can(isa, monkeypatch, share, k):
    """Rows in runs make the guesses wrong, as the first strips hold more than their share."""
    keep_only(monkeypatch, share)
    always_project(monkeypatch)
    monkeypatch.setattr(screen_choice, "worth_refining", lambda *_: False)
    rng = np.random.default_rng(0)
    points = np.repeat(low_rank(rng, 2000, 64), 8, axis=0) + 0.01 * gaussian(rng, 16_000, 64)
    scan, queries = Scan(points), points[::400] + 0.01
    oracle.assert_same(scan.nearest(queries, k), Tree(points).nearest(queries, k))
    assert scan.screens._built[_core.L2].projected is not None


@pytest.mark.parametrize("d", [64, 4097])
def test_a_projection_of_the_grids_corners_stays_in_32_bits(isa, monkeypatch, d):
    """The basis points along the diagonal, where the clamped rows are longest."""
    always_project(monkeypatch)
    basis = screen_choice.Projection(np.ones((d, 8), np.float32), np.inf)
    monkeypatch.setattr(screen_choice, "find_projection", lambda *_: basis)
    points = np.linspace(-1, 1, 300)[:, None] * np.ones(d)
    queries = points[::23] + 0.002
    oracle.assert_same(Scan(points).nearest(queries, 9), Tree(points).nearest(queries, 9))
