"""An engine that leaves out the rows that are never a neighbour.

Merely excluding them would make each search among them visit them all.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastkd._index.engines.engine import Engine, Exclusion, Hits, Kernel
from fastkd._input.arrays import Bools, Floats, Indices, Points


class VisibleRows:
    """An ``Engine``'s questions, answered by one that ``build`` makes of the visible ``points``.

    Every question's exclusion must hide at least the ``hidden`` rows. The others keep their
    numbers, and as they also keep their order, ties fall as they would have.
    """

    def __init__(self, points: Points, hidden: Bools, build: Callable[[Points], Engine]) -> None:
        self.n_rows = len(points)
        self.engine = build(points[~hidden])
        self._hidden, self._hidden_points = hidden, points[hidden]
        # The last entry renumbers the padding.
        self._rows = np.append(np.flatnonzero(~hidden), self.n_rows)

    def points(self) -> Points:
        points: Points = np.empty_like(
            self._hidden_points, shape=(self.n_rows, self.engine.n_columns)
        )
        points[self._hidden], points[~self._hidden] = self._hidden_points, self.engine.points()
        return points

    def nearest(
        self,
        queries: Points,
        k: int,
        kernel: Kernel,
        workers: int,
        exclusion: Exclusion,
        **options: Any,
    ) -> tuple[Floats, Indices]:
        inner = self._inner(exclusion)
        found, indices = self.engine.nearest(queries, k, kernel, workers, inner, **options)
        return found, self._renumber(indices)

    def within(
        self,
        queries: Points,
        radius: float | Floats,
        kernel: Kernel,
        workers: int,
        exclusion: Exclusion,
        **options: Any,
    ) -> Hits:
        inner = self._inner(exclusion)
        hits = self.engine.within(queries, radius, kernel, workers, inner, **options)
        self._renumber(hits.indices)
        return hits

    def count(
        self,
        queries: Points,
        radius: float | Floats,
        kernel: Kernel,
        workers: int,
        exclusion: Exclusion,
    ) -> Indices:
        return self.engine.count(queries, radius, kernel, workers, self._inner(exclusion))

    def _inner(self, exclusion: Exclusion) -> Exclusion:
        hidden, own_rows = exclusion
        if own_rows is not None:
            places = self._rows[:-1].searchsorted(own_rows)
            own_rows = np.where(self._rows[places] == own_rows, places, self.engine.n_rows)
        if hidden is None or hidden is self._hidden:
            return Exclusion(None, own_rows)
        return Exclusion(hidden[self._rows[:-1]], own_rows)

    def _renumber(self, indices: Indices) -> Indices:
        # In place, which NumPy allows without a buffer only in a mode that cannot fail.
        return self._rows.take(indices, out=indices, mode="clip")
