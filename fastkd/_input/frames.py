"""Reading data frames of any library, through narwhals."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from fastkd._core import RowError
from fastkd._input.arrays import Array, Bools, Indices, NotRealError, as_points

# Reading pandas' dtypes takes longer than converting so few values to see what they are.
_FEW_VALUES = 2000


class Frame:
    """A frame's column names, rows and values.

    narwhals refuses repeated names, which pandas allows. Such a frame is wrapped with its columns
    numbered, and ``header`` keeps their real names.
    """

    def __init__(self, frame: Any, header: Any = None) -> None:
        self._frame, self._header = frame, header
        self.names: list[Any] = list(frame.columns if header is None else header)
        self.shape: tuple[int, int] = frame.shape

    @cached_property
    def _dtypes(self) -> dict[Any, list[int]]:
        """The numbers of the columns of each dtype."""
        numbers = defaultdict(list)
        for number, kind in enumerate(self._frame.schema.values()):
            numbers[kind].append(number)
        return numbers

    def take(self, rows: slice | Indices) -> "Frame":
        """Some of the rows, by position."""
        return Frame(self._frame[rows, :], self._header)

    def native(self) -> Any:
        """The frame as its own library has it."""
        native = self._frame.to_native()
        return native if self._header is None else _renamed(native, self._header)

    def column(self, number: int) -> Array:
        """One column, in its own dtype."""
        values: Array = self._frame[:, number].to_numpy()
        return values

    def present(self, number: int) -> Array:
        """One column without its missing values, which would turn its integers into floats."""
        values: Array = self._frame[:, number].drop_nulls().to_numpy()
        return values

    def values(self, name: str) -> Array:
        """All the values as a matrix."""
        if self.shape[0] * self.shape[1] < _FEW_VALUES and self._frame.implementation.is_pandas():
            few: Array = self.native().to_numpy()
            if few.dtype.kind in "biuf":
                return few
        if self.is_temporal() or all(kind.is_integer() or kind.is_float() for kind in self._dtypes):
            return np.asarray(self._frame.to_numpy())
        # Converted together, columns of mixed kinds would become a Python object for each value.
        parts = [self._points(kind, numbers, name) for kind, numbers in self._dtypes.items()]
        points = np.empty(self.shape, np.result_type(*parts))
        for numbers, part in zip(self._dtypes.values(), parts):
            points[:, numbers] = part
        return points

    def is_temporal(self) -> bool:
        """Whether all the columns hold times, of one type and unit."""
        return len(self._dtypes) == 1 and all(kind.is_temporal() for kind in self._dtypes)

    def categorical(self) -> Bools:
        """Which columns hold text, categories or booleans."""
        import narwhals.stable.v2 as nw

        kinds = (nw.String, nw.Categorical, nw.Enum, nw.Boolean)
        # pandas keeps text, but numbers with gaps too, in columns of any objects.
        return np.array(
            [
                kind in kinds or (kind == nw.Object and _has_categories(self.column(number)))
                for number, kind in enumerate(self._frame.schema.values())
            ]
        )

    def long_doubles(self) -> list[int]:
        """The numbers of the columns of long doubles, for which narwhals has no dtype."""
        import narwhals.stable.v2 as nw

        unknown = self._dtypes.get(nw.Unknown(), [])
        return [number for number in unknown if self.column(number).dtype == np.longdouble]

    def holds_vectors(self) -> bool:
        """Whether the frame is one column that has a vector in each row."""
        return self.shape[1] == 1 and np.ndim(self.take(slice(0, 1)).column(0).tolist()) == 2

    def sparse_matrix(self) -> Any:
        """An equal SciPy matrix if all the columns are sparse, which narwhals cannot tell."""
        native = self.native()
        if not hasattr(type(native), "sparse"):
            return None
        omits_zeros = all(getattr(dtype, "fill_value", 1) == 0 for dtype in native.dtypes.array)
        return native.sparse.to_coo() if omits_zeros else None

    def _points(self, kind: Any, numbers: list[int], name: str) -> Array:
        """The columns that have these ``numbers``, and are all of one ``kind``."""
        if kind.is_nested() or kind.is_temporal():
            message = f"Column {{column}} of {name} holds vectors or times; convert it to numbers"
            raise NotRealError(message, 0, numbers[0])
        values = self._frame[:, numbers].to_numpy()
        try:
            # Text as objects gets a message that shows it and its place.
            return as_points(values.astype(object) if values.dtype.kind in "SUT" else values, name)
        except RowError as error:
            error.column = numbers[int(error.column or 0)]
            raise


def as_frame(X: Any, name: str) -> Frame | None:
    """``X`` as a ``Frame``, or None if it is some other container."""
    if isinstance(X, np.ndarray | list | tuple | float | int):
        return None
    if hasattr(type(X), "__dask_graph__"):
        if not hasattr(X, "columns"):
            return None
        raise TypeError(f"{name} is a Dask frame; compute it first, or use fastkd.dask")

    import narwhals.stable.v2 as nw

    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError:
        if not hasattr(X, "iloc"):
            raise
        return Frame(nw.from_native(_renamed(X, range(X.shape[1]))), X.columns)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame, {type(X).__name__}; collect it first")
    if not isinstance(frame, nw.DataFrame):
        if not (hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", ())) == 2):
            return None
        frame = nw.from_arrow(X, backend="pyarrow")
    return Frame(frame)


def take_labelled(y: Any, rows: Indices) -> Any:
    """Some rows of a series or a frame, in the same kind of container; None for any other."""
    if isinstance(y, np.ndarray | list | tuple):
        return None
    import narwhals.stable.v2 as nw

    wrapped = nw.from_native(y, eager_only=True, allow_series=True, pass_through=True)
    return wrapped[rows].to_native() if isinstance(wrapped, nw.Series | nw.DataFrame) else None


def _renamed(frame: Any, header: Any) -> Any:
    """A pandas frame with other names for its columns. ``set_axis`` would copy the values."""
    renamed = frame.copy(deep=False)
    renamed.columns = header
    return renamed


def _has_categories(objects: Array) -> bool:
    return any(isinstance(value, str | bytes | bool | np.bool_) for value in objects)
