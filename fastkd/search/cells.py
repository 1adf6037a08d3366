"""Each row's nearest site, kept up to date while sites are added."""

import math
import sys

import numpy as np

from fastkd import _core
from fastkd.search import threads
from fastkd.search.arrays import Floats, Indices, Points
from fastkd.search.choose import choose_engine
from fastkd.search.engine import EUCLIDEAN
from fastkd.search.tree import Tree

#: The sort key of a distance of 0.
COINCIDENT = -sys.float_info.max

# The squares of differences between such magnitudes stay in range (csrc/values.h).
_SMALLEST, _LARGEST = 2.0**-400, 2.0**480
_TRIAL_SITES = 8
# A search for one row takes as long as a claim takes to visit this many coordinates, and this many
# more for each column.
_SEARCH_WORK, _SEARCH_WORK_A_COLUMN = 8000, 40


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

    def __init__(self, points: Points, rows: slice, extremes: tuple[float, float], workers: int):
        self.rows, self._points, self._workers = rows, points, workers
        self.owners: Indices = np.zeros(rows.stop - rows.start, np.intp)
        self.keys: Floats = np.full(len(self.owners), np.inf)
        smallest, largest = extremes
        wide = smallest < _SMALLEST or largest > _LARGEST
        # A search refuses a distance that overflows, whereas to a claim it is merely far.
        self._may_search = 4 * largest * math.sqrt(points.shape[1]) < math.inf
        tree = Tree(points[rows], workers)
        self._core = _core.CellsCore(tree._core, points, wide, self.owners, self.keys)

    @classmethod
    def covering(cls, points: Points, n_parts: int, workers: int) -> list["Cells"]:
        """Cells without sites, over each of ``n_parts`` consecutive ranges of finite ``points``."""
        sizes = np.abs(points)
        extremes = float(sizes.min(where=sizes > 0, initial=1)), float(sizes.max())
        del sizes
        parts = threads.even_ranges(len(points), len(points), n_parts)
        return [cls(points, slice(part.start, part.stop), extremes, workers) for part in parts]

    def add(self, sites: Indices) -> None:
        """Make sites of these rows of ``points``, in this order."""
        work_a_site = self._core.claim(sites[:_TRIAL_SITES], threads.poll) / _TRIAL_SITES
        if not len(sites := sites[_TRIAL_SITES:]):
            return
        search_work = len(self.keys) * (
            _SEARCH_WORK + _SEARCH_WORK_A_COLUMN * self._points.shape[1]
        )
        if self._may_search and search_work < len(sites) * work_a_site:
            self._add_by_searching(sites)
        else:
            self._core.claim(sites, threads.poll)

    def _add_by_searching(self, sites: Indices) -> None:
        """Where the tree cannot prune, the scan's filters beat measuring every pair."""
        keys = np.empty((len(self.keys), 1))
        engine = choose_engine(self._points[sites], EUCLIDEAN, "auto", self._workers)
        _, nearest = engine.nearest(
            self._points[self.rows], 1, EUCLIDEAN, self._workers, distances=False, sort_keys=keys
        )
        nearer = np.flatnonzero(keys[:, 0] < self.keys)
        self.owners[nearer], self.keys[nearer] = sites[nearest[nearer, 0]], keys[nearer, 0]
