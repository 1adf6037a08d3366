"""Neighbourhoods of a fixed radius."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fastkd._index.engines.engine import Hits
from fastkd._input.arrays import Floats, Indices, as_points
from fastkd.learn.chunks import WORKING_BYTES
from fastkd.learn.neighbors import NeighborsBase, Vote, graph_has_distances, own_rows
from fastkd.learn.validation import Array, Table, require_real, take_rows
from fastkd.learn.voting import Weighting, distance_weights, needs_distances

# A hit has a row number, a distance, a label or response, two weights and a divisor.
_MAX_HITS = WORKING_BYTES // 48
# A query has a count, an offset, a winner and a place in the order of visits.
_BYTES_A_QUERY = 64


class RadiusBase(NeighborsBase):
    """An estimator that consults the rows within a radius of each query."""

    radius: float

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.radius is not None:
            require_real(self.radius, "radius")

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows whose distance from each query is at most ``radius``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            By default the training rows, each of which is then not its own neighbour.
        radius : float or array-like of shape (n_queries,), optional
            By default the estimator's own.
        return_distance : bool, default True
        sort_results : bool, default False
            List the nearest rows first, not the lowest row numbers.

        Returns
        -------
        distances : object array of shape (n_queries,), holding an array for each query
            Only if ``return_distance``.
        indices : likewise
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        hits = self._hits(X, radius, return_distance, sort_results)
        indices = _ragged(hits.indices, hits.indptr)
        return (_ragged(hits.distances, hits.indptr), indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """``radius_neighbors`` as a SciPy CSR matrix of shape (n_queries, n_samples_fit_).

        Its entries are ones, or distances if ``mode`` is ``"distance"``.
        """
        distances = graph_has_distances(mode)
        hits = self._hits(X, radius, distances, sort_results and distances)
        return self._graph(hits.indptr, hits.indices, hits.distances if distances else None)

    def _hits(self, X: Any, radius: Any, distances: bool, nearest_first: bool) -> Hits:
        queries = self._queries(X)
        n_rows = queries.shape[0]
        radii = _as_radii(self.radius if radius is None else radius, n_rows)

        def search(chunk: Table, first_row: int, workers: int) -> Hits:
            return self._index.within(
                chunk,
                radii if isinstance(radii, float) else radii[first_row:][: chunk.shape[0]],
                workers=workers,
                own_rows=own_rows(chunk, first_row, X is None),
                by_row=not nearest_first,
                distances=distances,
                first_row=first_row,
            )

        parts = self._in_chunks(search, queries, n_rows, "Searching")
        if len(parts) == 1:
            return parts[0]
        indptrs, indices, found = zip(*parts, strict=True)
        indptr = np.concatenate([[0], *map(np.diff, indptrs)]).cumsum()
        return Hits(indptr, np.concatenate(indices), np.concatenate(found))

    def _consult(
        self,
        queries: Table,
        leave_out: bool,
        weighting: Weighting,
        vote: Vote,
        outputs: Sequence[Array],
    ) -> None:
        radius = require_real(self.radius, "radius")
        weighted = needs_distances(weighting)

        def consult_piece(piece: Table, first_row: int, workers: int) -> None:
            indptr, neighbors, distances = self._index.within(
                piece,
                radius,
                workers=workers,
                own_rows=own_rows(piece, first_row, leave_out),
                by_row=not weighted,
                distances=weighted,
                first_row=first_row,
            )
            rows = range(first_row, first_row + len(indptr) - 1)
            weights = distance_weights(distances, weighting, indptr)
            if callable(weighting) and weights is not None and not weights.all():
                # A query whose neighbours all weigh nothing is as lonely as one without any.
                (voting,) = weights.nonzero()
                indptr = voting.searchsorted(indptr)
                neighbors, weights = neighbors[voting], weights[voting]
            vote(neighbors, weights, rows, indptr, [out[rows.start : rows.stop] for out in outputs])
            (lonely,) = (indptr[1:] == indptr[:-1]).nonzero()
            if len(lonely):
                self._abstain(first_row + lonely, outputs)

        def consult(chunk: Table, first_row: int, workers: int) -> None:
            for rows in self._bounded_pieces(chunk, first_row, radius, workers):
                consult_piece(take_rows(chunk, rows), first_row + rows.start, workers)

        self._predict_in_chunks(consult, queries, _BYTES_A_QUERY + outputs[0].itemsize)

    def _abstain(self, rows: Indices, outputs: Sequence[Array]) -> None:
        """Fill in the ``rows`` of ``outputs`` whose queries have no neighbour, or raise."""
        raise NotImplementedError

    def _bounded_pieces(
        self, chunk: Table, first_row: int, radius: float, workers: int
    ) -> list[slice]:
        """``chunk``'s rows, cut so that the neighbours of one piece fit in the working set."""
        n_rows, most_hits = chunk.shape[0], _MAX_HITS // self._values_a_vote() or 1
        if n_rows == 1 or n_rows * self._n_candidates <= most_hits:
            return [slice(0, n_rows)]
        counts = self._index.count(chunk, radius, workers=workers, first_row=first_row)
        cuts = 1 + np.flatnonzero(np.diff(np.cumsum(counts, dtype=np.int64) // most_hits))
        return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), n_rows])]


def _as_radii(radius: Any, n_queries: int) -> float | Floats:
    if radius is None or type(radius) is float:
        return require_real(radius, "radius")
    radii = as_points(radius, "radius").astype(np.float64)
    if radii.shape not in ((), (n_queries,)):
        raise ValueError(f"radius must be one number or one a query, got shape {radii.shape}")
    smallest = require_real(float(radii.min()), "radius")
    return radii if radii.ndim else smallest


def _ragged(values: Array, indptr: Indices) -> Array:
    ends = indptr.tolist()
    return np.fromiter(map(values.__getitem__, map(slice, ends, ends[1:])), object, len(ends) - 1)
