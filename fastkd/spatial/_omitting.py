"""``nan_policy="omit"``: the tree holds only the complete rows, which keep their numbers."""

from typing import NamedTuple

import numpy as np

from fastkd._index.request import Answer, Request, Searcher
from fastkd._input.arrays import Bools, Indices, Points, require_finite

_NO_RADIUS = -1.0


class Omitted(NamedTuple):
    """The rows that have a NaN."""

    #: True for each of the other rows.
    kept: Bools
    points: Points

    def among(self, kept_points: Points) -> Points:
        """All the points in order, given the others."""
        points: Points = np.empty_like(kept_points, shape=(len(self.kept), kept_points.shape[1]))
        points[self.kept], points[~self.kept] = kept_points, self.points
        return points


class SkipsNaN:
    """A searcher in which a query that has a NaN finds nothing."""

    def __init__(self, searcher: Searcher) -> None:
        self.n_rows, self._searcher = searcher.n_rows, searcher

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        if (missing := find_incomplete(request.queries, "x")) is not None:
            request = request.replace(
                queries=np.where(missing[:, None], 0, request.queries),
                radius=np.where(missing, _NO_RADIUS, request.radius),
            )
        return self._searcher.search(request)


def find_incomplete(points: Points, name: str) -> Bools | None:
    """Which rows have a NaN, or None if none has. Infinity in one of the others is an error."""
    if not np.isnan(points.min(initial=0)):
        return None
    missing = np.asarray(np.isnan(points).any(axis=1))
    require_finite(np.where(missing[:, None], 0, points), name)
    return missing


def renumber_lists(
    lists: list[list[int]], left: Indices, right: Indices, n_rows: int
) -> list[list[int]]:
    """A list for each of ``n_rows``, given those of the ``left`` rows, among the ``right`` ones."""
    everyone: list[list[int]] = [[] for _ in range(n_rows)]
    number_of = right.tolist().__getitem__
    for row, partners in zip(left.tolist(), lists):
        everyone[row] = list(map(number_of, partners))
    return everyone
