"""The linear scan engine."""

from typing import Any

import numpy as np

from fastkd import _core
from fastkd._index import threads
from fastkd._index.engines import costs
from fastkd._index.engines.engine import Engine
from fastkd._index.engines.screens import Screens, pieces
from fastkd._input.arrays import Points


class Scan(Engine):
    """A copy of ``points``, all of which each query visits; the array itself if it is ``owned``."""

    def __init__(self, points: Points, workers: int = 1, owned: bool = False) -> None:
        self.n_rows, self.n_columns = points.shape
        kept = points if owned else np.empty_like(points)

        def copy(rows: slice, poll: threads.Poll) -> bool:
            if not owned:
                kept[rows] = points[rows]
            return _core.inspect_points(kept[rows])

        has_tiny = any(threads.run(copy, pieces(*points.shape), workers))
        kept.flags.writeable = False
        self._rows = _core.ScanCore(kept, has_tiny)
        self._screens = Screens(self._rows)

    def points(self) -> Points:
        """The points, which the caller must not change."""
        return self._rows.points

    def _answer(self, question: _core.Question, queries: Any, workers: int, k: int) -> None:
        self._screens.expect(question, queries, workers)
        super()._answer(question, queries, workers, k)

    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        self._rows.search(self._screens.best(question), question, queries, start, stop, poll)

    def _query_cost(self) -> float:
        return costs.scan_neighbour_time(self.n_rows, self.n_columns)
