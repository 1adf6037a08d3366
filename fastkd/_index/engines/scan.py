"""The linear scan engine."""

import math
import os
import threading
from collections import Counter
from typing import Any

import numpy as np

from fastkd import _core
from fastkd._index import threads
from fastkd._index.engines import scan_costs
from fastkd._index.engines.engine import EUCLIDEAN, NO_EXCLUSION, Engine, Kernel, require_row_limit
from fastkd._index.engines.scan_codes import (
    NO_FILTER,
    Filter,
    pieces,
    plain_filter,
    projected_filter,
)
from fastkd._index.engines.scan_projection import find_projection
from fastkd._input.arrays import Points, require_finite

# Short first calls show up a poor filter early. Long ones take memory for projections.
_SHORTEST_CALL, _LONGEST_CALL = 32, 1536
_REVIEW_GROWTH = 1.25


class Scan(Engine):
    """A copy of ``points``, all of which each query visits; the array itself if it is ``owned``.

    Filters make that cheap, and never change an answer. Each is built once the queries asked so
    far would have paid for it, so fitting is only a copy.
    """

    def __init__(self, points: Points, workers: int = 1, owned: bool = False) -> None:
        self.n_rows, self.n_columns = points.shape
        require_row_limit(self.n_rows)
        self._points = points if owned else np.empty_like(points)

        def copy(rows: slice, poll: threads.Poll) -> bool:
            if not owned:
                self._points[rows] = points[rows]
            return _core.inspect_points(self._points[rows])

        try:
            self._has_tiny = any(threads.run(copy, pieces(points), workers))
        except _core.NotFiniteError:
            require_finite(points, "data")
            raise
        self._points.flags.writeable = False

        self._plain: dict[int | None, Filter] = {}
        self._projected: Filter | None = None  # NO_FILTER if no projection helps
        self._fine: Filter | None = None
        self._fine_work, self._work_per_k = scan_costs.fine_work(self.n_rows, self.n_columns)
        self._excess_work = 0.0  # lately, over what fine codes would have taken
        self._call_length = _SHORTEST_CALL
        self._n_calls = 0
        self._n_queries: Counter[int] = Counter()
        self._next_review = 0.0
        self._lock_by_process: dict[int, threading.Lock] = {}

    def points(self) -> Points:
        return self._points

    def work(self, queries: Points, k: int, kernel: Kernel = EUCLIDEAN) -> int:
        """What a search for the nearest ``k`` costs, in coordinates measured exactly."""
        indices = np.empty((len(queries), k), np.intp)
        question = _core.ask_nearest(kernel, NO_EXCLUSION, math.inf, 0, indices, None, None)
        self._prepare(question, len(queries), 1)
        return self._scan(question, queries, 0, len(queries), threads.poll)

    def _answer(self, question: _core.Question, queries: Any, workers: int, k: int = 1) -> None:
        self._prepare(question, len(queries), workers)
        super()._answer(question, queries, workers, k)

    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        while start < stop:
            poll()
            end = min(start + self._call_length, stop)
            self._scan(question, queries, start, end, poll)
            self._call_length = min(self._call_length + 3 * (end - start), _LONGEST_CALL)
            start = end

    def _query_cost(self) -> float:
        return 100 + scan_costs.tile_time(self.n_rows, self.n_columns)

    def _scan(
        self, question: _core.Question, queries: Points, start: int, stop: int, poll: threads.Poll
    ) -> int:
        norm, k = _core.scan_needs(question)
        codes, projection, second = chosen = self._best_filter(norm, k)
        images = projection(queries[start:stop]) if projection else queries[start:stop]
        points, tiny = self._points, self._has_tiny
        work = _core.scan(points, tiny, codes, second, question, queries, images, start, stop, poll)
        if norm == _core.L2 and codes and chosen is not self._fine:
            self._review(chosen, work - (stop - start) * (self._fine_work + k * self._work_per_k))
        return work

    def _best_filter(self, norm: int | None, k: int) -> Filter:
        projected = self._projected or NO_FILTER
        if norm == _core.L2 and projected.projection and k <= projected.projection.largest_k:
            return projected
        return self._plain.get(norm, NO_FILTER)

    def _prepare(self, question: _core.Question, n_queries: int, workers: int) -> None:
        """Build whichever filter has become worth having."""
        norm, k = _core.scan_needs(question)
        if norm is None:
            return
        self._n_calls += 1  # a count that a race loses only delays a filter
        self._n_queries[norm] = asked = self._n_queries[norm] + n_queries
        if asked < self._next_review and self._best_filter(norm, k) is not NO_FILTER:
            return
        points, job = self._points, (self.n_rows, self.n_columns, asked)
        with self._lock():
            if norm == _core.L2 and self._projected is None and scan_costs.worth_projecting(*job):
                found = find_projection(points)
                self._projected = projected_filter(points, found, workers) if found else NO_FILTER
            unfiltered = self._best_filter(norm, k) is NO_FILTER
            if unfiltered and self.n_rows and scan_costs.worth_encoding(*job, self._n_calls):
                self._plain[norm] = plain_filter(points, _core.BYTES, norm, workers)
            self._next_review = _REVIEW_GROWTH * asked

    def _review(self, chosen: Filter, excess_work: float) -> None:
        """Heavy tails or mixed scales blur on a grid of bytes, which then rules out few rows."""
        self._excess_work = total = max(self._excess_work + excess_work, 0)
        if not (total and scan_costs.worth_refining(self.n_rows, self.n_columns, total)):
            return
        with self._lock():
            self._fine = self._fine or plain_filter(self._points, _core.FINE, _core.L2, 1)
            self._plain[_core.L2] = self._fine
            if chosen is self._projected:
                self._projected = NO_FILTER
            self._excess_work = 0

    def _lock(self) -> threading.Lock:
        # A forked child must not wait for a lock that another thread of its parent held.
        return self._lock_by_process.setdefault(os.getpid(), threading.Lock())
