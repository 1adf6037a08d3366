"""Running a function on each block of rows.

It is all done with ``blockwise``, which Dask has both with and without query planning.
"""

import pickle
import threading
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np

from fastkd._calls import keeping_denormals
from fastkd._index import threads
from fastkd._index.batches import from_row
from fastkd._input.arrays import Array, require_matrix
from fastkd._input.mixed import MixedTable
from fastkd._input.table import Table

_VALUES_A_BLOCK = 1 << 24  # as Dask itself cuts an array of float64


class Serialized:
    """An object that travels as bytes, and is unpickled once, by the first task that needs it.

    Unpickling builds an index. Sent bare, that would also happen on the scheduler, and on a
    worker's event loop, which must stay free to answer.
    """

    def __init__(self, value: Any, pickled: bytes | None = None, n_bytes: int = 0) -> None:
        self._value, self._pickled, self._n_bytes = value, pickled, n_bytes
        self._lock = threading.Lock()

    def get(self) -> Any:
        """The object."""
        with self._lock:
            if self._pickled is not None:
                self._value, self._pickled = pickle.loads(self._pickled), None
            return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        pickled = self._pickled or cloudpickle.dumps(self._value)
        return Serialized, (None, pickled, len(pickled))

    def __sizeof__(self) -> int:
        """By this the scheduler decides whether to move the object or the queries."""
        return self._n_bytes


def row_blocks(X: Any) -> tuple[Any, str, tuple[float, ...]]:
    """``X`` in blocks of whole rows, their axes and their lengths, as ``map_blocks`` takes them.

    No value is converted, and a frame's blocks stay frames, and so keep their names.
    """
    table = header(X).require_dense()
    if is_dask_frame(X):
        return X.map_partitions(boxed, meta=boxed()), "i", (np.nan,) * X.npartitions
    if dask.is_dask_collection(X):
        blocks = X.rechunk({1: -1})
        return blocks, "ij", blocks.chunks[0]
    n_rows, n_columns = table.require_rows().shape
    parts = threads.even_ranges(n_rows, _VALUES_A_BLOCK // n_columns, 1)
    blocks = boxed(*(table.part(slice(rows.start, rows.stop)) for rows in parts))
    return from_memory(blocks, 1), "i", tuple(map(len, parts))


def read_points(X: Any, table_type: type[Table]) -> Any:
    """``X`` as a Dask array of numbers, in blocks of whole rows whose lengths are known."""
    blocks, axes, lengths = row_blocks(X)
    if is_dask_frame(X):
        lengths = tuple(X.map_partitions(len).compute())
    elif np.isnan(sum(lengths)):
        blocks = blocks.copy().compute_chunk_sizes()
        lengths = blocks.chunks[0]
    if axes == "ij" and blocks.dtype.kind in "biuf":
        return blocks
    empty = np.empty((0, header(X).shape[1]))
    return map_blocks(partial(_read_block, table_type), blocks, axes, lengths, empty)


@keeping_denormals
def _read_block(table_type: type[Table], block: Any, first_row: int) -> Any:
    table = table_type(block)
    with table:
        return from_row(first_row, table.read)


def is_dask_frame(X: Any) -> bool:
    return hasattr(X, "map_partitions")


def from_memory(array: Any, chunks: Any) -> Any:
    """``array`` in Dask, under a random name, since hashing it would read it all."""
    return da.from_array(array, chunks, name=f"fastkd-{uuid.uuid4().hex}")


def boxed(*values: Any) -> Array:
    """An array of any objects, which is how they can be the blocks of a Dask array."""
    return np.fromiter(values, object, len(values))


def first_rows(lengths: Sequence[float]) -> Any:
    """A Dask array with one block for each of ``lengths``, holding the sum of those before."""
    return da.from_array(np.cumsum([0, *lengths[:-1]]), chunks=1)


def map_blocks(
    function: Callable[[Any, int], Any],
    source: Any,
    axes: str,
    lengths: tuple[float, ...],
    empty: Array | list[Array],
) -> Any:
    """``function(block, first_row)`` for each block of ``source``, as one lazy result.

    ``axes`` has a letter for each axis of ``source``, of which only "i" is split. The results
    have these ``lengths``, and are otherwise like ``empty``: an array, or a list of matrices.
    """
    # Axis "m" has the one block that holds the function, and "c" is the columns of a result.
    meta = np.hstack(empty) if isinstance(empty, list) else empty
    results = da.blockwise(
        *(_call_on_block, "ic"[: meta.ndim]),
        *(from_memory(boxed(Serialized(function)), 1), "m"),
        *(source, axes),
        *(first_rows(lengths), "i"),
        new_axes=dict(zip("c", meta.shape[1:])),
        align_arrays=False,
        concatenate=True,
        adjust_chunks={"i": lengths},
        dtype=meta.dtype,
        meta=meta,
        empty=meta,
    )
    if not isinstance(empty, list):
        return results
    ends = np.cumsum([part.shape[1] for part in empty]).tolist()
    return [results[:, start:end] for start, end in zip([0, *ends], ends)]


def _call_on_block(function: Array, block: Any, first_row: Array, empty: Array) -> Any:
    if block.ndim == 1:
        (block,) = block  # which `row_blocks` boxed
    if block.shape[-2] == 0:
        return empty
    result = function.item().get()(block, first_row.item())
    return np.hstack(result) if isinstance(result, list) else result


def header(X: Any) -> Table:
    """A table with the columns of ``X``, made without computing anything.

    Only a ``MixedTable`` leaves the numbers among a list's text as they are.
    """
    table = MixedTable(X._meta if is_dask_frame(X) else X)
    require_matrix(table.shape, "X")
    return table
