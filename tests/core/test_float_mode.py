"""The binding keeps denormals whatever its caller's mode, and leaves that mode as it was."""

import platform
import signal
from contextlib import contextmanager

import numpy as np
import pytest

from fastkd import _core
from fastkd._core import scatter, tally, waknn

pytestmark = pytest.mark.skipif(
    platform.machine().lower() not in ("x86_64", "amd64", "aarch64", "arm64"),
    reason="fastkd knows no flush-to-zero mode on this CPU",
)

TINY = 5e-324
L1, L2 = ((norm, 2.0, False, None, None) for norm in (_core.L1, _core.L2))
LINE = np.arange(100.0)[:, None] * TINY
LINE32 = (np.arange(100.0)[:, None] * 2.0**-149).astype(np.float32)
TWO_TINY = 2 * TINY
TINY_VOTES = np.array([[1.0, 4.0]]) * TINY


def is_flushing():
    return TINY * float("1") == 0


@contextmanager
def flushing():
    _core.flush_denormals()
    try:
        yield
    finally:
        _core.keep_denormals()


def tree_of(points):
    return _core.quick_build(points, None)


def count(radius, kernel):
    tree = tree_of(LINE)
    counting = _core.Counting(tree, tree, kernel, np.array([radius]), None, None)
    counting.count(range(counting.n_parts), None)
    return counting.total()


def filled(function, shape, dtype=np.float64):
    out = np.zeros(shape, dtype)
    function(out)
    return out


def unit_images(out):
    unit = _core.MapCore(2, None, None, None, None, _core.UNIT)
    unit.apply(np.array([[0, TINY]]), out, np.empty(1, np.uint8))


def class_offsets(out):
    labels, rows = np.array([0, 1], np.int32), np.array([[0, 1]], np.intp)
    scatter.scatter(LINE[::8].copy(), labels, 2, rows, np.zeros((1, 2)), out, np.zeros((1, 0, 1)))


def supported_rows():
    similarities = np.full((2, 1), TINY)
    return waknn.Shortlists(np.array([[1], [0]]), similarities, np.zeros(2, np.int32), 1).objective


VOTERS = np.array([[0, 1]], np.uint8)
CALLS = {
    "nearest": (lambda: _core.quick_query(tree_of(LINE), LINE[7], 1, L2, np.inf, None), (0, 7)),
    "float32": (lambda: _core.quick_query(tree_of(LINE32), LINE32[7], 1, L1, np.inf, None), (0, 7)),
    "bound 0": (lambda: _core.quick_query(tree_of(LINE), LINE[7], 1, L2, 0, None), (np.inf, 100)),
    "radius 0": (lambda: _core.quick_ball(tree_of(LINE), LINE[7], 0, L2, None), [7]),
    "tiny radius": (lambda: _core.quick_lengths(tree_of(LINE), LINE[7], TWO_TINY, L1, None), 5),
    "join at 0": (lambda: count(0.0, L2), [100]),
    "join": (lambda: count(TINY, L1), [298]),
    "transform": (lambda: filled(unit_images, (1, 2)), [[0, 1]]),
    "scatter": (lambda: np.sign(filled(class_offsets, (1, 2, 1)).view(np.int64)), [[[-1], [1]]]),
    "waknn": (supported_rows, 2),
    "inverse distances": (
        lambda: filled(lambda out: tally.inverse_distances(TINY_VOTES, None, False, out), (1, 2)),
        [[1, 0.25]],
    ),
    "leaders": (
        lambda: filled(
            lambda out: tally.leaders(VOTERS, TINY_VOTES, None, None, 2, False, out), 1, np.int32
        ),
        [1],
    ),
    "shares": (
        lambda: filled(lambda out: tally.shares(VOTERS, TINY_VOTES, None, None, 2, out), (1, 2)),
        [[0.2, 0.8]],
    ),
}


@pytest.mark.parametrize(("call", "expected"), CALLS.values(), ids=CALLS)
def test_a_call_keeps_denormals_and_restores_the_mode(call, expected, isa):
    np.testing.assert_array_equal(call(), expected)
    assert not is_flushing()
    with flushing():
        actual = call()
        assert is_flushing()
    np.testing.assert_array_equal(actual, expected)


def test_the_mode_is_saved_and_restored():
    assert _core.keep_denormals() == 0
    with flushing():
        saved = _core.keep_denormals()
        assert saved != 0 and not is_flushing()
        _core.restore_float_mode(saved)
        assert is_flushing()


def long_count(poll):
    """Counts pairs until ``poll`` or a signal handler raises."""
    tree = tree_of(np.random.default_rng(0).random((2000, 300)))
    counting = _core.Counting(
        tree, tree, (_core.LP, 2.5, False, None, None), np.array([9.0]), None, None
    )
    counting.count(range(counting.n_parts), poll)
    pytest.fail("the count was never polled")


def test_the_mode_is_restored_after_an_error():
    with flushing():
        with pytest.raises(KeyboardInterrupt):
            long_count(lambda: signal.default_int_handler(signal.SIGINT, None))
        assert is_flushing()


def test_flushing_that_begins_during_a_call_waits_for_its_end():
    seen = []

    def poll():
        seen.append(is_flushing())
        _core.flush_denormals()
        if len(seen) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        long_count(poll)
    assert _core.keep_denormals() != 0
    assert seen == [False, False]
