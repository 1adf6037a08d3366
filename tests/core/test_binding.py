"""The binding's errors, its poll, and what its shortcuts decline."""

import pickle
import threading
import time
import traceback

import numpy as np
import pytest

from fastkd import _core
from fastkd._core import tally

L2 = (_core.L2, 2.0, False, None, None)
POINTS = np.array([[0.0, 0], [3, 4], [6, 8]])
TREE = _core.quick_build(POINTS, None)


def test_a_row_error_names_its_corrected_row_and_column_after_pickling():
    error = _core.RowError("{0} in row {row}, column {column}", 1, 2)
    error.row, error.column = 11, "age"
    assert str(pickle.loads(pickle.dumps(error))) == "{0} in row 11, column 'age'"


def test_an_overflow_survives_pickling_under_its_public_name():
    error = _core.DistanceOverflowError(3)
    error.row += 100
    (line,) = traceback.format_exception_only(pickle.loads(pickle.dumps(error)))
    assert line.startswith("fastkd._core.DistanceOverflowError: a distance from query row 103 ")


def test_inverse_distances_need_no_order():
    distances, indptr = np.array([4.0, 1, 2, 3, 0]), np.array([0, 3, 3, 5], np.intp)
    weights = np.empty(5)
    tally.inverse_distances(distances, indptr, False, weights)
    assert weights.tolist() == [0.25, 1, 0.5, 0, 1]


def test_polls_are_spaced_by_wall_time_however_many_threads_work():
    tree = _core.quick_build(np.random.default_rng(0).random((2000, 300)), None)
    kernel, polls = (_core.LP, 2.5, False, None, None), [[] for _ in range(4)]

    def count(times):
        def poll():
            times.append(time.perf_counter())
            if len(times) == 5:
                raise KeyboardInterrupt

        counting = _core.Counting(tree, tree, kernel, np.array([9.0]), None, None)
        with pytest.raises(KeyboardInterrupt):
            while True:
                counting.count(range(counting.n_parts), poll)

    threads = [threading.Thread(target=count, args=(times,)) for times in polls]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    # Polls fall due 25 ms apart. The first gap may be lost waiting for the GIL, which leaves three.
    assert all(len(times) == 5 for times in polls)
    assert all(times[4] - times[0] > 0.055 for times in polls)


def test_shortcuts_answer_plain_input():
    for x in ([3, 4], (3.0, np.float64(4)), POINTS[1], POINTS[1].astype(np.float32)):
        assert _core.quick_query(TREE, x, np.intp(1), L2, 1, None) == (0, 1)
        assert _core.quick_ball(TREE, x, 0, L2, None) == [1]


class Metres(float):
    pass


@pytest.mark.parametrize("radius", [-1, -5e-324, -np.inf, np.nan, True, "1", None, Metres(1)])
def test_shortcuts_decline_other_radii(radius):
    assert _core.quick_query(TREE, POINTS, 1, L2, radius, None) is None
    for shortcut in (_core.quick_ball, _core.quick_lengths, _core.quick_within):
        assert shortcut(TREE, POINTS, radius, L2, None) is None


@pytest.mark.parametrize("k", [0, -1, True, np.True_, 1.0, [1], np.timedelta64(1, "s"), 2**70])
def test_shortcuts_decline_other_ks(k):
    assert _core.quick_query(TREE, POINTS, k, L2, np.inf, None) is None
    assert _core.quick_nearest(TREE, POINTS, k, L2, None) is None


@pytest.mark.parametrize(
    "x",
    [
        [True, False],
        [2**53 + 1, 0],
        [np.nan, 0],
        [np.inf, 0],
        [],
        [1, 2, 3],
        POINTS[:0],
        POINTS[None],
        POINTS.astype(np.int64),
        POINTS.astype(POINTS.dtype.newbyteorder()),
        np.ma.masked_equal(POINTS, 3),
    ],
)
def test_shortcuts_decline_other_queries(x):
    assert _core.quick_query(TREE, x, 1, L2, np.inf, None) is None
    assert _core.quick_ball(TREE, x, 1, L2, None) is None
