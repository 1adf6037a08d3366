"""Turning what users pass into the arrays that the kernels read.

Some messages are worded to match the phrases that SciPy's and scikit-learn's tests look for.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Points: TypeAlias = NDArray[np.float32] | NDArray[np.float64]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_VALUES_PER_CHECK = 1 << 20
_FEW_VALUES = 2000  # quicker to convert one by one than to read a frame's dtypes


class NotRealError(TypeError, ValueError):
    """Values that are not real numbers, for which SciPy and scikit-learn raise different types."""


def as_points(values: Any, name: str, first_row: int = 0) -> Points:
    """``values`` as a C-contiguous float32 or float64 array of the same shape and numbers.

    A clean array is returned as it is. NaN and infinity pass: see ``require_finite``.
    Messages number the rows from ``first_row``.
    """
    array = values if type(values) is np.ndarray else _as_array(values, name, first_row)
    dtype = array.dtype
    if dtype is _FLOAT64 or dtype is _FLOAT32:
        flags = array.flags
        if flags.c_contiguous and flags.aligned:
            return array
    if dtype.kind == "O":
        return _objects_as_points(array, name, first_row)
    if dtype.kind == "c":
        raise NotRealError(f"Complex data not supported: {name} holds complex data")
    if dtype.kind not in "biuf":
        raise NotRealError(f"{name} must hold real numbers, got dtype {dtype}; convert it first")
    storage = _FLOAT32 if np.can_cast(dtype, _FLOAT32) else _FLOAT64
    with np.errstate(over="ignore"):  # a long double that overflows is refused as infinite
        return np.require(array, storage, ["C_CONTIGUOUS", "ALIGNED"]).reshape(array.shape)


def as_matrix(values: Any, name: str) -> Points:
    """``as_points``, for input that must have a row for each point and at least one column."""
    points = as_points(values, name)
    require_matrix(points.shape, name)
    return points


def require_matrix(shape: tuple[int, ...], name: str) -> None:
    """Raise a ``ValueError`` unless ``shape`` has two axes and at least one column."""
    if len(shape) != 2:
        raise ValueError(
            f"Expected 2D array for {name}, got {len(shape)}D array of shape {shape} instead. "
            "Reshape your data with reshape(-1, 1) if it has a single feature, "
            "or with reshape(1, -1) if it is a single point."
        )
    if shape[1] == 0:
        raise ValueError(
            f"{name} has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )


def require_finite(points: Points, name: str, first_row: int = 0) -> None:
    """Raise a ``ValueError`` that names the first row holding NaN or infinity.

    Rows are numbered from ``first_row``. The check needs a fixed working set.
    """
    step = max(1, _VALUES_PER_CHECK * len(points) // max(1, points.size))
    for start in range(0, len(points), step):
        finite = np.isfinite(points[start : start + step])
        if not finite.all():
            row = first_row + start + _first_row(~finite)
            raise ValueError(
                f"Input {name} contains NaN or infinity, first in row {row}; values must be finite"
            )


def _first_row(flags: Bools) -> int:
    return int(np.unravel_index(flags.argmax(), flags.shape or (1,))[0])


def _as_array(values: Any, name: str, first_row: int) -> NDArray[Any]:
    if isinstance(values, list | tuple):
        if values and isinstance(values[0], np.ndarray) and any(map(np.ma.is_masked, values)):
            values = np.ma.array(values)
    elif hasattr(type(values), "tocsr"):
        raise TypeError(f"Sparse data was passed for {name}, but dense data is required")
    elif hasattr(type(values), "iloc") and _would_become_objects(values):
        values = values.to_numpy(np.float64, na_value=np.nan)
    # NumPy's conversion drops a mask, and would expose the filler beneath it.
    if isinstance(values, np.ndarray) and np.ma.is_masked(values):
        row = first_row + _first_row(np.ma.getmaskarray(values))
        raise ValueError(f"Input {name} has masked entries, first in row {row}; drop or fill them")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from error


def _would_become_objects(frame: Any) -> bool:
    """Whether pandas would make an object of each number: beside booleans, or if nullable."""
    if not hasattr(frame, "to_numpy") or frame.ndim != 2 or frame.size < _FEW_VALUES:
        return False
    dtypes = set(frame.dtypes)
    kinds = {dtype.kind for dtype in dtypes}
    nullable = not all(isinstance(dtype, np.dtype) for dtype in dtypes)
    return kinds <= set("biuf") and (nullable or kinds > {"b"})


def _objects_as_points(array: NDArray[np.object_], name: str, first_row: int) -> Floats:
    try:
        return array.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        # NumPy says neither which value it could not convert nor where.
        for position, value in np.ndenumerate(np.atleast_1d(array)):
            try:
                float(value)
            except (TypeError, ValueError, OverflowError) as error:
                raise NotRealError(
                    f"Input {name} contains {value!r:.40} in row {first_row + position[0]}, "
                    f"which is missing (NaN) or not a real number: {error}"
                ) from None
        raise
