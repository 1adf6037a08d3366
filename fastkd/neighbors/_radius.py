"""Neighbourhoods of a fixed radius."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._core import as_ragged, quick_within
from fastkd._docstrings import documented
from fastkd._index.filters import Filters, as_keywords, filters_of
from fastkd._index.metrics.table import is_signed
from fastkd._index.request import LIST, Answer, Request, offsets
from fastkd._index.threads import poll
from fastkd._input.arrays import Floats, Indices, as_points
from fastkd._input.parameters import require_real
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._indexing import (
    NeighborsBase,
    as_graph,
    graph_has_distances,
    is_overridden,
    search_few,
)
from fastkd.neighbors._voting import Vote, predict_in_chunks
from fastkd.neighbors._weights import (
    Weighting,
    distance_weights,
    needs_distances,
    require_weighting_suits,
)


@documented
class RadiusBase(NeighborsBase):
    """An estimator that finds the rows within a radius of each query."""

    radius: float

    def radius_neighbors(
        self,
        X: Any = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> Any:
        """Find the training rows whose distance from each query is at most ``radius``.

        Parameters
        ----------
        $X_query
        radius : float or array-like of shape (n_queries,), optional
            By default the estimator's own.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            List the nearest rows first, not the lowest row numbers.
        $filters

        Returns
        -------
        distances : object array of shape (n_queries,)
            An array for each query. Only if ``return_distance``.
        indices : object array of shape (n_queries,)
            Likewise, the numbers of the rows.

        Examples
        --------
        >>> from fastkd import NearestNeighbors
        >>> distances, indices = NearestNeighbors().fit([[0], [1], [5]]).radius_neighbors([[4]], 3)
        >>> distances[0], indices[0]
        (array([3., 1.]), array([1, 2]))
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        state, filters = self._fitted(), filters_of(mask, in_group, not_in_group)
        indptr, indices, distances = (
            not filters and self._shortcut_within(state, X, radius, return_distance, sort_results)
        ) or _lists(self._within(state, X, radius, return_distance, sort_results, filters))
        indices = as_ragged(indices, indptr)
        return (as_ragged(distances, indptr), indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: ArrayLike | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> Any:
        """Give the training rows within ``radius`` as a sparse matrix, which needs SciPy.

        Parameters
        ----------
        $X_query
        radius : float or array-like of shape (n_queries,), optional
            By default the estimator's own.
        $graph_mode
        sort_results : bool, default=False
            In a graph of distances, store each row's entries nearest first.
        $filters

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit_)
            An entry for each neighbour, even one at distance 0.

        Examples
        --------
        >>> from fastkd import NearestNeighbors
        >>> model = NearestNeighbors(radius=3).fit([[0], [1], [5]])
        >>> model.radius_neighbors_graph([[4]], mode="distance").toarray()
        array([[0., 3., 1.]])
        """
        state, distances = self._fitted(), graph_has_distances(mode)
        filters = filters_of(mask, in_group, not_in_group)
        if is_overridden(self.radius_neighbors, RadiusBase.radius_neighbors):
            radius = self.radius if radius is None else radius
            options = {"sort_results": sort_results} if distances else {}
            answer = self._ask_radius_override(
                distances, X, radius, **options | as_keywords(filters)
            )
        else:
            answer = self._within(state, X, radius, distances, sort_results and distances, filters)
        found = answer.distances if distances else None
        return as_graph(answer.indptr, answer.indices, found, state.index.n_rows)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.radius is not None:
            _as_radius(self.radius, self.metric)

    def _shortcut_within(
        self, state: Fitted, X: Any, radius: Any, distances: bool, nearest_first: bool
    ) -> tuple[Any, Any, Any] | None:
        """The ``_lists`` of a few plainly valid queries, which need no planning; else None."""
        index, r, by_row = state.index, self.radius if radius is None else radius, not nearest_first
        if not (isinstance(r, float) and r >= 0) or (X := self._few_queries(state, X, 1)) is None:
            return None
        tree, kernel = index.bare_tree, index.metric.kernel
        return (tree and quick_within(tree, X, r, kernel, poll, by_row, distances)) or _lists(
            search_few(state, X, Request(LIST, radius=float(r), by_row=by_row, distances=distances))
        )

    @keeping_denormals
    def _within(
        self,
        state: Fitted,
        X: Any,
        radius: Any,
        distances: bool,
        nearest_first: bool,
        filters: Filters | None,
    ) -> Answer:
        queries = self._queries(state, X)
        radii = _as_radii(
            self.radius if radius is None else radius, queries.shape[0], state.index.metric.name
        )
        request = self._request(
            state,
            X,
            queries.shape[0],
            filters,
            goal=LIST,
            radius=radii,
            distances=distances,
            by_row=not nearest_first,
        )
        return self._search(state, queries, request)

    def _ask_radius_override(self, distances: bool, *arguments: Any, **options: Any) -> Answer:
        """What a subclass's ``radius_neighbors`` finds."""
        found = self.radius_neighbors(*arguments, **options | {"return_distance": distances})
        lists = found[1] if distances else found
        return Answer(
            np.concatenate(lists).astype(np.intp),
            np.concatenate(found[0]).astype(np.float64) if distances else None,
            indptr=offsets(np.array([len(rows) for rows in lists])),
        )

    def _predict_within(
        self,
        state: Fitted,
        X: Any,
        vote: Vote,
        weighting: Weighting,
        filters: Filters | None,
        abstain: Callable[[Any, Indices], None],
    ) -> Any:
        """Have each query's neighbours ``vote``. ``abstain(out, rows)`` is for those with none."""
        require_weighting_suits(weighting, state.index.metric.name)
        radius, weighted = (
            _as_radius(self.radius, state.index.metric.name),
            needs_distances(weighting),
        )

        def write(out: Any, rows: slice, answer: Answer) -> None:
            indptr, neighbors = answer.indptr, answer.indices
            weights = distance_weights(answer.distances, weighting, indptr)
            if callable(weighting) and weights is not None and not weights.all():
                # A query whose neighbours all weigh nothing counts as one without any.
                (voting,) = weights.nonzero()
                indptr = voting.searchsorted(indptr)
                neighbors, weights = neighbors[voting], weights[voting]
            vote.write(out, rows, neighbors, weights, indptr)
            (alone,) = (indptr[1:] == indptr[:-1]).nonzero()
            if len(alone):
                abstain(out, rows.start + alone)

        if is_overridden(self.radius_neighbors, RadiusBase.radius_neighbors):
            answer = self._ask_radius_override(True, X, **as_keywords(filters))
            out = vote.allocate(len(answer.indptr) - 1)
            write(out, slice(0, None), answer)
            return out
        queries = self._queries(state, X)
        request = self._request(
            state,
            X,
            queries.shape[0],
            filters,
            goal=LIST,
            radius=radius,
            distances=weighted,
            by_row=not weighted,
        )
        return predict_in_chunks(vote, state.index, queries, request, write, self.verbose)


def _lists(answer: Answer) -> tuple[Any, Any, Any]:
    return answer.indptr, answer.indices, answer.distances


def _as_radius(radius: Any, metric: object) -> float:
    return require_real(radius, "radius", -np.inf if is_signed(metric) else 0.0)


def _as_radii(radius: Any, n_queries: int, metric: str) -> float | Floats:
    if radius is None or type(radius) is float:
        return _as_radius(radius, metric)
    radii = as_points(radius, "radius").astype(np.float64)
    if radii.shape not in ((), (n_queries,)):
        raise ValueError(f"radius must be one number or one a query, got shape {radii.shape}")
    smallest = _as_radius(float(radii.min()), metric)
    return radii if radii.ndim else smallest
