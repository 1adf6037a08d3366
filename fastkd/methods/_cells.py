"""Each row's nearest site, kept up to date while sites are added."""

import math
import sys

import numpy as np

from fastkd import _core
from fastkd._index import threads
from fastkd._index.engines.choose import choose_engine
from fastkd._index.engines.engine import EUCLIDEAN
from fastkd._index.engines.tree import Tree
from fastkd._input.arrays import Floats, Indices, Points

#: The sort key of a distance of 0.
COINCIDENT = -sys.float_info.max

# The squares of differences between such magnitudes stay in range (csrc/values.h).
_SMALLEST, _LARGEST = 2.0**-400, 2.0**480
# A search for one row takes as long as a claim takes to visit this many coordinates, and this many
# more for each column.
_SEARCH_WORK, _SEARCH_WORK_A_COLUMN = 4000, 40


class Cells:
    """The Euclidean Voronoi cells of some rows of ``points``, the sites, over a range of its rows.

    Attributes
    ----------
    rows : slice
    owners : ndarray
        For each of ``rows``, the nearest site; of equally near ones, the first to be added.
    keys : ndarray
        Numbers that order the distances to the owners as a search does.
    """

    def __init__(
        self, points: Points, rows: slice, extremes: tuple[float, float], workers: int
    ) -> None:
        self.rows, self._points, self._workers = rows, points, workers
        self.owners: Indices = np.zeros(rows.stop - rows.start, np.intp)
        self.keys: Floats = np.full(len(self.owners), np.inf)
        smallest, largest = extremes
        wide = smallest < _SMALLEST or largest > _LARGEST
        scale = 1.0 if wide else 2.0 ** (40 - math.frexp(largest)[1])
        self._work_a_site = 0.0
        # A search refuses a distance that overflows, whereas to a claim it is merely far.
        self._may_search = 4 * largest * math.sqrt(points.shape[1]) < math.inf
        tree = Tree(points[rows], workers)
        self._core = _core.CellsCore(tree._core, points, wide, scale, self.owners, self.keys)

    @classmethod
    def covering(cls, points: Points, n_parts: int, workers: int) -> list["Cells"]:
        """Cells without sites, over each of ``n_parts`` consecutive ranges of finite ``points``."""
        extremes = _extreme_magnitudes(points)
        parts = threads.even_ranges(len(points), len(points), n_parts)
        return [cls(points, slice(part.start, part.stop), extremes, workers) for part in parts]

    def add(self, sites: Indices) -> None:
        """Make sites of these rows of ``points``, in this order."""
        search_work = len(self.keys) * (
            _SEARCH_WORK + _SEARCH_WORK_A_COLUMN * self._points.shape[1]
        )
        if self._may_search and search_work < len(sites) * self._work_a_site:
            self._add_by_searching(sites)
        elif len(sites):
            self._work_a_site = self._core.claim(sites, threads.poll) / len(sites)

    def _add_by_searching(self, sites: Indices) -> None:
        """Where the tree cannot prune, the scan's filters beat measuring every pair."""
        keys = np.empty((len(self.keys), 1))
        engine = choose_engine(self._points[sites], EUCLIDEAN, "auto", self._workers)
        _, nearest = engine.nearest(
            self._points[self.rows], 1, EUCLIDEAN, self._workers, distances=False, sort_keys=keys
        )
        nearer = np.flatnonzero(keys[:, 0] < self.keys)
        self.owners[nearer], self.keys[nearer] = sites[nearest[nearer, 0]], keys[nearer, 0]


def _extreme_magnitudes(points: Points) -> tuple[float, float]:
    """The smallest magnitude, with 0 counted as 1, and the largest."""
    magnitudes = np.abs(points)
    largest = float(magnitudes.max())
    magnitudes += magnitudes == 0
    return float(magnitudes.min()), largest
