"""Queries and training data in Dask arrays. Work runs on whichever scheduler Dask is using."""

import copy
import pickle
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

try:
    import cloudpickle
    import dask
    import dask.array as da
except ImportError as error:
    raise ImportError('fastkd.dask needs Dask: pip install "dask[array,distributed]"') from error

from fastkd import pickling
from fastkd._index import shards
from fastkd._index.metrics.table import Metric
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Bools, Floats, as_matrix
from fastkd.learn.base import Estimator, atomic
from fastkd.learn.classification import KNeighborsClassifier, NeighborsClassifier
from fastkd.learn.nearest import KNeighborsBase
from fastkd.learn.regression import NeighborsRegressor
from fastkd.learn.validation import Array, Table, as_table
from fastkd.learn.voting import distance_weights, needs_distances
from fastkd.search.index import Index

__all__ = ["ShardedKNeighborsClassifier", "ShardedNearestNeighbors", "predict", "predict_proba"]

_SHARDS_A_MERGE = 8
_STATISTICS_A_ROUND = 512


def predict(estimator: Any, X: Any) -> Any:
    """``estimator.predict(X)`` as a lazy Dask array. Each worker builds the index once.

    Parameters
    ----------
    estimator : a fitted fastkd classifier or regressor, or a ``Pipeline`` that ends in one
    X : Dask array of shape (n_queries, n_features)

    Examples
    --------
    >>> import dask.array as da
    >>> import fastkd.dask
    >>> model = fastkd.KNeighborsClassifier(1).fit([[0], [10]], ["low", "high"])
    >>> fastkd.dask.predict(model, da.from_array([[1], [8], [3]], chunks=2)).compute().tolist()
    ['low', 'high', 'low']
    """
    return _map_estimator(estimator, "predict", X)


def predict_proba(estimator: Any, X: Any) -> Any:
    """``estimator.predict_proba(X)`` as a lazy Dask array, or a list of them for several outputs.

    The parameters are those of `predict`.
    """
    return _map_estimator(estimator, "predict_proba", X)


def _map_estimator(estimator: Any, method: str, X: Any) -> Any:
    final = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    if not (isinstance(final, Estimator) and hasattr(final, method)):
        raise TypeError(f"Expected a fastkd estimator with a {method} method, got {final!r}")
    queries = _row_blocks(X)
    if isinstance(estimator, _Sharded):
        return getattr(estimator, method)(queries)
    final._require_fitted()
    if final is estimator:
        final._check_features(X)
    # A copy shares the index, and is not changed by a later fit.
    answer = partial(_call, copy.copy(estimator), method)
    return _map_answers(answer, queries, 0, *_layout(final, method))


def _call(estimator: Any, method: str, block: Any, first_row: int) -> Any:
    try:
        return getattr(estimator, method)(block)
    except (TypeError, ValueError) as error:
        if first_row > 0:
            error.add_note(f"Rows are counted within the block of X that starts at {first_row}.")
        raise


def _layout(estimator: Any, method: str) -> tuple[Any, int | list[int] | None]:
    """An answer's dtype, and its columns: none, a count, or a count for each array of a list."""
    if isinstance(estimator, NeighborsRegressor):
        return np.float64, estimator._targets.shape[1] if estimator._targets.ndim == 2 else None
    classes = estimator.classes_
    several = isinstance(classes, list)
    if method == "predict_proba":
        return np.float64, list(map(len, classes)) if several else len(classes)
    dtype = (
        estimator._label_dtype() if isinstance(estimator, NeighborsClassifier) else classes.dtype
    )
    return dtype, len(classes) if several else None


def _map_answers(
    answer: Callable[..., Any], source: Any, axis: int, dtype: Any, columns: int | list[int] | None
) -> Any:
    """``answer(block, first_row)`` for each block along ``axis``, the only one that is split."""
    widths = [] if columns is None else [int(np.sum(columns))]
    empty = np.empty([0, *widths], dtype)
    parcel = dask.delayed(_Parcel(answer), traverse=False, pure=False)
    answers = da.blockwise(
        *(_answer_block, "ic"[: empty.ndim]),
        *(parcel, None),
        *(source, "fij"[1 - axis :]),
        *(_first_rows(source.chunks[axis]), "i"),
        new_axes=dict(zip("c", widths)),
        align_arrays=False,
        concatenate=True,
        adjust_chunks={"i": source.chunks[axis]},
        meta=empty,
        empty=empty,
    )
    if not isinstance(columns, list):
        return answers
    return [answers[:, end - width : end] for width, end in zip(columns, np.cumsum(columns))]


def _answer_block(parcel: "_Parcel", block: Any, first_row: Array, empty: Array) -> Any:
    if block.shape[-2] == 0:
        return empty
    answer = parcel.open()(block, first_row.item())
    return np.hstack(answer) if isinstance(answer, list) else answer


class _Parcel:
    """An object that travels as bytes, and is unpickled once, by the first task that opens it.

    Unpickling builds an index. Sent bare, that would also happen on the scheduler, and on a
    worker's event loop, which must stay free to answer.
    """

    def __init__(self, contents: Any, packed: bytes | None = None, n_bytes: int = 0) -> None:
        self._contents, self._packed, self._n_bytes = contents, packed, n_bytes
        self._lock = threading.Lock()

    def open(self) -> Any:
        with self._lock:
            if self._packed is not None:
                self._contents, self._packed = pickle.loads(self._packed), None
            return self._contents

    def __reduce__(self) -> tuple[Any, ...]:
        packed = self._packed or cloudpickle.dumps(self._contents)
        return _Parcel, (None, packed, len(packed))

    def __sizeof__(self) -> int:
        """By this the scheduler decides whether to move the parcel or the queries."""
        return self._n_bytes


def _row_blocks(X: Any) -> Any:
    """``X`` as a Dask array whose blocks are whole rows."""
    if not dask.is_dask_collection(X):
        return da.from_array(as_matrix(X, "X"), chunks=("auto", -1), name=False)
    if not isinstance(X, da.Array):
        raise TypeError(f"X must be a Dask array, got {type(X).__name__}; use to_dask_array()")
    return as_table(X).rechunk({1: -1})


def _sized(X: Any) -> Any:
    """``X``, with the lengths of its blocks computed if Dask does not know them."""
    unknown = isinstance(X, da.Array) and np.isnan(X.shape).any()
    return X.copy().compute_chunk_sizes() if unknown else X


def _first_rows(lengths: tuple[int, ...]) -> Any:
    """A Dask array with one block for each of ``lengths``, holding the sum of those before."""
    return da.from_array(np.cumsum([0, *lengths[:-1]]), chunks=1)


def _map_slices(function: Callable[[Any], Any], slices: list[Any]) -> Iterator[Any]:
    """``map`` over Dask arrays, in rounds, since a covariance can be larger than its rows."""
    for start in range(0, len(slices), _STATISTICS_A_ROUND):
        parts = slices[start : start + _STATISTICS_A_ROUND]
        blocks = [part.rechunk(-1).to_delayed(optimize_graph=False).item() for part in parts]
        yield from dask.compute(*map(dask.delayed(function), blocks))


class _ShardedIndex:
    """An ``Index`` of each block of ``X``, kept on the workers, which can rebuild a lost one."""

    def __init__(
        self, X: Any, metric: Metric, algorithm: str, hidden: Bools | None, workers: int = 1
    ) -> None:
        self._lengths = tuple(length for length in X.chunks[0] if length)
        self._metric, self._algorithm, self._hidden = metric, algorithm, hidden
        self._dtype = X.dtype
        hidden_blocks = None if hidden is None else da.from_array(hidden, (self._lengths,))
        self._shards = da.blockwise(
            *(partial(_build_shard, metric=metric, algorithm=algorithm, workers=workers), "s"),
            *(X.rechunk({0: self._lengths}), "sj"),
            *(_first_rows(self._lengths), "s"),
            *(hidden_blocks, None if hidden is None else "s"),
            align_arrays=False,
            concatenate=True,
            adjust_chunks={"s": 1},
            meta=np.empty(0, object),
        ).persist()
        # Waits for the builds, so that it is `fit` that reports bad data.
        self._shards.map_blocks(lambda _: np.zeros(1), meta=np.empty(0)).compute()

    def data(self) -> Any:
        """The original rows, as a Dask array."""
        return self._shards.map_blocks(
            lambda shard: shard.open().data(),
            new_axis=1,
            chunks=(self._lengths, self._metric.n_columns),
            meta=np.empty((0, 0), self._dtype),
        )

    def nearest(self, queries: Any, search: shards.Search) -> Any:
        """The merged candidates of all the shards, as a Dask array."""
        found = da.blockwise(
            *(partial(_search_shard, search=search), "fis"),
            *(self._shards, "s"),
            *(_first_rows(self._lengths), "s"),
            *(queries, "ij"),
            *(_first_rows(queries.chunks[0]), "i"),
            new_axes={"f": search.n_fields},
            align_arrays=False,
            concatenate=True,
            adjust_chunks={"i": queries.chunks[0], "s": search.k},
            meta=np.empty((0, 0, 0)),
        )
        while found.numblocks[2] > 1:
            groups = found.rechunk({2: _SHARDS_A_MERGE * search.k}, method="tasks")
            chunks = (*groups.chunks[:2], search.k)
            found = groups.map_blocks(shards.merge, search.k, chunks=chunks, meta=found)
        return found

    def __getstate__(self) -> dict[str, Any]:
        return pickling.stamp(
            {
                "rows": self.data().compute(),
                "lengths": self._lengths,
                "metric": self._metric.state(),
                "algorithm": self._algorithm,
                "hidden": self._hidden,
            }
        )

    def __setstate__(self, state: object) -> None:
        fields = pickling.unstamp(state, "rows", "lengths", "metric", "algorithm", "hidden")
        X = da.from_array(fields["rows"], (fields["lengths"], -1), name=False)
        metric = Metric.from_state(fields["metric"])
        _ShardedIndex.__init__(self, X, metric, fields["algorithm"], fields["hidden"])


def _build_shard(block: Any, first_row: Array, hidden: Bools | None, **options: Any) -> _Parcel:
    rows = as_matrix(block, "X")
    index = Index(rows, hidden=hidden, first_row=first_row.item(), **options)
    return _Parcel(index, n_bytes=rows.nbytes)


def _search_shard(
    shard: _Parcel, first_row: Array, X: Any, first_query: Array, search: shards.Search
) -> Floats:
    return shards.candidates(shard.open(), first_row.item(), X, first_query.item(), search)


class _Sharded(KNeighborsBase):
    """Keeps the training rows in shards. Answers are lazy unless the queries are in memory."""

    _index: Any

    def _learn_features(self, X: Any) -> Table:
        return _row_blocks(super()._learn_features(_sized(X)))

    def _new_index(self, X: Table, sample_weight: Floats | None) -> Any:
        if self.metric == "precomputed":
            raise ValueError("A sharded estimator needs points, so metric cannot be 'precomputed'")
        metric = Metric.learn(
            X,
            self.metric,
            p=self.p,
            metric_params=self.metric_params,
            standardize=self.standardize,
            map_blocks=_map_slices,
        )
        hidden = None if sample_weight is None or sample_weight.all() else sample_weight == 0
        return _ShardedIndex(X, metric, self.algorithm, hidden, worker_count(self.n_jobs))

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """As `fastkd.NearestNeighbors.kneighbors`, with rows numbered across all the blocks.

        The arrays are lazy if ``X`` is a Dask array or None. Compute both in one call, as in
        ``dask.compute(distances, indices)``, so that they share one search.
        """
        found = self._candidates(X, n_neighbors, return_distance)
        indices = _map_answers(shards.neighbors, found, 1, np.intp, found.shape[2])
        if not return_distance:
            return _like(X, indices)
        return _like(X, (_map_answers(_distances, found, 1, np.float64, found.shape[2]), indices))

    def _candidates(self, X: Any, k: int | None, distances: bool) -> Any:
        queries = _row_blocks(self._queries(_sized(X)))
        k = self._checked_k(k, queries.shape[0], X is None)
        search = shards.Search(k, distances, X is None, worker_count(self.n_jobs))
        return self._index.nearest(queries, search)


def _distances(found: Floats, first_query: int) -> Floats:
    shards.neighbors(found, first_query)  # refuses an overflow
    distances: Floats = found[shards.DISTANCE]
    return distances


def _like(X: Any, lazy: Any) -> Any:
    return lazy if X is None or dask.is_dask_collection(X) else dask.compute(lazy)[0]


class ShardedNearestNeighbors(_Sharded):
    """Find the k nearest rows of a Dask array, with one index for each block of rows.

    The answers equal those of `fastkd.NearestNeighbors` on the whole array, however it is split.

    Parameters
    ----------
    n_neighbors, algorithm, leaf_size, p, metric, metric_params, standardize
        As in `fastkd.NearestNeighbors`, but the metric cannot be ``"precomputed"``.
    n_jobs : int, optional
        The threads that each Dask task uses.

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

    @atomic
    def fit(self, X: Any, y: Any = None) -> "ShardedNearestNeighbors":
        """Index each block of ``X``, and wait until that is done."""
        self._fit_index(self._learn_features(X))
        return self


class ShardedKNeighborsClassifier(_Sharded, KNeighborsClassifier):
    """Classify by the k nearest rows of a Dask array, with one index for each block of rows.

    It has the parameters of `fastkd.KNeighborsClassifier`, and gives its answers, however the
    array is split. ``n_jobs`` counts the threads of each Dask task, and ``verbose`` has no effect.
    ``y`` and ``sample_weight`` may be Dask arrays, but are gathered and sent to every worker.
    """

    def predict(self, X: Any) -> Any:
        """The class that wins each query's vote: lazy if ``X`` is a Dask array or None."""
        return self._vote(X, "predict")

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote: lazy if ``X`` is a Dask array or None."""
        return self._vote(X, "predict_proba")

    def _vote(self, X: Any, method: str) -> Any:
        found = self._candidates(X, None, needs_distances(self.weights))
        count = partial(_count_votes, self._classes, self._voters, self.weights, method)
        return _like(X, _map_answers(count, found, 1, *_layout(self, method)))


def _count_votes(
    classes: list[Array], voters: list[Any], weighting: Any, method: str, found: Floats, first: int
) -> Any:
    neighbors = shards.neighbors(found, first)
    ballots = (
        neighbors,
        distance_weights(found[-1], weighting),
        range(first, first + len(neighbors)),
    )
    if method == "predict_proba":
        return [output.shares(*ballots) for output in voters]
    labels = [names.take(output.winners(*ballots)) for names, output in zip(classes, voters)]
    return np.column_stack(labels) if len(labels) > 1 else labels[0]
