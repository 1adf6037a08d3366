"""The estimators whose training rows are a Dask array."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import dask
import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._core import RowError
from fastkd._docstrings import documented, public
from fastkd._index.batches import from_row
from fastkd._index.filters import Filters, filters_of
from fastkd._index.metrics.table import takes_missing
from fastkd._index.request import NEAREST, Request
from fastkd._index.threads import worker_count
from fastkd._input.arrays import EXACT_INTEGERS, Bools, Floats
from fastkd._input.columns import Columns
from fastkd._input.mixed import MixedTable
from fastkd._input.table import Table
from fastkd.dask import _candidates
from fastkd.dask._blocks import header, is_dask_frame, map_blocks, read_points
from fastkd.dask._shards import RowSource, ShardedIndex
from fastkd.neighbors._classification import KNeighborsClassifier
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._indexing import is_overridden
from fastkd.neighbors._nearest import KNeighborsBase, checked_k
from fastkd.neighbors._unsupervised import Unsupervised
from fastkd.neighbors._voting import Vote, predict_nearest
from fastkd.neighbors._weights import (
    Weighting,
    for_any_rows,
    needs_distances,
    require_weighting_suits,
)


class _LazyTable(Table):
    """Training rows in Dask, which only the workers read."""

    def __init__(self, X: Any, metric: object) -> None:
        self._table_type = _table_type(metric)
        self.header, self.blocks = header(X), read_points(X, self._table_type)
        super().__init__(self.blocks)
        self.require_rows()
        if dask.is_dask_collection(X):
            self._require_distinct_columns(X)
        else:
            self._table_type(X).read_to_index()  # only for its checks

    def _require_distinct_columns(self, X: Any) -> None:
        """Values that rounding merges may lie in different blocks, so gather a column at risk."""
        is_frame = is_dask_frame(X)
        dtypes = X.dtypes if is_frame else [X.dtype] * X.shape[1]
        is_float = np.array([dtype.kind == "f" for dtype in dtypes])
        sizes = np.array([getattr(dtype, "itemsize", 8) for dtype in dtypes])
        at_risk = is_float & (sizes > 8)  # long doubles
        if (~is_float & (sizes >= 8)).any():
            at_risk |= (abs(self.blocks.astype(np.float64)) >= EXACT_INTEGERS).any(axis=0).compute()
        for number in np.flatnonzero(at_risk).tolist():
            column = (X.iloc[:, [number]] if is_frame else X[:, number : number + 1]).compute()
            try:
                self._table_type(column).read_to_index()
            except RowError as error:
                error.column = error.column if is_frame else number
                raise


def _table_type(metric: object) -> type[Table]:
    return MixedTable if takes_missing(metric) else Table


def _refuse_updates(model: object) -> None:
    """Shards cannot be updated."""
    raise AttributeError(f"{type(model).__name__} has no partial_fit or remove; fit it again")


@documented
class Sharded(KNeighborsBase):
    """Keeps the training rows in shards. Answers are lazy unless the queries are in memory."""

    _index_type: ClassVar[Any] = ShardedIndex
    partial_fit: Any = property(_refuse_updates)
    remove: Any = property(_refuse_updates)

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
        """Find each query's nearest training rows, numbered across all the blocks.

        The arrays are lazy if ``X`` is in Dask or is None. Compute both in one call, as in
        ``dask.compute(distances, indices)``, so that they share one search.

        Parameters
        ----------
        X : Dask array or frame, or array-like of shape (n_queries, n_features), or None
            The queries. None stands for the training rows, each of which is then not its own
            neighbour.
        n_neighbors : int, optional
            How many to find. By default the estimator's own number.
        return_distance : bool, default=True
            Whether to return the distances too.
        mask, in_group, not_in_group : None
            Shards cannot be filtered, so any other value is an error.

        Returns
        -------
        distances : array of shape (n_queries, n_neighbors)
            Only if ``return_distance``.
        indices : array of shape (n_queries, n_neighbors)
            The numbers of the rows.

        Examples
        --------
        >>> import dask.array as da
        >>> from fastkd.dask import ShardedNearestNeighbors
        >>> model = ShardedNearestNeighbors(1).fit(da.from_array([[0], [1], [5]], chunks=2))
        >>> model.kneighbors(return_distance=False).compute().tolist()
        [[1], [0], [1]]
        """
        _refuse(filters_of(mask, in_group, not_in_group))
        state = self._fitted()
        found = self._candidates(state, X, n_neighbors, return_distance)
        distances, indices = (
            _map_neighbors(
                lambda *both, i=i: both[i],
                found,
                state.index.n_rows,
                np.empty((0, found.shape[2]), dtype),
            )
            for i, dtype in enumerate([np.float64, np.intp])
        )
        return _lazy_like(X, (distances, indices) if return_distance else indices)

    def _training_table(self, X: Any) -> Table:
        self._check_parameters()
        if self.metric == "precomputed":
            raise ValueError("A sharded estimator needs points, so metric cannot be 'precomputed'")
        if self.metric == "gower" and (frame := header(X).frame) and frame.categorical().any():
            raise ValueError(
                "A sharded estimator takes only numbers. Give each category of X a number, and "
                'list the positions of their columns in metric_params={"categorical": [...]}'
            )
        return _LazyTable(X, self.metric)

    def _fit_index(
        self, X: Any, table: Table, sample_weight: Floats | None = None, groups: Any = None
    ) -> Fitted:
        _refuse(groups)
        return super()._fit_index(X, table, sample_weight)

    def _index_table(self, table: Any, hidden: Bools | None) -> tuple[Columns, Any]:
        X = table.blocks
        with table.header:
            metric = self._learn_metric(RowSource(X), hidden=hidden, map_blocks=RowSource.map)
            index = ShardedIndex(X, metric, self.algorithm, hidden, worker_count(self.n_jobs))
        return Columns.of(table.header), index

    def _candidates(self, state: Fitted, X: Any, k: int | None, distances: bool) -> Any:
        if X is None:
            queries = state.index.rows()
        else:
            state.columns.require_in(header(X), self)
            queries = read_points(X, _table_type(state.index.metric.name))
        k = self.n_neighbors if k is None else k
        k = checked_k(k, state.index, queries.shape[0], X is None)
        request = Request(NEAREST, k=k, distances=distances, workers=worker_count(self.n_jobs))
        return state.index.candidates(queries, request, leave_out=X is None)

    def _predict(
        self, state: Fitted, X: Any, vote: Vote, weighting: Weighting, filters: Filters | None
    ) -> Any:
        _refuse(filters)
        if is_overridden(self.kneighbors, Sharded.kneighbors):
            return super()._predict(state, X, vote, weighting, None)
        require_weighting_suits(weighting, state.index.metric.name)
        found = self._candidates(state, X, None, needs_distances(weighting))
        predict = partial(
            predict_nearest, vote, weighting=for_any_rows(weighting), padding=state.index.n_rows
        )
        return _lazy_like(X, _map_neighbors(predict, found, state.index.n_rows, vote.allocate(0)))


def _refuse(filtering: object) -> None:
    if filtering is not None:
        raise ValueError(
            "A sharded estimator takes no groups, mask, in_group or not_in_group. "
            "Fit it on the rows that may be neighbours, or use an estimator that is not sharded."
        )


def _map_neighbors(function: Any, found: Any, n_rows: int, empty: Any) -> Any:
    """``function(distances, indices)`` for each block of the candidates ``found``."""

    @keeping_denormals
    def call(block: Floats, first_query: int) -> Any:
        return from_row(first_query, lambda: function(*_candidates.neighbors(block, n_rows)))

    return map_blocks(call, found, "fij", found.chunks[1], empty)


def _lazy_like(X: Any, lazy: Any) -> Any:
    """The ``lazy`` result, which is computed now if the queries ``X`` are in memory."""
    return lazy if X is None or dask.is_dask_collection(X) else dask.compute(lazy)[0]


@public("fastkd.dask")
class ShardedNearestNeighbors(Sharded, Unsupervised):
    """Find the k nearest rows of a Dask array, with one index for each block of rows.

    The answers equal those of `fastkd.NearestNeighbors` on the whole array, however it is split.

    Parameters
    ----------
    $n_neighbors $search

    Attributes
    ----------
    $fitted

    Notes
    -----
    $sharded

    Examples
    --------
    >>> import dask.array as da
    >>> from fastkd.dask import ShardedNearestNeighbors
    >>> model = ShardedNearestNeighbors(n_neighbors=3).fit(da.arange(10, chunks=2)[:, None])
    >>> model.kneighbors([[6]], return_distance=False).tolist()
    [[6, 5, 7]]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        standardize: bool = False,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, standardize, False)
        self.n_neighbors = n_neighbors


@public("fastkd.dask")
class ShardedKNeighborsClassifier(Sharded, KNeighborsClassifier):
    """Classify by the k nearest rows of a Dask array, with one index for each block of rows.

    The answers equal those of `fastkd.KNeighborsClassifier` on the whole array, however it is
    split. ``y`` and ``sample_weight`` may be Dask arrays, but every worker gets them whole.

    Parameters
    ----------
    $n_neighbors $weights $search $class_weight $class_k
    verbose : bool, default=False
        Has no effect.

    Attributes
    ----------
    $classes $fitted

    Notes
    -----
    $sharded

    Examples
    --------
    >>> import dask.array as da
    >>> from fastkd.dask import ShardedKNeighborsClassifier
    >>> X = da.arange(10, chunks=4)[:, None]
    >>> ShardedKNeighborsClassifier(3).fit(X, [0] * 5 + [1] * 5).predict([[2], [7]])
    array([0, 1])
    """
