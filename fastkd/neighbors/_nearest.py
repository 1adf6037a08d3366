"""Neighbourhoods of a fixed size."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._core import quick_nearest
from fastkd._docstrings import documented
from fastkd._index.filters import Filters, as_keywords, filters_of
from fastkd._index.request import NEAREST, Request, offsets
from fastkd._index.threads import poll
from fastkd._input.arrays import Floats, Indices
from fastkd._input.parameters import require_integer
from fastkd._input.table import Table
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._indexing import (
    NeighborsBase,
    as_graph,
    graph_has_distances,
    is_overridden,
    search_few,
)
from fastkd.neighbors._large_batches import LargeBatch, is_large_batch
from fastkd.neighbors._voting import (
    Vote,
    is_padded,
    predict_in_chunks,
    predict_nearest,
    write_nearest,
)
from fastkd.neighbors._weights import Weighting, needs_distances, require_weighting_suits


@documented
class KNeighborsBase(NeighborsBase):
    """An estimator that finds each query's k nearest rows."""

    n_neighbors: int

    def kneighbors(
        self,
        X: Any = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> Any:
        """Find each query's nearest training rows, ordered by distance and then by row number.

        Parameters
        ----------
        $X_query
        n_neighbors : int, optional
            How many to find. By default the estimator's own number.
        return_distance : bool, default=True
            Whether to return the distances too.
        $filters

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only if ``return_distance``. Where filters leave too few rows, the rest are infinite.
        indices : ndarray of shape (n_queries, n_neighbors)
            The numbers of the rows. A missing neighbour's is ``n_samples_fit_``.

        Examples
        --------
        >>> from fastkd import NearestNeighbors
        >>> NearestNeighbors().fit([[0], [1], [5]]).kneighbors([[4]], 2)
        (array([[1., 3.]]), array([[2, 1]]))
        """
        state = self._fitted()
        k = self._default_k(state) if n_neighbors is None else n_neighbors
        is_plain = mask is None and in_group is None and not_in_group is None
        filters = None if is_plain else Filters(mask, in_group, not_in_group)
        found = self._shortcut(state, X, k, return_distance, 1, filters)
        found = found or self._nearest(state, X, k, return_distance, filters)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self,
        X: Any = None,
        n_neighbors: int | None = None,
        mode: str = "connectivity",
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> Any:
        """Give each query's nearest training rows as a sparse matrix, which needs SciPy.

        Parameters
        ----------
        $X_query
        n_neighbors : int, optional
            How many to find. By default the estimator's own number.
        $graph_mode $filters

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit_)
            A row's entries are stored nearest first. A missing neighbour has none.

        Examples
        --------
        >>> from fastkd import NearestNeighbors
        >>> NearestNeighbors().fit([[0], [1], [5]]).kneighbors_graph([[4]], 2).toarray()
        array([[0., 1., 1.]])
        """
        state, wants_distances = self._fitted(), graph_has_distances(mode)
        n_rows, filters = state.index.n_rows, filters_of(mask, in_group, not_in_group)
        k = self._default_k(state) if n_neighbors is None else n_neighbors
        if is_overridden(self.kneighbors, KNeighborsBase.kneighbors):
            distances, indices = self._ask_override(wants_distances, filters, X, k)
        else:
            distances, indices = self._nearest(state, X, k, wants_distances, filters)
        indptr = np.arange(len(indices) + 1) * indices.shape[1]
        if is_padded(indices, n_rows):
            present = indices != n_rows
            indptr, indices = offsets(present.sum(axis=1)), indices[present]
            distances = None if distances is None else distances[present]
        return as_graph(indptr, indices, distances, n_rows)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if getattr(self, "n_neighbors", None) is not None:
            require_integer(self.n_neighbors, "n_neighbors")

    def _default_k(self, state: Fitted) -> int:
        return self.n_neighbors

    def _predict(
        self, state: Fitted, X: Any, vote: Vote, weighting: Weighting, filters: Filters | None
    ) -> Any:
        """Have each query's neighbours ``vote``."""
        weighted, index = needs_distances(weighting), state.index
        if weighted:
            require_weighting_suits(weighting, index.metric.name)
        if is_overridden(self.kneighbors, KNeighborsBase.kneighbors):
            distances, indices = self._ask_override(weighted, filters, X)
            return predict_nearest(vote, distances, indices, weighting, index.n_rows)
        k = self._default_k(state)
        # A bare tree always has k rows for a query with no filter.
        padding = None if filters is None and index.bare_tree else index.n_rows
        if found := self._shortcut(state, X, k, weighted, vote.width, filters):
            return predict_nearest(vote, found[0], found[1], weighting, padding)
        if callable(weighting):  # which sees the whole batch, as in scikit-learn
            distances, indices = self._nearest(state, X, k, True, filters)
            return predict_nearest(vote, distances, indices, weighting, padding)
        queries, request = self._nearest_request(state, X, k, weighted, filters)
        if is_large_batch(state, vote, queries, request):
            return LargeBatch(state, vote, weighting, request).predict(queries, self.verbose)
        write = partial(write_nearest, vote, weighting, padding=padding)
        return predict_in_chunks(vote, index, queries, request, write, self.verbose)

    def _ask_override(
        self, distances: bool, filters: Filters | None, *arguments: Any
    ) -> tuple[Any, Indices]:
        """What a subclass's ``kneighbors`` finds, called as scikit-learn calls it."""
        kneighbors: Any = partial(self.kneighbors, **as_keywords(filters))
        if not distances:
            return None, np.asarray(kneighbors(*arguments, return_distance=False))
        found, indices = kneighbors(*arguments)
        return np.asarray(found, np.float64), np.asarray(indices)

    def _shortcut(
        self, state: Fitted, X: Any, k: int, distances: bool, width: int, filters: Filters | None
    ) -> tuple[Floats, Indices] | None:
        """The neighbours of a few plainly valid queries, which need no planning; else None."""
        index = state.index
        if not (type(k) is int and 0 < k <= index.n_visible):
            return None
        if (X := self._few_queries(state, X, k * width)) is None:
            return None
        tree = None if filters else index.bare_tree
        if tree and (found := quick_nearest(tree, X, k, index.metric.kernel, poll)):
            return found
        answer = search_few(state, X, Request(NEAREST, k=k, distances=distances), filters)
        return answer.distances, answer.indices

    @keeping_denormals
    def _nearest(
        self, state: Fitted, X: Any, k: int, distances: bool, filters: Filters | None = None
    ) -> tuple[Floats, Indices]:
        answer = self._search(state, *self._nearest_request(state, X, k, distances, filters))
        return answer.distances, answer.indices

    def _nearest_request(
        self, state: Fitted, X: Any, k: int, distances: bool, filters: Filters | None = None
    ) -> tuple[Table, Request]:
        queries = self._queries(state, X)
        k = checked_k(k, state.index, queries.shape[0], X is None)
        return queries, self._request(
            state, X, queries.shape[0], filters, goal=NEAREST, k=k, distances=distances
        )


def checked_k(k: Any, index: Any, n_queries: int, leave_out: bool) -> int:
    """``k`` as an ``int``, if the ``index`` has so many rows, beside a query's own if left out."""
    count = require_integer(k, "n_neighbors")
    if count + leave_out > index.n_visible:
        hidden = index.n_rows - index.n_visible
        why = "that were removed or have" if getattr(index, "n_removed", 0) else "of"
        raise ValueError(
            f"Expected n_neighbors {'<' if leave_out else '<='} n_samples_fit, but "
            f"n_neighbors = {count}, n_samples_fit = {index.n_visible}, n_samples = {n_queries}"
            + (f" (not counting {hidden} training rows {why} weight zero)" if hidden else "")
        )
    return count
