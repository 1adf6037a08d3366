"""Which screens a scan builds, and when. ``csrc/scan/scan.h`` says what a screen is."""

import math
import os
import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastkd import _core
from fastkd._index import threads
from fastkd._index.engines import costs
from fastkd._index.engines.engine import trial_question
from fastkd._index.kernels import EUCLIDEAN, Kernel
from fastkd._input.arrays import Points

PROJECTION_SIZES = (8, 16, 32, 48, 64, 96, 128, 192)
_FEWEST_PROJECTED_COLUMNS = 32
_PIECE_COORDINATES = 2**18  # a piece stays in the cache from one pass over it to the next
_FEWEST_PROBES, _MOST_PROBES, _QUERIES_PER_PROBE = 6, 48, 64


class Projection(NamedTuple):
    """Principal components, which save time in searches for up to ``largest_k`` neighbours."""

    components: NDArray[np.float32]
    largest_k: float


class _Built(NamedTuple):
    """The screens for one norm. Where a projection was sought in vain, ``largest_k`` is -1."""

    plain: _core.Screen | None = None
    projected: _core.Screen | None = None
    largest_k: float | None = None
    is_fine: bool = False

    def best(self, k: int) -> _core.Screen | None:
        return self.projected if self.projected and k <= (self.largest_k or 0) else self.plain


_NOTHING = _Built()


class Screens:
    """The cache of one scan's screens, and the only part of a scan that ever changes.

    Each screen is built once the queries so far would have paid for it, so fitting is only a copy.
    A screen never changes an answer. Any thread may use the cache, and so may a forked child.
    """

    def __init__(self, rows: _core.ScanCore) -> None:
        self._rows = rows
        self._built: dict[int | None, _Built] = {}
        self._demand: dict[int, tuple[int, int]] = {}  # the calls and queries under each norm
        self._lock_by_process: dict[int, threading.Lock] = {}

    def best(self, question: _core.Question) -> _core.Screen | None:
        """The fastest screen for ``question`` of those that have been built."""
        norm, k = _core.screen_needs(question)
        return self._built.get(norm, _NOTHING).best(k)

    def expect(self, question: _core.Question, queries: Points, workers: int) -> None:
        """Count these queries, and build whichever screen has become worth having."""
        norm, k = _core.screen_needs(question)
        if norm is None or not self._rows.shape[0]:
            return
        n_calls, before = self._demand.get(norm, (0, 0))
        n_queries = before + len(queries)
        self._demand[norm] = n_calls + 1, n_queries  # a count lost in a race only delays a screen
        has_doubled = n_queries.bit_length() > before.bit_length()
        if not has_doubled and self._built.get(norm, _NOTHING).best(k):
            return
        rows = self._rows
        # A forked child must not wait for a lock that another thread of its parent held.
        with self._lock_by_process.setdefault(os.getpid(), threading.Lock()):
            built = self._built.get(norm, _NOTHING)
            if norm == _core.L2 and built.largest_k is None and worth_projecting(rows, n_queries):
                built = built._replace(largest_k=-1)
                if found := find_projection(rows):
                    projected = build(rows, norm, _core.BYTES, workers, found.components)
                    built = built._replace(projected=projected, largest_k=found.largest_k)
            if not built.best(k) and worth_encoding(rows, n_queries, n_calls + 1):
                built = built._replace(plain=build(rows, norm, _core.BYTES, workers))
            screen = None if built.is_fine or norm != _core.L2 else built.best(k)
            if screen and worth_refining(rows, screen, queries, k, n_queries):
                built = built._replace(plain=build(rows, norm, _core.FINE, workers), is_fine=True)
                if screen is built.projected:
                    built = built._replace(projected=None)
            self._built[norm] = built


def pieces(n_rows: int, n_columns: int) -> list[slice]:
    """Ranges of whole blocks of rows, each a short task."""
    size = _core.CODE_BLOCK * math.ceil(_PIECE_COORDINATES / n_columns / _core.CODE_BLOCK)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def sample_numbers(n_rows: int, count: int, offset: int = 0) -> NDArray[np.intp]:
    """Numbers from all over ``range(n_rows)``; an ``offset`` of that many gives others."""
    # Multiples of the golden section spread evenly without falling in with any period.
    places = np.arange(offset, offset + count) * ((math.sqrt(5) - 1) / 2)
    numbers: NDArray[np.intp] = ((places - np.floor(places)) * n_rows).astype(np.intp)
    return numbers


def sample_rows(points: Points, count: int, offset: int = 0) -> Points:
    """The rows with those numbers, or all if there are no more than ``count``."""
    if len(points) <= count:
        return points
    return points.take(sample_numbers(len(points), count, offset), axis=0)


def build(
    rows: _core.ScanCore,
    norm: int,
    layout: int,
    workers: int,
    components: NDArray[np.float32] | None = None,
) -> _core.Screen:
    """A screen on all the columns, or on the ``components``."""
    screen = _core.Screen(rows, norm, layout, components)
    parts = pieces(*rows.shape)
    screen.finish(threads.run(lambda part, _: screen.fill(part.start, part.stop), parts, workers))
    return screen


def work(
    rows: _core.ScanCore, screen: _core.Screen | None, queries: Points, k: int, kernel: Kernel
) -> int:
    """What a search for the nearest ``k`` costs, in coordinates measured exactly."""
    question = trial_question(queries, k, kernel)
    return rows.search(screen, question, queries, 0, len(queries), threads.poll)


def worth_encoding(rows: _core.ScanCore, n_queries: int, n_calls: int) -> bool:
    """Whether so many queries would have saved the time that building a screen takes."""
    n_rows, n_columns = rows.shape
    spared = n_rows - costs.COSTS.rows_measured
    saved = costs.unscreened_time(spared, n_columns, n_queries, n_calls)
    # The codes of a single column would be larger than it.
    return n_columns > 1 and saved > costs.encoding_time(n_rows, n_columns)


def worth_refining(
    rows: _core.ScanCore, screen: _core.Screen, queries: Points, k: int, n_queries: int
) -> bool:
    """Whether a trial shows that fine codes would have paid for themselves in ``n_queries``.

    Heavy tails or mixed scales blur on a grid of bytes, which then rules out few rows.
    """
    n_rows, n_columns = rows.shape
    if not _core.FEWEST_AXES <= n_columns <= _core.MOST_AXES or n_queries < 4 * _FEWEST_PROBES:
        return False
    k = min(k, n_rows) or costs.USUAL_K
    building = costs.encoding_time(n_rows, n_columns) / costs.COSTS.measure_coordinate
    to_beat = costs.fine_work(n_rows, n_columns, k) + building / n_queries
    if n_rows * (n_columns + 16) < 2 * to_beat:  # even a screen that fails would not take so long
        return False
    count = min(max(n_queries // _QUERIES_PER_PROBE, _FEWEST_PROBES), _MOST_PROBES)
    probes = sample_rows(queries if len(queries) >= count else rows.points, count)
    try:
        return work(rows, screen, probes, k, EUCLIDEAN) > to_beat * len(probes)
    except ValueError:  # the search itself will say which query is at fault
        return False


def worth_projecting(rows: _core.ScanCore, n_queries: int) -> bool:
    """Whether so many queries take long enough to pay for finding and applying a projection."""
    n_rows, n_columns = rows.shape
    if not _FEWEST_PROJECTED_COLUMNS <= n_columns <= _core.MOST_AXES:
        return False
    size = min(n_columns // 2, PROJECTION_SIZES[-1])
    finding = costs.components_time(n_columns, size)
    # There may be no good projection, so the attempt has to be a small share of the job.
    needed = max(6 * finding, 1.5 * (finding + costs.projecting_time(n_rows, n_columns, size)))
    has_sample = n_rows >= 2 * _core.COMPONENT_SAMPLE
    return has_sample and n_queries * costs.tile_time(n_rows, n_columns) > needed


def find_projection(rows: _core.ScanCore) -> Projection | None:
    """The projection that makes a scan fastest, or ``None`` if none is a clear gain."""
    n_rows, n_columns = rows.shape
    sizes = np.array([size for size in PROJECTION_SIZES if 2 * size <= n_columns])
    components, passing = rows.principal_components(sizes[-1], threads.poll)
    # The rows that pass grow about as the square root of those that are wanted.
    growth = math.sqrt(costs.USUAL_K * n_rows / _core.COMPONENT_SAMPLE)
    checks = passing[sizes // _core.COMPONENT_STEP - 1] * growth * costs.check_time(n_columns)
    tiles = np.array([costs.tile_time(n_rows, size) for size in sizes])
    best = np.argmin(1.5 * tiles + checks)  # each component must also be computed
    spare = 0.8 * costs.tile_time(n_rows, n_columns) - tiles[best]
    if checks[best] > spare:
        return None
    largest_k = costs.USUAL_K * (spare / checks[best]) ** 2
    return Projection(np.ascontiguousarray(components[:, : sizes[best]]), largest_k)
