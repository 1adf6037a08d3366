"""Points in any container, read a chunk at a time."""

import math
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, Self, TypeAlias, cast

import numpy as np

from fastkd._core import MAX_ROWS, RowError
from fastkd._input.arrays import (
    EXACT_INTEGERS,
    Array,
    Indices,
    Points,
    as_array,
    as_points,
    error_at,
    is_missing,
    is_sparse,
    require_finite,
    require_matrix,
)
from fastkd._input.frames import Frame, as_frame, take_labelled
from fastkd._input.sparse import SparseRows, as_csr, as_sparse_rows

#: Points in a form that the kernels read.
Rows: TypeAlias = Points | SparseRows

EVERY_ROW = slice(None)
_NARROW_TYPES = np.dtype(np.int8), np.dtype(np.uint8), np.dtype(np.float16)


class Table:
    """An argument that holds points. What can be sliced is not read or copied until it is needed.

    Used as a context manager, it gives the errors raised within the names of its columns.

    Parameters
    ----------
    X : array-like, frame, sparse matrix or SparseRows
    name : str
        What messages call the argument.
    keep_sparse : bool
        Whether a frame of sparse columns is read as sparse rows, and not as an array.
    """

    #: How categories are read as numbers, which only a ``MixedTable`` does.
    encoding: Mapping[str, Array] = MappingProxyType({})

    def __init__(self, X: Any, name: str = "X", keep_sparse: bool = False) -> None:
        self.name, self._original = name, X
        self.frame: Frame | None = None
        is_plain = type(X) is np.ndarray and not X.dtype.hasobject
        self._source: Any = X if is_plain else self._sliceable(X, keep_sparse)
        self.shape: tuple[int, ...] = self._source.shape

    def _sliceable(self, X: Any, keep_sparse: bool) -> Any:
        """``X`` in a form whose rows are cheap to take. If it is a frame, this notes that."""
        if is_sparse(X):
            require_matrix(X.shape, self.name)
            return as_csr(X)
        if (frame := as_frame(X, self.name)) is None:
            is_matrix = len(getattr(X, "shape", ())) >= 2 and hasattr(X, "__getitem__")
            return X if is_matrix else as_array(X, self.name)
        if frame.holds_vectors():
            return as_array(frame.column(0), self.name)
        self.frame = frame
        matrix = frame.sparse_matrix() if keep_sparse else None
        return frame if matrix is None else as_csr(matrix)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, RowError) and isinstance(error.column, int) and self.frame:
            error.column = self.frame.names[error.column]

    def require_rows(self) -> Self:
        """This table, if it is a matrix with at least one row and one column."""
        shape = self.shape
        if len(shape) == 2 and shape[0] > 0 and shape[1] > 0:
            return self
        if len(shape) > 2:
            raise ValueError(f"Found array with dim {len(shape)}, but X must have two dimensions")
        if len(shape) < 2:
            self.read()  # which refuses what is no array at all
            require_matrix(shape, self.name)
        if math.isnan(sum(shape)):
            raise ValueError(
                f"The chunk sizes of {self.name} are unknown; call its compute_chunk_sizes() "
                "first, or use fastkd.dask"
            )
        lacking = "feature" if shape[0] else "sample"
        raise ValueError(
            f"Found array with 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required."
        )

    def read(self, rows: slice = EVERY_ROW) -> Rows:
        """Some consecutive rows, which may share memory with the argument."""
        source = self._source
        if rows is not EVERY_ROW and rows.stop - rows.start < self.shape[0]:
            source = source.take(rows) if isinstance(source, Frame) else source[rows]
        if type(source) is not np.ndarray:
            if isinstance(source, SparseRows):
                return source
            if is_sparse(source):
                return as_sparse_rows(source)
            is_frame = isinstance(source, Frame)
            source = source.values(self.name) if is_frame else as_array(source, self.name)
        if source.dtype.kind in "mM":
            if (missing := np.isnat(source)).any():
                raise error_at(missing, f"Input {self.name} contains NaT, first in row {{row}}")
            source = source.astype(np.int64)
        return as_points(source, self.name)

    def read_to_store(self) -> Rows:
        """As ``read_to_index``, but a matrix of int8, uint8 or float16 keeps its type."""
        source = self._source
        is_narrow = isinstance(source, np.ndarray) and source.dtype in _NARROW_TYPES
        if not is_narrow or source.ndim != 2 or len(source) > MAX_ROWS:
            return self.read_to_index()
        rows: Rows = np.require(as_array(source, self.name), None, ["C_CONTIGUOUS", "ALIGNED"])
        return rows

    def read_to_index(self) -> Rows:
        """All the rows, if an index can hold them and float64 can tell their values apart."""
        if self.shape and self.shape[0] > MAX_ROWS:
            raise ValueError(f"an index holds at most {MAX_ROWS:,} rows, got {self.shape[0]:,}")
        with self:
            rows = self.read()
            if rows is not self._original:
                require_matrix(rows.shape, self.name)
                for number in self._rounded_columns(rows):
                    self._require_distinct(number)
        return rows

    def require_dense(self) -> "Table":
        """This table, unless it is sparse."""
        if type(self._source) is not np.ndarray and is_sparse(self._source):
            as_array(self._source, self.name)  # which has the message
        return self

    def read_finite(self, to_index: bool = False) -> Points:
        """All the rows, which must be dense and finite."""
        self.require_dense()
        with self:
            points = cast(Points, self.read_to_index() if to_index else self.read())
            require_finite(points, self.name)
        return points

    def owns(self, rows: Rows) -> bool:
        """Whether ``rows``, which were read from this table, are certainly a private copy."""
        original = self._original
        is_array = isinstance(original, np.ndarray) and isinstance(rows, np.ndarray)
        return is_array and not np.may_share_memory(original, rows)

    def take(self, rows: Indices) -> Any:
        """Some rows by position, in the argument's own kind of container where that is possible.

        A list's rows become an array: of floats, unless some columns hold categories.
        """
        if self.frame:
            return self.frame.take(rows).native()
        if isinstance(self._original, list | tuple) and not self.encoding:
            return Table(self._source[rows]).read()
        labelled = take_labelled(self._original, rows)  # a column of vectors
        return self._source[rows] if labelled is None else labelled

    def part(self, rows: slice) -> Any:
        """Some consecutive rows as a frame or an array, with their values as they were given."""
        if self.frame:
            return self.frame.take(rows).native()
        return self._source[rows]

    def row_bytes(self) -> int:
        """About how much memory a row takes once it has been read."""
        source = self._source
        if type(source) is np.ndarray or not (is_sparse(source) or isinstance(source, SparseRows)):
            return 8 * self.shape[1]
        return 8 * (2 * int(source.indptr[-1]) // self.shape[0])

    def time_unit(self) -> str | None:
        """The dtype of the values if they are times, which are read as counts of its unit."""
        source = self._source
        if self.frame is not None and source is self.frame:
            source = self.frame.take(slice(0, 1)).column(0) if self.frame.is_temporal() else None
        dtype = getattr(source, "dtype", None)
        return dtype.name if isinstance(dtype, np.dtype) and dtype.kind in "mM" else None

    def _rounded_columns(self, rows: Rows) -> Iterable[int]:
        """The columns whose values may have lost digits on their way to float64."""
        dtype = getattr(self._source, "dtype", None)
        if isinstance(dtype, np.dtype) and isinstance(rows, np.ndarray) and dtype.itemsize > 8:
            return range(rows.shape[1])
        if self._source is self._original and getattr(dtype, "kind", "") == "f":
            return ()
        return [*_huge_columns(rows), *(self.frame.long_doubles() if self.frame else ())]

    def _require_distinct(self, number: int) -> None:
        if self.frame:
            column = self.frame.present(number)
        elif is_sparse(self._source):
            column = self._source.data[self._source.indices == number]
        elif self._source.dtype.kind == "f" and _holds_objects(self._original):
            # NumPy has already rounded the integers that it found among floats.
            column = np.array([row[number] for row in self._original], object)
        else:
            column = np.asarray(self._source[:, number])
        if column.dtype.hasobject:
            column = column[[not is_missing(value) for value in column]]
        rounded = column.astype(np.float64)
        order = rounded.argsort()
        rounded, column = rounded[order], column[order]
        merged = np.flatnonzero((rounded[1:] == rounded[:-1]) & (column[1:] != column[:-1]))
        if len(merged) and np.isfinite(rounded[merged[0]]):
            raise RowError(
                f"In column {{column}}, {self.name} holds {column[merged[0]]!s} and "
                f"{column[merged[0] + 1]!s}, which float64 cannot tell apart. Subtract the "
                "column's smallest value first, or use a coarser unit",
                0,
                number,
            )


def _huge_columns(rows: Rows) -> Any:
    """The numbers of the columns that reach beyond the integers that float64 holds."""
    values = rows.values if isinstance(rows, SparseRows) else rows
    is_narrow = values.dtype != np.float64
    if is_narrow or max(values.max(initial=0), -values.min(initial=0)) < EXACT_INTEGERS:
        return []
    huge = np.abs(values) >= EXACT_INTEGERS
    if isinstance(rows, SparseRows):
        return np.unique(rows.columns[huge]).tolist()
    return np.flatnonzero(huge.any(axis=0)).tolist()


def _holds_objects(X: Any) -> bool:
    return isinstance(X, list | tuple) or getattr(getattr(X, "dtype", None), "kind", "") == "O"
