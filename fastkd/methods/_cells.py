"""Each row's nearest site, kept up to date while sites are added."""

import copy
import math
import sys

import numpy as np
from numpy.typing import NDArray

from fastkd import _core
from fastkd._core.frontier import Frontier
from fastkd._index import threads
from fastkd._index.engines.choose import choose_engine
from fastkd._index.engines.tree import Tree
from fastkd._index.kernels import EUCLIDEAN
from fastkd._index.request import NEAREST, Request
from fastkd._input.arrays import Floats, Indices, Points

#: The sort key of a distance of 0.
COINCIDENT = -sys.float_info.max

# The squares of differences between such magnitudes stay in range (csrc/metric/values.h).
_SMALLEST, _LARGEST = 2.0**-400, 2.0**480
# A search for one row takes as long as a claim takes to visit this many coordinates, and this many
# more for each column.
_SEARCH_WORK, _SEARCH_WORK_A_COLUMN = 4000, 40
# Giving a row a new owner takes as long as visiting this many coordinates.
_TAKEOVER_WORK = 100
# Seeing how many rows the newest sites own reads every row, so it waits until claims have done as
# much work as this many sites that each visit every row.
_PASSES_BETWEEN_CHECKS = 32
# The rows seem to lie along a line if the newest sites own this share of them, and this many each.
_LINE_SHARE, _LINE_ROWS_A_SITE = 1 / 16, 128


class Cells:
    """The Euclidean Voronoi cells of some rows of ``points``, the sites, over a range of its rows.

    Attributes
    ----------
    rows : slice
    owners : ndarray
        For each of ``rows``, the nearest site; of equally near ones, the first to be added.
    keys : ndarray
        Numbers that order the distances to the owners as a search does.
    along_line : bool
        Whether, at the last check, a few new sites took over much of the rows. That goes on
        happening where the rows lie along a line, such as a timestamp's, and the sites advance
        along it. Adding them all would then take quadratic time.
    """

    def __init__(
        self, points: Points, rows: slice, extremes: tuple[float, float], workers: int
    ) -> None:
        self._points, self._workers = points, workers
        smallest, largest = extremes
        self._wide = smallest < _SMALLEST or largest > _LARGEST
        self._scale = 1.0 if self._wide else 2.0 ** (40 - math.frexp(largest)[1])
        # A search refuses a distance that overflows, whereas to a claim it is merely far.
        self._may_search = 4 * largest * math.sqrt(points.shape[1]) < math.inf
        n_rows = rows.stop - rows.start
        self._cover(rows, np.zeros(n_rows, np.intp), np.full(n_rows, np.inf))

    def _cover(self, rows: slice, owners: Indices, keys: Floats) -> None:
        self.rows, self.owners, self.keys, self.along_line = rows, owners, keys, False
        self._work_a_site = self._unchecked_work = 0.0
        self._tree = Tree(self._points[rows], self._workers).core
        self._core = _core.CellsCore(
            self._tree, self._points, self._wide, self._scale, owners, keys
        )

    @classmethod
    def covering(cls, points: Points, n_parts: int, workers: int) -> list["Cells"]:
        """Cells without sites, over each of ``n_parts`` consecutive ranges of finite ``points``."""
        extremes = _extreme_magnitudes(points)
        parts = threads.even_ranges(len(points), len(points), n_parts)
        return [cls(points, slice(part.start, part.stop), extremes, workers) for part in parts]

    def part(self, start: int, stop: int) -> "Cells":
        """Cells over these positions, which share their owners and keys with the whole."""
        part, first = copy.copy(self), self.rows.start
        rows = slice(first + start, first + stop)
        part._cover(rows, self.owners[start:stop], self.keys[start:stop])
        return part

    def frontier(self, labels: NDArray[np.integer], newest: Indices) -> Frontier | None:
        """A ``Frontier`` without sites, if it would be faster than these cells of all the rows."""
        if self._wide or not (self.along_line and self._took_over(newest)):
            return None
        return Frontier(self._tree, self._points, labels)

    def add(self, sites: Indices, along_line: bool = False) -> None:
        """Make sites of these rows of ``points``, in this order.

        ``along_line`` says to expect that each will take over most of the rows.
        """
        n_rows, n_columns = len(self.keys), self._points.shape[1]
        work_a_site = n_rows * _TAKEOVER_WORK if along_line else self._work_a_site
        search_work = n_rows * (_SEARCH_WORK + _SEARCH_WORK_A_COLUMN * n_columns)
        if self._may_search and search_work < len(sites) * work_a_site:
            self._add_by_searching(sites)
        elif len(sites):
            work = self._core.claim(sites, threads.poll)
            self._work_a_site = work / len(sites)
            self._unchecked_work += work
            if self._unchecked_work > _PASSES_BETWEEN_CHECKS * n_rows * n_columns:
                self.along_line, self._unchecked_work = self._took_over(sites), 0

    def _took_over(self, sites: Indices) -> bool:
        least = max(_LINE_SHARE * len(self.owners), _LINE_ROWS_A_SITE * len(sites))
        return least <= len(self.owners) and bool(least <= np.isin(self.owners, sites).sum())

    def _add_by_searching(self, sites: Indices) -> None:
        """Where the tree cannot prune, the scan's filters beat measuring every pair."""
        engine = choose_engine(self._points[sites], EUCLIDEAN, "auto", self._workers)
        queries = self._points[self.rows]
        request = Request(NEAREST, queries, distances=False, sort_keys=True, workers=self._workers)
        nearest, _, keys, *_ = engine.search(request)
        nearer = np.flatnonzero(keys[:, 0] < self.keys)
        self.owners[nearer], self.keys[nearer] = sites[nearest[nearer, 0]], keys[nearer, 0]


def _extreme_magnitudes(points: Points) -> tuple[float, float]:
    """The smallest magnitude, with 0 counted as 1, and the largest."""
    magnitudes = np.abs(points)
    largest = float(magnitudes.max())
    magnitudes += magnitudes == 0
    return float(magnitudes.min()), largest
