"""Neighbourhoods of a fixed size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastkd.learn.chunks import chunk_rows, run_chunks, split
from fastkd.learn.neighbors import NeighborsBase, Vote, graph_has_distances, own_rows
from fastkd.learn.validation import Array, Table, require_integer, sliceable, take_rows
from fastkd.learn.voting import Weighting, distance_weights, needs_distances
from fastkd.search.arrays import Floats, Indices
from fastkd.search.threads import worker_count

# A neighbour's row number and label; and those with its distance, weight and divisor.
BYTES_A_PLAIN_VOTE = 12
BYTES_A_WEIGHTED_VOTE = 48


class KNeighborsBase(NeighborsBase):
    """An estimator that consults each query's k nearest rows."""

    n_neighbors: int

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if getattr(self, "n_neighbors", None) is not None:
            require_integer(self.n_neighbors, "n_neighbors")

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each query's nearest training rows, ordered by distance and then by row number.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            By default the training rows, each of which is then not its own neighbour.
        n_neighbors : int, optional
            By default the estimator's own.
        return_distance : bool, default True

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only if ``return_distance``.
        indices : ndarray of shape (n_queries, n_neighbors)
        """
        queries = self._queries(X)
        n_rows = queries.shape[0]
        k = self._checked_k(n_neighbors, n_rows, X is None)
        workers = worker_count(self.n_jobs)

        def search(rows: slice, workers: int) -> tuple[Floats, Indices]:
            return self._search(queries, rows, k, workers, X is None, return_distance)

        if self.verbose:
            queries = sliceable(queries)
            parts = run_chunks(search, split(n_rows, n_rows, workers, True), workers, True)
            distances, indices = map(np.concatenate, zip(*parts, strict=True))
        else:
            distances, indices = search(slice(0, n_rows), workers)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """``kneighbors`` as a SciPy CSR matrix of shape (n_queries, n_samples_fit_).

        Its entries are ones, or distances if ``mode`` is ``"distance"``, nearest first in a row.
        """
        if graph_has_distances(mode):
            distances, indices = self.kneighbors(X, n_neighbors)
        else:
            distances, indices = None, self.kneighbors(X, n_neighbors, return_distance=False)
        return self._graph(np.arange(len(indices) + 1) * indices.shape[1], indices, distances)

    def _own_k(self) -> int:
        return self.n_neighbors

    def _checked_k(self, k: int | None, n_queries: int, leave_out: bool) -> int:
        k = require_integer(self._own_k() if k is None else k, "n_neighbors")
        if k + leave_out > self._n_candidates:
            hidden = self.n_samples_fit_ - self._n_candidates
            raise ValueError(
                f"Expected n_neighbors {'<' if leave_out else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {self._n_candidates}, n_samples = {n_queries}"
                + (f" (not counting {hidden} training rows of weight zero)" if hidden else "")
            )
        return k

    def _search(
        self, queries: Table, rows: slice, k: int, workers: int, leave_out: bool, distances: bool
    ) -> tuple[Floats, Indices]:
        return self._index.nearest(
            take_rows(queries, rows),
            k,
            workers=workers,
            own_rows=own_rows(rows, leave_out),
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
        n_rows = queries.shape[0]
        k = self._checked_k(None, n_rows, leave_out)
        weighted = needs_distances(weighting)
        if n_rows == 1 and not leave_out:
            # Planning chunks would take as long as answering one row does.
            distances, neighbors = self._index.nearest(queries, k, distances=weighted)
            vote(neighbors, distance_weights(distances, weighting), range(1), outputs)
            return

        def consult(rows: slice, workers: int) -> None:
            distances, neighbors = self._search(queries, rows, k, workers, leave_out, weighted)
            weights = distance_weights(distances, weighting)
            vote(neighbors, weights, range(n_rows)[rows], [out[rows] for out in outputs])

        workers = worker_count(self.n_jobs)
        plain = not weighted and self._rows_vote_alike()
        size = chunk_rows(queries, k * (BYTES_A_PLAIN_VOTE if plain else BYTES_A_WEIGHTED_VOTE))
        chunks = split(n_rows, size, workers, self.verbose)
        if len(chunks) > 1:
            queries = sliceable(queries)
        run_chunks(consult, chunks, workers, self.verbose, "Predicting")
