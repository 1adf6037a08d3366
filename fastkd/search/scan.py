"""The linear scan engine."""

import math
import os
import threading
from collections import Counter
from typing import Any

import numpy as np

from fastkd import _core
from fastkd.search import threads
from fastkd.search.arrays import Points, require_finite
from fastkd.search.engine import EUCLIDEAN, NO_EXCLUSION, Engine, Kernel, require_row_limit
from fastkd.search.scan_codes import (
    NO_FILTER,
    Filter,
    pieces,
    plain_filter,
    projected_filter,
    worth_encoding,
)
from fastkd.search.scan_projection import TILE_NS, find_projection, worth_projecting

_QUERIES_A_CALL = 1536  # bounds the memory that their projections take


class Scan(Engine):
    """A copy of ``points``, all of which each query visits.

    Filters make that cheap, and never change an answer. Each is built once the queries asked so
    far would have paid for it, so fitting is only a copy.
    """

    def __init__(self, points: Points, workers: int = 1) -> None:
        self.n_rows, self.n_columns = points.shape
        require_row_limit(self.n_rows)
        self._points = np.empty_like(points)

        def copy(rows: slice, poll: threads.Poll) -> bool:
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
        self._n_calls = 0
        self._n_queries: Counter[int] = Counter()
        # A forked child must not wait for a lock that another thread of its parent held.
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
        for first in range(start, stop, _QUERIES_A_CALL):
            poll()
            self._scan(question, queries, first, min(first + _QUERIES_A_CALL, stop), poll)

    def _query_cost(self) -> float:
        return 100 + self.n_rows * (self.n_columns + 8) * TILE_NS

    def _scan(
        self, question: _core.Question, queries: Points, start: int, stop: int, poll: threads.Poll
    ) -> int:
        codes, projection, second = self._best_filter(*_core.scan_needs(question))
        images = projection(queries[start:stop]) if projection else queries[start:stop]
        return _core.scan(
            self._points,
            self._has_tiny,
            codes,
            second,
            question,
            queries,
            images,
            start,
            stop,
            poll,
        )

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
        with self._lock_by_process.setdefault(os.getpid(), threading.Lock()):
            self._n_calls += 1
            self._n_queries[norm] += n_queries
            shape, asked = (self.n_rows, self.n_columns), self._n_queries[norm]
            if norm == _core.L2 and self._projected is None and worth_projecting(*shape, asked):
                projection = find_projection(self._points)
                self._projected = (
                    projected_filter(self._points, projection, workers) if projection else NO_FILTER
                )
            unfiltered = self._best_filter(norm, k) is NO_FILTER
            if unfiltered and self.n_rows and worth_encoding(*shape, self._n_calls, asked):
                self._plain[norm] = plain_filter(self._points, norm, workers)
