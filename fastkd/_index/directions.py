"""Search among unit vectors, where some rows or queries may be zero.

A zero vector has no direction. It counts as being at right angles to everything, itself included,
and no point of the space is that, so it is kept from the engine and its answers are merged in.
"""

import numpy as np

from fastkd._index.engines.engine import Engine, Exclusion, Hits, Kernel
from fastkd._index.subset import VisibleRows
from fastkd._input.arrays import Bools, Floats, Indices, Points

_RIGHT_ANGLE = 2.0  # as a squared chord


class Directions:
    """An ``Engine``'s questions for the squared chord, given the engine's points."""

    def __init__(self, engine: Engine | VisibleRows, points: Points, hidden: Bools | None) -> None:
        self._engine, self._hidden = engine, hidden
        self._zero_rows: Indices = np.empty(0, np.intp)
        self._hidden_from_engine = hidden
        if (zero := _zero_vectors(points)) is not None:
            self._zero_rows = np.flatnonzero(zero if hidden is None else zero & ~hidden)
            self._hidden_from_engine = zero if hidden is None else zero | hidden

    def nearest(
        self,
        queries: Points,
        k: int,
        kernel: Kernel,
        workers: int,
        exclusion: Exclusion,
        *,
        distances: bool = True,
        sort_keys: Floats | None = None,
    ) -> tuple[Floats, Indices]:
        """As ``Engine.nearest``, but the distances are always given, and are the sort keys."""
        zero, own_rows = _zero_vectors(queries), exclusion.own_rows
        if zero is None:
            found, indices = self._nearest_to_units(queries, k, kernel, workers, own_rows)
        else:
            found, indices = np.empty((len(zero), k)), np.empty((len(zero), k), np.intp)
            found[~zero], indices[~zero] = self._nearest_to_units(
                queries[~zero], k, kernel, workers, _take(own_rows, ~zero)
            )
            found[zero], indices[zero] = self._first(self._visible(), k, _take(own_rows, zero))
        if sort_keys is not None:
            sort_keys[...] = found
        return found, indices

    def within(
        self,
        queries: Points,
        radius: float | Floats,
        kernel: Kernel,
        workers: int,
        exclusion: Exclusion,
        *,
        by_row: bool = False,
        distances: bool = True,
    ) -> Hits:
        """As ``Engine.within``, but the distances may be given unasked."""
        zero, own_rows = _zero_vectors(queries), exclusion.own_rows
        if zero is None and not len(self._zero_rows):
            return self._engine.within(
                queries, radius, kernel, workers, exclusion, by_row=by_row, distances=distances
            )
        radii = np.broadcast_to(radius, len(queries))
        asked = np.arange(len(queries)) if zero is None else np.flatnonzero(~zero)
        hits = self._engine.within(
            queries if zero is None else queries[asked],
            radii[asked],
            kernel,
            workers,
            Exclusion(self._hidden_from_engine, _take(own_rows, asked)),
            by_row=by_row,
        )
        counts = np.zeros(len(queries), np.intp)
        counts[asked] = np.diff(hits.indptr)
        groups = self._at_right_angles(zero, radii)
        if not groups:
            return hits._replace(indptr=np.append(0, np.cumsum(counts)))

        owners = np.concatenate(
            [np.repeat(np.arange(len(queries)), counts)]
            + [np.repeat(askers, len(rows)) for askers, rows in groups]
        )
        indices = np.concatenate([hits.indices] + [np.tile(rows, len(a)) for a, rows in groups])
        found = np.append(hits.distances, np.full(len(indices) - len(hits.indices), _RIGHT_ANGLE))
        order = np.lexsort((indices, owners) if by_row else (indices, found, owners))
        if own_rows is not None:
            order = order[indices[order] != own_rows[owners[order]]]
        indptr = np.searchsorted(owners[order], np.arange(len(queries) + 1))
        return Hits(indptr, indices[order], found[order])

    def count(
        self, queries: Points, radii: Floats, kernel: Kernel, workers: int, exclusion: Exclusion
    ) -> Indices:
        """As ``Engine.count``."""
        zero, own_rows = _zero_vectors(queries), exclusion.own_rows
        if zero is None and not len(self._zero_rows):
            return self._engine.count(queries, radii, kernel, workers, exclusion)
        radii = np.broadcast_to(radii, len(queries))
        asked = np.arange(len(queries)) if zero is None else np.flatnonzero(~zero)
        totals = np.zeros(len(queries), np.intp)
        exclusion = Exclusion(self._hidden_from_engine, _take(own_rows, asked))
        totals[asked] = self._engine.count(queries[asked], radii[asked], kernel, workers, exclusion)
        for askers, rows in self._at_right_angles(zero, radii):
            totals[askers] += len(rows)
            if own_rows is not None:
                totals[askers] -= np.isin(own_rows[askers], rows)
        return totals

    def _at_right_angles(self, zero: Bools | None, radii: Floats) -> list[tuple[Indices, Indices]]:
        """Groups of queries, each with the rows in their radii that the engine does not find."""
        reaching = radii >= _RIGHT_ANGLE
        groups = [(np.flatnonzero(reaching if zero is None else reaching & ~zero), self._zero_rows)]
        if zero is not None:
            groups.append((np.flatnonzero(reaching & zero), self._visible()))
        return [(askers, rows) for askers, rows in groups if len(askers) and len(rows)]

    def _nearest_to_units(
        self, queries: Points, k: int, kernel: Kernel, workers: int, own_rows: Indices | None
    ) -> tuple[Floats, Indices]:
        exclusion = Exclusion(self._hidden_from_engine, own_rows)
        found, indices = self._engine.nearest(queries, k, kernel, workers, exclusion)
        if len(self._zero_rows):
            far = np.flatnonzero(found[:, -1] >= _RIGHT_ANGLE)
            more, rows = self._first(self._zero_rows, k, _take(own_rows, far))
            shape = (len(far), k)
            both = np.hstack([found[far], np.broadcast_to(more, shape)])
            rows = np.hstack([indices[far], np.broadcast_to(rows, shape)])
            order = np.lexsort((rows, both))[:, :k]
            found[far] = np.take_along_axis(both, order, axis=1)
            indices[far] = np.take_along_axis(rows, order, axis=1)
        return found, indices

    def _first(self, rows: Indices, k: int, own_rows: Indices | None) -> tuple[Floats, Indices]:
        """The padded answer from ``rows``, all at a right angle: for each query, or for all."""
        missing = self._engine.n_rows
        first = np.append(rows[: k + 1], np.full(max(0, k + 1 - len(rows)), missing))
        chosen = first[None, :k]
        if own_rows is not None:
            passed_own = np.logical_or.accumulate(chosen == own_rows[:, None], axis=1)
            chosen = np.where(passed_own, first[1:], chosen)
        return np.where(chosen == missing, np.inf, _RIGHT_ANGLE), chosen

    def _visible(self) -> Indices:
        if self._hidden is None:
            return np.arange(self._engine.n_rows)
        return np.flatnonzero(~self._hidden)


def _zero_vectors(points: Points) -> Bools | None:
    """Which rows are zero, or ``None`` if none is."""
    if np.count_nonzero(points[:, 0]) == len(points):
        return None
    zero = ~np.asarray(points.any(axis=1))
    return zero if zero.any() else None


def _take(own_rows: Indices | None, which: Bools | Indices) -> Indices | None:
    return None if own_rows is None else own_rows[which]
