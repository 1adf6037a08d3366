"""Turning SciPy's sparse matrices into clean rows, without making them dense or changing them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastkd._input.arrays import Floats, Indices, Points, as_points, require_matrix


class SparseRows(NamedTuple):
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

    def dense_block(self, start: int, stop: int) -> Floats:
        """Rows ``start`` to ``stop`` as an array."""
        indptr = self.indptr[start : stop + 1]
        entries = slice(indptr[0], indptr[-1])
        block = np.zeros((len(indptr) - 1, self.shape[1]))
        rows = np.repeat(np.arange(len(block)), np.diff(indptr))
        block[rows, self.columns[entries]] = self.values[entries]
        return block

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

    def divided_by(self, divisors: Floats, first_row: int) -> "SparseRows":
        """These rows with each column divided by its own number."""
        with np.errstate(over="ignore", under="ignore"):
            values = self.values / divisors[self.columns]
        if (overflowed := np.isinf(values)).any():
            row = first_row + self.row_of(overflowed.argmax())
            raise ValueError(f"Row {row} of X overflows float64 when it is standardized")
        return self._replace(values=values)


def is_sparse(X: object) -> bool:
    """Whether ``X`` is one of SciPy's sparse types, found out without importing SciPy."""
    return hasattr(type(X), "tocsr")


def as_sparse_rows(X: Any, first_row: int = 0) -> SparseRows:
    """A SciPy matrix's rows, with repeated entries summed and stored zeros kept.

    The result may share memory with ``X``. Errors number the rows from ``first_row``.
    """
    require_matrix(X.shape, "X")
    matrix = as_csr(X)
    rows = _checked_rows(matrix.indptr, matrix.indices, matrix.data, matrix.shape, first_row)
    if not _columns_ascend(rows):
        # A new matrix has no cached, and perhaps stale, belief that it is in order already.
        matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), X.shape, copy=True)
        matrix.sum_duplicates()
        rows = _checked_rows(matrix.indptr, matrix.indices, matrix.data, matrix.shape, first_row)
    return rows


def restore_rows(fields: Mapping[str, Any]) -> Any:
    """The SciPy matrix for a pickled ``SparseRows._asdict()``."""
    try:
        indptr, columns, values = (np.asarray(fields[key]) for key in SparseRows._fields[:3])
        return _checked_rows(indptr, columns, values, fields["shape"], 0).to_scipy()
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(f"This fastkd pickle has damaged sparse rows: {error!r}") from error


def as_csr(X: Any) -> Any:
    """``X`` in the format whose rows can be sliced."""
    # SciPy's conversions trust the indices, which anyone can have overwritten.
    if X.format == "csc":
        _require_structure(X.indptr, X.indices, len(X.data), X.shape[::-1])
    elif X.format == "coo":
        X = type(X)((X.data, (X.row, X.col)), X.shape)
    return X.tocsr()


def _checked_rows(
    indptr: Any, columns: Any, values: Any, shape: tuple[int, int], first_row: int
) -> SparseRows:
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
        row = first_row + rows.row_of(finite.argmin())
        raise ValueError(
            f"Input X contains NaN or infinity, first in row {row}; values must be finite"
        )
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
