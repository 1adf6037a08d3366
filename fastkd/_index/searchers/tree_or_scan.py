"""Scanning for a batch of queries on which the chosen tree cannot prune.

A tree is chosen for queries like its rows. Those from elsewhere, such as between its clusters, may
make it visit nearly every row, which a scan does several times as fast.
"""

from contextlib import suppress

import numpy as np

from fastkd._index.engines import costs
from fastkd._index.engines.scan import Scan
from fastkd._index.engines.tree import Tree
from fastkd._index.images import sample_rows
from fastkd._index.request import NEAREST, Answer, Request

_FEWEST_COLUMNS, _MOST_VALUES = 16, 1 << 23
_PROBES, _FEWEST_QUERIES = 6, 256
_CLEAR_GAIN = 2.5  # since a tree's estimate allows for more cache misses than such a batch has


class TreeOrScan:
    """Searches the ``tree``, or a scan of its rows that lasts for one request."""

    def __init__(self, tree: Tree) -> None:
        self.n_rows, self._tree = tree.n_rows, tree

    @staticmethod
    def suits(tree: Tree) -> bool:
        """Whether its rows are wide enough to defeat it, and few enough to copy for a while."""
        n_values: int = tree.n_rows * tree.n_columns
        return bool(tree.n_columns >= _FEWEST_COLUMNS) and 0 < n_values <= _MOST_VALUES

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        if len(request.queries) >= _FEWEST_QUERIES and self._scan_wins(request):
            return Scan(self._tree.points(), request.workers, owned=True).search(request)
        return self._tree.search(request)

    def _scan_wins(self, request: Request) -> bool:
        tree, queries, kernel, radius = self._tree, request.queries, request.kernel, request.radius
        if request.filter.in_group is not None or isinstance(radius, np.ndarray):
            return False
        shape, probes = (tree.n_rows, tree.n_columns), sample_rows(queries, _PROBES)
        k = min(request.k if request.goal == NEAREST else costs.USUAL_K, tree.n_rows)
        with suppress(ValueError):  # the search itself will say which query is at fault
            visited = tree.work(probes, k, kernel, radius) / probes.size
            building = 4 * costs.encoding_time(*shape) / len(queries)
            scan = building + costs.scan_time(*shape, kernel.norm, tree.n_columns)
            return costs.tree_time(*shape, kernel.norm, visited) > _CLEAR_GAIN * scan
        return False
