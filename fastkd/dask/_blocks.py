"""Running a function on each block of rows.

It is all done with ``blockwise``, which Dask has both with and without query planning.
"""

import pickle
import threading
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np

from fastkd._input.arrays import Array, require_matrix
from fastkd._input.table import Table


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


def row_blocks(X: Any) -> Any:
    """``X`` as a Dask array whose blocks are whole rows."""
    if not dask.is_dask_collection(X):
        table = Table(X).require_rows().require_dense()
        with table:
            return from_memory(table.read(), ("auto", -1))
    array = X.to_dask_array() if hasattr(X, "to_dask_array") else X
    require_matrix(array.shape, "X")
    return array.rechunk({1: -1})


def with_lengths(blocks: Any) -> Any:
    """The ``row_blocks``, with their lengths computed if Dask does not know them."""
    return blocks.copy().compute_chunk_sizes() if np.isnan(blocks.shape[0]) else blocks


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
        (block,) = block  # a frame, which was boxed
    if block.shape[-2] == 0:
        return empty
    result = function.item().get()(block, first_row.item())
    return np.hstack(result) if isinstance(result, list) else result


def header(X: Any) -> Table:
    """A table with the columns of ``X``, made without computing anything."""
    table = Table(X._meta if hasattr(X, "map_partitions") else X)
    require_matrix(table.shape, "X")
    return table
