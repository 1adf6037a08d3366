"""Graphs of the neighbours among some rows, as functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastkd import _compat
from fastkd._calls import keeping_denormals, warn
from fastkd._docstrings import public
from fastkd._index.engines.precomputed import require_graph_format
from fastkd._input.arrays import is_sparse
from fastkd.neighbors._indexing import NeighborsBase, graph_has_distances
from fastkd.neighbors._other_indexes import are_equal, rows_of
from fastkd.neighbors._unsupervised import NearestNeighbors
from fastkd.neighbors._weights import by_count


@public("fastkd")
def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Give the graph from each row to its nearest rows, which needs SciPy.

    Parameters
    ----------
    $X_graph
    n_neighbors : int
        How many neighbours each row has.
    $graph_mode $metric $p $metric_params $include_self $n_jobs

    Returns
    -------
    CSR matrix of shape (n_samples, n_samples)
        A row's entries are stored nearest first.

    Examples
    --------
    >>> from fastkd import kneighbors_graph
    >>> kneighbors_graph([[0], [1], [5]], 1, mode="distance").toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 4.0, 0.0]]
    """
    metric_of = {"metric": metric, "p": p, "metric_params": metric_params}
    model, queries = _search(X, "kneighbors_graph", mode, include_self, n_jobs, metric_of)
    return model.kneighbors_graph(queries, n_neighbors, mode)


@public("fastkd")
def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Give the graph from each row to the rows within a radius, which needs SciPy.

    Parameters
    ----------
    $X_graph
    radius : float
        Rows at this distance or nearer are neighbours.
    $graph_mode $metric $p $metric_params $include_self $n_jobs

    Returns
    -------
    CSR matrix of shape (n_samples, n_samples)
        An entry for each neighbour, even one at distance 0.

    Examples
    --------
    >>> from fastkd import radius_neighbors_graph
    >>> radius_neighbors_graph([[0], [1], [5]], 2).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
    """
    metric_of = {"metric": metric, "p": p, "metric_params": metric_params}
    model, queries = _search(X, "radius_neighbors_graph", mode, include_self, n_jobs, metric_of)
    return model.radius_neighbors_graph(queries, radius, mode)


@public("fastkd")
@keeping_denormals
def sort_graph_by_row_values(
    graph: Any, copy: bool = False, warn_when_not_sorted: bool = True
) -> Any:
    """Store each row of a sparse graph nearest first, as scikit-learn likes precomputed ones.

    fastkd's own estimators take a graph in any order.

    Parameters
    ----------
    graph : sparse matrix of shape (n_queries, n_samples)
        Distances. Equal ones keep their order.
    copy : bool, default=False
        Whether to sort a copy, which any format but CSR needs.
    warn_when_not_sorted : bool, default=True
        Whether to give an ``EfficiencyWarning`` if there was anything to do.

    Returns
    -------
    CSR matrix of shape (n_queries, n_samples)
        The ``graph`` itself if it was sorted already.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> from fastkd import sort_graph_by_row_values
    >>> graph = sort_graph_by_row_values(csr_array([[3, 1, 2]]), warn_when_not_sorted=False)
    >>> graph.data.tolist(), graph.indices.tolist()
    ([1, 2, 3], [1, 2, 0])
    """
    if not is_sparse(graph):
        raise TypeError(f"graph must be a sparse matrix, got {type(graph).__name__}")
    require_graph_format(graph)
    if graph.format == "csr":
        descents = 1 + np.flatnonzero(graph.data[1:] < graph.data[:-1])
        if np.isin(descents, graph.indptr).all():
            return graph
    elif not copy:
        raise ValueError("The graph is not in CSR format. Use copy=True to allow the conversion.")
    if warn_when_not_sorted:
        message = "The graph was not sorted by row values; warn_when_not_sorted=False hides this."
        warn(message, _compat.EfficiencyWarning)
    graph = graph.tocsr(copy=copy)
    for positions in by_count(graph.indptr):
        order = np.take_along_axis(positions, graph.data[positions].argsort(kind="stable"), 1)
        graph.data[positions], graph.indices[positions] = graph.data[order], graph.indices[order]
    # SciPy remembers whether the columns ascend, and some of its routines rely on that.
    graph.has_sorted_indices = graph.has_canonical_format = False
    return graph


def _search(
    X: Any, method: str, mode: str, include_self: Any, n_jobs: int | None, metric: dict[str, Any]
) -> tuple[Any, Any]:
    """A fitted model with this ``method``, and the queries that stand for its own rows."""
    has_distances = graph_has_distances(mode)
    if not isinstance(include_self, bool | np.bool_):
        if include_self != "auto":
            raise ValueError(f"include_self must be True, False or 'auto', got {include_self!r}")
        include_self = not has_distances
    if isinstance(X, NeighborsBase) and hasattr(X, method):
        model = X
        for name, value in metric.items():
            if not are_equal(value, own := getattr(model, name)):
                raise ValueError(f"Got {value} for {name}, while the estimator has {own}.")
    else:
        model = NearestNeighbors(n_jobs=n_jobs, **metric).fit(X)
    return model, rows_of(X) if include_self else None
