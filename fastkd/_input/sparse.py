"""Turning SciPy's sparse matrices into clean rows, without making them dense or changing them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastkd._core import RowError
from fastkd._input.arrays import (
    Floats,
    Indices,
    Points,
    as_points,
    error_in,
    not_finite_message,
    require_matrix,
)


@dataclass(eq=False)
class SparseRows:
    """A matrix in CSR form. Each row's columns ascend without repeats, and values are finite."""

    indptr: Indices
    columns: NDArray[np.int32] | NDArray[np.int64]
    values: Floats
    shape: tuple[int, int]

    @classmethod
    def from_dense(cls, points: Points) -> "SparseRows":
        """The non-zero entries of finite ``points``."""
        rows, columns = np.nonzero(points)
        indptr = np.searchsorted(rows, np.arange(len(points) + 1))
        values = points[rows, columns].astype(np.float64)
        return cls(
            indptr, _narrow(columns, points.shape[1]), values, (len(points), points.shape[1])
        )

    @classmethod
    def stacked(cls, parts: Sequence["SparseRows"]) -> "SparseRows":
        """The rows of all the parts, in new arrays."""
        indptr = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]).cumsum()
        columns: Any = np.concatenate([part.columns for part in parts])
        values = np.concatenate([part.values for part in parts])
        return cls(indptr, columns, values, (len(indptr) - 1, parts[0].shape[1]))

    def __getitem__(self, rows: slice | Indices) -> "SparseRows":
        """Some of the rows. Those of a slice share memory with these."""
        starts, stops = self.indptr[:-1][rows], self.indptr[1:][rows]
        indptr = np.append(0, np.cumsum(stops - starts))
        entries: slice | Indices
        if isinstance(rows, slice) and len(starts):
            entries = slice(starts[0], stops[-1])
        else:
            entries = np.arange(indptr[-1]) + np.repeat(starts - indptr[:-1], stops - starts)
        shape = (len(starts), self.shape[1])
        return SparseRows(indptr, self.columns[entries], self.values[entries], shape)

    def to_dense(self) -> Floats:
        """The rows as an array."""
        points = np.zeros(self.shape)
        points[np.repeat(np.arange(len(points)), np.diff(self.indptr)), self.columns] = self.values
        return points

    def row_of(self, entry: int | np.intp) -> int:
        """The row that holds ``values[entry]``."""
        return int(np.searchsorted(self.indptr, entry, side="right")) - 1

    def copy(self) -> "SparseRows":
        """Equal rows that share no memory with these."""
        return SparseRows(self.indptr.copy(), self.columns.copy(), self.values.copy(), self.shape)

    def to_scipy(self) -> Any:
        """An equal ``csr_array`` that shares no memory with these rows."""
        from scipy.sparse import csr_array

        return csr_array((self.values, self.columns, self.indptr), self.shape, copy=True)

    def deviations(self) -> Floats:
        """Each column's standard deviation (ddof=0), with 1 for a constant column."""
        n_rows, n_columns = self.shape
        largest = np.zeros(n_columns)
        np.maximum.at(largest, self.columns, np.abs(self.values))
        # In these units no square overflows, and a constant column sums exactly.
        units = np.where(largest > 0, largest, 1.0)
        scaled = self.values / units[self.columns]
        means = np.bincount(self.columns, scaled, n_columns) / n_rows
        n_zeros = n_rows - np.bincount(self.columns, minlength=n_columns)
        squares = np.bincount(self.columns, (scaled - means[self.columns]) ** 2, n_columns)
        deviations = units * np.sqrt((squares + n_zeros * means**2) / n_rows)
        return np.where(deviations > 0, deviations, 1.0)

    def divided_by(self, divisors: Floats) -> "SparseRows":
        """These rows with each column divided by its own number."""
        with np.errstate(over="ignore", under="ignore"):
            values = self.values / divisors[self.columns]
        if (overflowed := np.isinf(values)).any():
            row = self.row_of(overflowed.argmax())
            raise RowError("Row {row} of X overflows float64 when it is standardized", row)
        return SparseRows(self.indptr, self.columns, values, self.shape)


def as_sparse_rows(X: Any) -> SparseRows:
    """A SciPy matrix's rows, with repeated entries summed and stored zeros kept.

    The result may share memory with ``X``.
    """
    require_matrix(X.shape, "X")
    matrix = as_csr(X)
    rows = _checked_rows(matrix.indptr, matrix.indices, matrix.data, matrix.shape)
    if not _columns_ascend(rows):
        # A new matrix has no cached, and perhaps stale, belief that it is in order already.
        matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), X.shape, copy=True)
        matrix.sum_duplicates()
        rows = _checked_rows(matrix.indptr, matrix.indices, matrix.data, matrix.shape)
    return rows


def restore_rows(fields: Mapping[str, Any]) -> SparseRows:
    """The rows whose ``vars`` were stored, checked as new input would be."""
    indptr, columns, values = (np.asarray(fields[key]) for key in ("indptr", "columns", "values"))
    rows = _checked_rows(indptr, columns, values, fields["shape"])
    return rows if _columns_ascend(rows) else as_sparse_rows(rows.to_scipy())


def as_csr(X: Any) -> Any:
    """``X`` in the format whose rows can be sliced."""
    # SciPy's conversions trust the indices, which anyone can have overwritten.
    if X.format == "csc":
        _require_structure(X.indptr, X.indices, len(X.data), X.shape[::-1])
    elif X.format == "coo":
        X = type(X)((X.data, (X.row, X.col)), X.shape)
    return X.tocsr()


def _checked_rows(indptr: Any, columns: Any, values: Any, shape: tuple[int, int]) -> SparseRows:
    """CSR arrays, checked in all but the order of their columns."""
    _require_structure(indptr, columns, len(values), shape)
    rows = SparseRows(
        np.require(indptr, np.intp, ["C", "A"]),
        _narrow(columns[: indptr[-1]], shape[1]),
        np.asarray(as_points(values[: indptr[-1]], "X"), np.float64),
        (int(shape[0]), int(shape[1])),
    )
    finite = np.isfinite(rows.values)
    if not finite.all():
        entry = finite.argmin()
        raise error_in((rows.row_of(entry), int(rows.columns[entry])), not_finite_message("X"))
    return rows


def _columns_ascend(rows: SparseRows) -> bool:
    """Whether each row's columns are in order and distinct."""
    in_order = np.ones(len(rows.columns) + 1, bool)
    np.greater(rows.columns[1:], rows.columns[:-1], out=in_order[1:-1])
    in_order[rows.indptr] = True
    return bool(in_order.all())


def _require_structure(indptr: Any, columns: Any, n_values: int, shape: tuple[int, int]) -> None:
    if not (
        indptr.shape == (shape[0] + 1,)
        and columns.shape == (n_values,)
        and indptr.dtype.kind in "iu"
        and columns.dtype.kind in "iu"
        and indptr[0] == 0
        and indptr[-1] <= n_values
        and (indptr[:-1] <= indptr[1:]).all()
        and columns[: indptr[-1]].min(initial=0) >= 0
        and columns[: indptr[-1]].max(initial=0) < shape[1]
    ):
        raise ValueError("The sparse matrix X is damaged: its indices do not fit its shape")


def _narrow(columns: Any, n_columns: int) -> NDArray[np.int32] | NDArray[np.int64]:
    return np.require(columns, np.int32 if n_columns < 2**31 else np.int64, ["C", "A"])
