"""Neighbourhoods of a fixed radius."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fastkd.learn.chunks import WORKING_BYTES, chunk_rows, run_chunks, split
from fastkd.learn.nearest import BYTES_A_WEIGHTED_VOTE
from fastkd.learn.neighbors import NeighborsBase, Vote, graph_has_distances, own_rows
from fastkd.learn.validation import Array, Table, require_real, sliceable, take_rows
from fastkd.learn.voting import Weighting, distance_weights, needs_distances
from fastkd.search.arrays import Floats, Indices, as_points
from fastkd.search.engine import Hits
from fastkd.search.threads import worker_count

_MAX_HITS = WORKING_BYTES // BYTES_A_WEIGHTED_VOTE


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
        workers = worker_count(self.n_jobs)

        def search(rows: slice, workers: int) -> Hits:
            reach = radii if isinstance(radii, float) else radii[rows]
            return self._within(queries, rows, reach, workers, X is None, distances, nearest_first)

        if not self.verbose:
            return search(slice(0, n_rows), workers)
        queries = sliceable(queries)
        parts = run_chunks(search, split(n_rows, n_rows, workers, True), workers, True)
        indptrs, indices, found = zip(*parts, strict=True)
        indptr = np.concatenate([[0], *map(np.diff, indptrs)]).cumsum()
        return Hits(indptr, np.concatenate(indices), np.concatenate(found))

    def _within(
        self,
        queries: Table,
        rows: slice,
        radius: float | Floats,
        workers: int,
        leave_out: bool,
        distances: bool,
        nearest_first: bool,
    ) -> Hits:
        return self._index.within(
            take_rows(queries, rows),
            radius,
            workers=workers,
            own_rows=own_rows(rows, leave_out),
            by_row=not nearest_first,
            distances=distances,
            first_row=rows.start,
        )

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

        def consult(chunk: slice, workers: int) -> None:
            for rows in self._bounded_pieces(queries, chunk, radius, workers):
                hits = self._within(queries, rows, radius, workers, leave_out, weighted, weighted)
                for members, positions in _by_count(hits.indptr):
                    members += rows.start
                    if positions.size == 0:
                        self._abstain(members, outputs)
                        continue
                    weights = None
                    if weighted:
                        weights = distance_weights(hits.distances.take(positions), weighting)
                    blocks = [np.zeros((len(members), *o.shape[1:]), o.dtype) for o in outputs]
                    vote(hits.indices.take(positions), weights, members, blocks)
                    for out, block in zip(outputs, blocks, strict=True):
                        out[members] = block

        workers = worker_count(self.n_jobs)
        size = chunk_rows(queries, sum(out[:1].nbytes for out in outputs))
        chunks = split(queries.shape[0], size, workers, self.verbose)
        if len(chunks) > 1:
            queries = sliceable(queries)
        run_chunks(consult, chunks, workers, self.verbose, "Predicting")

    def _abstain(self, rows: Indices, outputs: Sequence[Array]) -> None:
        """Fill in the ``rows`` of ``outputs`` whose queries have no neighbour, or raise."""
        raise NotImplementedError

    def _bounded_pieces(
        self, queries: Table, chunk: slice, radius: float, workers: int
    ) -> list[slice]:
        """``chunk`` cut so that the neighbours of one piece fit in the working set."""
        if (chunk.stop - chunk.start) * self._n_candidates <= _MAX_HITS:
            return [chunk]
        counts = self._index.count(
            take_rows(queries, chunk), radius, workers=workers, first_row=chunk.start
        )
        piece_of_row = np.cumsum(counts, dtype=np.int64) // _MAX_HITS
        cuts = chunk.start + 1 + np.flatnonzero(np.diff(piece_of_row))
        return [slice(*ends) for ends in pairwise([chunk.start, *cuts.tolist(), chunk.stop])]


def _as_radii(radius: Any, n_queries: int) -> float | Floats:
    radii = as_points(radius, "radius").astype(np.float64)
    if radii.shape not in ((), (n_queries,)):
        raise ValueError(f"radius must be one number or one a query, got shape {radii.shape}")
    smallest = require_real(float(radii.min()), "radius")
    return radii if radii.ndim else smallest


def _ragged(values: Array, indptr: Indices) -> Array:
    ends = indptr.tolist()
    return np.fromiter(map(values.__getitem__, map(slice, ends, ends[1:])), object, len(ends) - 1)


def _by_count(indptr: Indices) -> Iterator[tuple[Indices, Indices]]:
    """The queries that have equally many hits, and where those are, a row for each query.

    Such a group is rectangular, so it votes just as the k nearest do.
    """
    counts = np.diff(indptr)
    order = np.argsort(counts.astype(np.min_scalar_type(counts.max())), kind="stable")
    for members in np.split(order, 1 + np.flatnonzero(np.diff(counts[order]))):
        yield members, indptr[members, None] + np.arange(counts[members[0]])
