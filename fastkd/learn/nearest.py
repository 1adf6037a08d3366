"""Neighbourhoods of a fixed size."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastkd._index.threads import worker_count
from fastkd._input.arrays import Floats, Indices
from fastkd.learn.chunks import vote_blocks
from fastkd.learn.neighbors import NeighborsBase, Vote, graph_has_distances, own_rows
from fastkd.learn.validation import Array, Table, require_integer
from fastkd.learn.voting import Weighting, distance_weights, needs_distances

_FEW_NEIGHBORS = 2048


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
        if X is None or n_rows * k > _FEW_NEIGHBORS or self.verbose:
            search = partial(self._search, k, X is None, return_distance)
            parts = self._in_chunks(search, queries, n_rows, "Searching")
            found = parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts)))
        else:
            found = self._search_few(queries, k, return_distance)
        return found if return_distance else found[1]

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
        self, k: int, leave_out: bool, distances: bool, chunk: Table, first_row: int, workers: int
    ) -> tuple[Floats, Indices]:
        return self._index.nearest(
            chunk,
            k,
            workers=workers,
            own_rows=own_rows(chunk, first_row, leave_out),
            distances=distances,
            first_row=first_row,
        )

    def _search_few(self, queries: Table, k: int, distances: bool) -> tuple[Floats, Indices]:
        """Planning chunks would take as long as answering these does."""
        if self.n_jobs in (None, 1) and (found := self._index.quick_nearest(queries, k)):
            return found
        workers = worker_count(self.n_jobs)
        return self._index.nearest(queries, k, workers=workers, distances=distances)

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
        if not (leave_out or n_rows * k * self._values_a_vote() > _FEW_NEIGHBORS or self.verbose):
            distances, neighbors = self._search_few(queries, k, weighted)
            weights = distance_weights(distances, weighting) if weighted else None
            vote(neighbors, weights, range(n_rows), None, outputs)
            return

        def consult(chunk: Table, first_row: int, workers: int) -> None:
            distances, neighbors = self._search(k, leave_out, weighted, chunk, first_row, workers)
            for block in vote_blocks(len(neighbors), k * self._values_a_vote()):
                weights = distance_weights(distances[block], weighting)
                rows = range(first_row + block.start, first_row + block.stop)
                verdicts = [out[rows.start : rows.stop] for out in outputs]
                vote(neighbors[block], weights, rows, None, verdicts)

        self._predict_in_chunks(consult, queries, search_bytes(k, weighted))


def search_bytes(k: int, distances: bool) -> int:
    """What a search holds for each query: its neighbours, and its place in the order of visits."""
    return k * (16 if distances else 8) + 16
