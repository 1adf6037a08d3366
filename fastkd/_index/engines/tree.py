"""The kd-tree engine."""

import math
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from fastkd import _core
from fastkd._index import threads
from fastkd._index.engines import costs
from fastkd._index.engines.engine import Engine, Subsets, trial_question
from fastkd._index.groups import Groups
from fastkd._index.images import sample_rows
from fastkd._index.kernels import Kernel
from fastkd._index.request import Answer, Request
from fastkd._input.arrays import Array, Points

_ALL_LEVELS = 64
_BUILD_NANOSECONDS_PER_ROW = 15
_COPY_NANOSECONDS = 6  # for a coordinate from a scattered row
_FEWEST_SUBTREE_ROWS = 1024
_FEW_USES = 2
_FEWEST_TRIED_COLUMNS, _PROBES, _LONG_BATCH_NANOSECONDS = 16, 4, 1e6
_CACHED_VALUES, _MOST_ROWS_A_QUERY = 2**18, 16


class Tree(Engine):
    """A kd-tree that owns a copy of ``points``."""

    prunes = True

    def __init__(self, points: Points, workers: int = 1) -> None:
        self.n_rows, self.n_columns = points.shape
        self.core = _core.quick_build(points, threads.poll) or _build(points, workers)

    @classmethod
    def around(cls, core: _core.TreeCore) -> "Tree":
        """The engine of a tree that is already built."""
        tree = object.__new__(cls)
        tree.core = core
        tree.n_rows, tree.n_columns = core.shape
        return tree

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        groups, in_group = request.filter[2:4]
        if in_group is None or not (groups and groups.regroup):
            return super().search(request)
        # The first few searches within a single group do not yet pay for a tree of all the groups.
        if isinstance(in_group, int) and next(groups.derived(self, "uses", count)) < _FEW_USES:
            return super().search(request)
        build = partial(self._by_group, groups, request.workers)
        return groups.derived(self, "by group", build).search_narrowing(request)

    def subsets(self, workers: int) -> Subsets:
        """See ``Engine``."""
        return lambda rows: Tree(self.core.take(rows), workers)

    def subset_time(self, n_rows: int) -> float:
        """See ``Engine``."""
        return float(n_rows * (2 * _BUILD_NANOSECONDS_PER_ROW + _COPY_NANOSECONDS * self.n_columns))

    def batch_time(self, request: Request) -> float:
        """See ``Engine``. How well a tree prunes wide rows depends on the data, so it is tried."""
        time, queries = super().batch_time(request) * math.sqrt(request.k), request.queries
        is_wide = self.n_columns >= _FEWEST_TRIED_COLUMNS and request.kernel.forms is None
        if not is_wide or len(queries) < 4 * _PROBES or time < _LONG_BATCH_NANOSECONDS:
            return time
        probes, k = sample_rows(queries, _PROBES), min(request.k, self.n_rows)
        with suppress(ValueError):  # the search itself will say which query is at fault
            visited = self.work(probes, k, request.kernel) / probes.size
            each = costs.tree_time(self.n_rows, self.n_columns, _core.L2, visited)
            time = min(time, len(queries) * each)
        return time

    def summary(self, groups: Groups) -> tuple[Array, Array]:
        """The ``leaf_groups`` and ``box_groups`` of ``csrc/tree/groups.h``, made on first use."""
        return groups.derived(
            self, "summary", lambda: self.core.summarise(groups.numbers, threads.poll)
        )

    def points(self) -> Points:
        """A copy of the points, in their original order."""
        return self.core.points()

    def work(self, queries: Points, k: int, kernel: Kernel, radius: float = math.inf) -> int:
        """How many coordinates of the points a search for the nearest ``k`` visits."""
        question = trial_question(queries, k, kernel, radius)
        return self.core.search(question, queries, 0, len(queries), threads.poll)

    def _by_group(self, groups: Groups, workers: int) -> "Tree":
        """The tree of ``csrc/tree/by_group.h``, which has the same rows."""
        tree = Tree.around(_build(self.points(), workers, groups))
        tree.keeps_groups_apart = True
        return tree

    def _search_all(self, request: Request) -> Answer:
        if (groups := request.filter.groups) is not None:
            rule = request.filter._replace(tree_groups=self.summary(groups))
            request = request.replace(filter=rule)
        return super()._search_all(request)

    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        self.core.search(question, queries, start, stop, poll)

    def _query_cost(self) -> float:
        return costs.tree_neighbour_time(self.n_rows, self.n_columns)


def worth_ordering(n_queries: int, n_rows: int, n_columns: int) -> bool:
    """Whether a search under boxes should take its queries in the order of a tree of their own.

    Once the rows outgrow the cache, that saves most misses if the queries often share a leaf.
    """
    return n_rows * n_columns >= _CACHED_VALUES and n_queries * _MOST_ROWS_A_QUERY >= n_rows


def spatial_order(points: Points, workers: int = 1) -> Array:
    """The numbers of the ``points``, close ones together."""
    order, _ = Tree(points, workers).core.leaves()
    return order.copy()  # a view would keep the whole tree


def _build(points: Points, workers: int, groups: Groups | None = None) -> _core.TreeCore:
    core = _core.TreeCore(points)
    if groups:
        core.order_by_group(groups.numbers)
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
