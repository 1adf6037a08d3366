"""The kd-tree engine."""

import math
from typing import Any

import numpy as np

from fastkd import _core
from fastkd._index import threads
from fastkd._index.engines import costs
from fastkd._index.engines.engine import EUCLIDEAN, NO_EXCLUSION, Engine, Kernel, require_row_limit
from fastkd._input.arrays import Points, require_finite

_ALL_LEVELS = 64
_BUILD_NANOSECONDS_PER_ROW = 15
_FEWEST_SUBTREE_ROWS = 1024


class Tree(Engine):
    """A kd-tree that owns a copy of ``points``."""

    def __init__(self, points: Points, workers: int = 1) -> None:
        self.n_rows, self.n_columns = points.shape
        require_row_limit(self.n_rows)
        try:
            self._core = _core.quick_build(points, threads.poll) or _build(points, workers)
        except _core.NotFiniteError:
            require_finite(points, "data")
            raise

    @classmethod
    def around(cls, core: _core.TreeCore) -> "Tree":
        """The engine of a tree that is already built."""
        tree = object.__new__(cls)
        tree._core = core
        tree.n_rows, tree.n_columns = core.shape
        return tree

    def points(self) -> Points:
        return self._core.points()

    def work(self, queries: Points, k: int, kernel: Kernel = EUCLIDEAN) -> int:
        """How many coordinates of the points a search for the nearest ``k`` visits."""
        indices = np.empty((len(queries), k), np.intp)
        question = _core.ask_nearest(kernel, NO_EXCLUSION, math.inf, 0, indices, None, None)
        return self._core.search(question, queries, 0, len(queries), threads.poll)

    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        self._core.search(question, queries, start, stop, poll)

    def _query_cost(self) -> float:
        return costs.tree_neighbour_time(self.n_rows, self.n_columns)


def _build(points: Points, workers: int) -> _core.TreeCore:
    core = _core.TreeCore(points)
    workers = threads.worth_starting(workers, len(points) * _BUILD_NANOSECONDS_PER_ROW)
    # Subtrees at the right edge are small or empty, so each worker gets several.
    shared_levels = 0 if workers == 1 else (4 * workers - 1).bit_length()
    shared_levels = min(shared_levels, (len(points) // _FEWEST_SUBTREE_ROWS).bit_length())
    for level in range(shared_levels):
        threads.run(lambda node, poll: core.grow(node, 1, poll), _nodes(level), workers)
    has_tiny = threads.run(
        lambda node, poll: core.grow(node, _ALL_LEVELS, poll), _nodes(shared_levels), workers
    )
    core.finish(any(has_tiny))
    return core


def _nodes(level: int) -> range:
    return range(_core.ROOT << level, _core.ROOT << level + 1)
