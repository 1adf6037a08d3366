"""Search among unit vectors, where some rows or queries may be zero.

A zero vector has no direction. It counts as being at right angles to everything, itself included.
No point of the space is that, so it is kept from the engine, and its answers are merged in.
"""

import functools

import numpy as np

from fastkd._core import merge_into
from fastkd._index.engines.tree import Tree
from fastkd._index.request import COUNT, LIST, NEAREST, Answer, Request, Searcher
from fastkd._index.searchers.subset import Subset
from fastkd._input.arrays import Bools, Points

_RIGHT_ANGLE = 2.0  # as a squared chord
_NO_RADIUS = -1.0


class ZeroVectors:
    """Adds the ``zero_rows``, and zero queries, to a ``searcher`` that holds the ``unit_rows``."""

    def __init__(self, searcher: Searcher, unit_rows: Bools, zero_rows: Bools) -> None:
        self.n_rows = searcher.n_rows
        self._searcher = searcher
        self._zero_rows = _at_origin(zero_rows) if zero_rows.any() else None
        # Only a zero query needs this, and few indexes ever meet one.
        self._unit_rows = functools.cache(functools.partial(_at_origin, unit_rows))

    def search(self, request: Request) -> Answer:
        """See ``Searcher``. The kernel must be the squared Euclidean one."""
        zero = find_zero_vectors(request.queries)
        if zero is None and self._zero_rows is None:
            return self._searcher.search(request)

        request = request.replace(distances=request.distances or not request.by_row)
        radius = request.radius
        reaches = np.asarray(radius) >= _RIGHT_ANGLE
        if reaches.any():
            request = request.replace(counts=None)  # they would be those of all parts together
        directed = radius if zero is None else np.where(zero, _NO_RADIUS, radius)
        answer = self._searcher.search(request.replace(radius=directed))
        if request.goal == NEAREST:
            reaches = reaches & (answer.distances[:, -1] >= _RIGHT_ANGLE)

        if zero is not None and (reaches & zero).any():
            _add(self._unit_rows(), reaches & zero, request, answer)
        if self._zero_rows is not None and reaches.any():
            _add(self._zero_rows, reaches, request, answer)
        return answer


def find_zero_vectors(points: Points) -> Bools | None:
    """Which rows are zero, or None if none is."""
    if np.count_nonzero(points[:, 0]) == len(points):
        return None
    zero = ~np.asarray(points.any(axis=1))
    return zero if zero.any() else None


def _at_origin(rows: Bools) -> Searcher:
    """A tree with these rows at (0, 0), whose squared distance from (1, 1) is a right angle's.

    Unlike a formula, a tree already knows how to filter, order, pad and count.
    """
    return Subset(Tree(np.zeros((np.count_nonzero(rows), 2), np.float32)), rows)


def _add(searcher: Searcher, asking: Bools, request: Request, answer: Answer) -> None:
    """Merge into ``answer`` the rows of an ``_at_origin`` searcher, for the queries ``asking``."""
    n_queries = request.queries.shape[0]
    radius = np.where(np.broadcast_to(asking, n_queries), _RIGHT_ANGLE, _NO_RADIUS)
    more = searcher.search(request.replace(queries=np.ones((n_queries, 2)), radius=radius))
    if request.goal == COUNT:
        answer.counts[:] += more.counts
    else:
        merge_into(answer, more, request.goal == LIST and request.by_row)
