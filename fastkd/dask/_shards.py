"""An index of each block of a Dask array, kept on the workers, which can rebuild a lost one."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from fastkd._calls import keeping_denormals
from fastkd._index.batches import from_row
from fastkd._index.index import Index
from fastkd._index.metrics.metric import Metric
from fastkd._index.request import Request
from fastkd._input.arrays import Array, Bools, Floats, Indices
from fastkd._input.table import Table
from fastkd.dask import _candidates
from fastkd.dask._blocks import Serialized, boxed, first_rows, from_memory

# In the calls of `blockwise`, axis "s" is the shards, "i" the queries or rows, "j" their columns,
# and "f" the fields of a candidate.

_SHARDS_A_MERGE = 8
_STATISTICS_A_ROUND = 512


class ShardedIndex:
    """The counterpart of ``Index`` whose rows, and whose answers, are Dask arrays."""

    is_sparse = False

    def __init__(
        self, X: Any, metric: Metric, algorithm: str, hidden: Bools | None, workers: int = 1
    ) -> None:
        self.metric, self.algorithm, self.hidden = metric, algorithm, hidden
        self.n_rows: int = X.shape[0]
        self.n_visible = self.n_rows - (0 if hidden is None else int(np.count_nonzero(hidden)))
        self._lengths, self._dtype = tuple(length for length in X.chunks[0] if length), X.dtype
        masks = [] if hidden is None else [from_memory(hidden, (self._lengths,)), "s"]
        self._shards = da.blockwise(
            *(partial(_build_shard, metric, algorithm, workers), "s"),
            *(X.rechunk({0: self._lengths}), "sj"),
            *(first_rows(self._lengths), "s"),
            *masks,
            align_arrays=False,
            concatenate=True,
            adjust_chunks={"s": 1},
            meta=boxed(),
        ).persist()
        # Waits for the builds, so that it is `fit` that reports bad data.
        da.blockwise(lambda _: np.zeros(1), "s", self._shards, "s", meta=np.empty(0)).compute()

    def rows(self) -> Any:
        """The original rows."""
        return da.blockwise(
            *(lambda shard: shard.get().rows(), "sj"),
            *(self._shards, "s"),
            new_axes={"j": self.metric.n_columns},
            adjust_chunks={"s": self._lengths},
            meta=np.empty((0, 0), self._dtype),
        )

    def candidates(self, queries: Any, request: Request, leave_out: bool) -> Any:
        """The merged candidates of all the shards. With ``leave_out``, query i skips row i."""
        k = request.k
        found = da.blockwise(
            *(partial(_search_shard, request, leave_out), "fis"),
            *(self._shards, "s"),
            *(first_rows(self._lengths), "s"),
            *(queries, "ij"),
            *(first_rows(queries.chunks[0]), "i"),
            new_axes={"f": _candidates.DISTANCE + request.distances},
            align_arrays=False,
            concatenate=True,
            adjust_chunks={"i": queries.chunks[0], "s": k},
            meta=np.empty((0, 0, 0)),
        )
        while found.numblocks[2] > 1:
            found = da.blockwise(
                *(partial(_candidates.merge, k=k), "fis"),
                *(found.rechunk({2: _SHARDS_A_MERGE * k}, method="tasks"), "fis"),
                adjust_chunks={"s": k},
                meta=np.empty((0, 0, 0)),
            )
        return found

    def state(self) -> dict[str, Any]:
        """As ``Index.state``. It gathers all the rows."""
        return {
            "rows": self.rows().compute(),
            "lengths": self._lengths,
            "metric": self.metric.state(),
            "algorithm": self.algorithm,
            "hidden": self.hidden,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "ShardedIndex":
        """As ``Index.from_state``. It builds the shards on the current scheduler."""
        X = from_memory(state["rows"], (state["lengths"], -1))
        return cls(X, Metric.from_state(state["metric"]), state["algorithm"], state["hidden"])


class RowSource:
    """A Dask array of known block lengths, as ``ColumnStatistics`` reads it."""

    def __init__(self, X: Any) -> None:
        self._X, self.shape = X, X.shape

    def __getitem__(self, rows: slice | Indices) -> Any:
        """Some ascending rows. Dask cannot take them by a list under query planning."""
        if isinstance(rows, slice):
            return self._X[rows]
        span, rows = self._X[int(rows[0]) : int(rows[-1]) + 1], rows - rows[0]
        cuts = rows.searchsorted(np.cumsum([0, *span.chunks[0]]))
        return da.blockwise(
            *(partial(_take_rows, rows), "ij"),
            *(span, "ij"),
            *(first_rows(span.chunks[0]), "i"),
            align_arrays=False,
            adjust_chunks={"i": tuple(np.diff(cuts).tolist())},
            meta=np.empty((0, 0), self._X.dtype),
        )

    @staticmethod
    def map(function: Callable[[Any], Any], parts: list[Any]) -> Iterator[Any]:
        """``map`` over Dask arrays, in rounds, since a covariance can be larger than its rows."""
        call = keeping_denormals(lambda block: boxed(function(block)))
        for start in range(0, len(parts), _STATISTICS_A_ROUND):
            lazy = [
                da.blockwise(
                    call, "r", part, "ij", new_axes={"r": 1}, concatenate=True, meta=boxed()
                )
                for part in parts[start : start + _STATISTICS_A_ROUND]
            ]
            yield from (result[0] for result in dask.compute(*lazy))


def _take_rows(rows: Indices, block: Array, first_row: Array) -> Array:
    start, stop = rows.searchsorted([first_row.item(), first_row.item() + len(block)])
    taken: Array = block[rows[start:stop] - first_row.item()]
    return taken


@keeping_denormals
def _build_shard(
    metric: Metric,
    algorithm: str,
    workers: int,
    block: Any,
    first_row: Array,
    hidden: Bools | None = None,
) -> Serialized:
    def build() -> Index:
        return Index(
            Table(block).require_dense().read_to_index(), metric, algorithm, hidden, workers
        )

    return Serialized(from_row(first_row.item(), build), n_bytes=block.nbytes)


def _search_shard(
    request: Request,
    leave_out: bool,
    shard: Serialized,
    first_row: Array,
    block: Any,
    first_query: Array,
) -> Floats:
    start = first_query.item()
    own_rows = np.arange(start, start + block.shape[0]) if leave_out else None
    arguments = shard.get(), first_row.item(), request, own_rows, block
    return from_row(start, _candidates.search_shard, *arguments)
