"""Turning what users pass into the arrays that the kernels read.

Some messages are worded to match the phrases that SciPy's and scikit-learn's tests look for.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastkd._core import RowError

Array: TypeAlias = NDArray[Any]
Points: TypeAlias = NDArray[np.float32] | NDArray[np.float64]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]

EXACT_INTEGERS = 2.0**53  # float64 holds every integer below this

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# As objects among numbers, NumPy would drop the unit of these, or their imaginary part.
_LOSSY_SCALARS = (np.datetime64, np.timedelta64, np.complexfloating)
_VALUES_PER_CHECK = 1 << 20
_ENCODE_TEXT = "Encode text as numbers first, such as by one-hot encoding"
_MISSING_ADVICE = ". For missing values, use the metric 'nan_euclidean' or 'gower', or KNNImputer"


class NotRealError(RowError, TypeError):
    """Values that are not real numbers, for which SciPy and scikit-learn raise different types."""


def as_points(values: Any, name: str) -> Points:
    """``values`` as a C-contiguous float32 or float64 array of the same shape and numbers.

    A clean array is returned as it is. NaN and infinity pass: see ``require_finite``.
    """
    array = values if type(values) is np.ndarray else as_array(values, name)
    dtype = array.dtype
    if dtype is _FLOAT64 or dtype is _FLOAT32:
        flags = array.flags
        if flags.c_contiguous and flags.aligned:
            return array
    if dtype.kind == "O":
        return _objects_as_points(array, name)
    if dtype.kind == "c":
        raise NotRealError(f"Complex data not supported: {name} holds complex data", 0)
    if dtype.kind not in "biuf":
        advice = _ENCODE_TEXT if dtype.kind in "SUT" else "Convert it first"
        raise NotRealError(f"{name} must hold real numbers, got dtype {dtype}. {advice}", 0)
    if dtype.itemsize <= 2:
        return array.astype(_FLOAT32, "C")
    storage = _FLOAT32 if np.can_cast(dtype, _FLOAT32) else _FLOAT64
    with np.errstate(over="ignore"):  # a long double that overflows is refused as infinite
        return np.require(array, storage, ["C_CONTIGUOUS", "ALIGNED"]).reshape(array.shape)


def as_array(values: Any, name: str) -> Array:
    """``values`` as an array of whatever dtype they have. A column of vectors becomes a matrix."""
    if isinstance(values, list | tuple):
        if values and isinstance(values[0], np.ndarray) and any(map(np.ma.is_masked, values)):
            values = np.ma.array(values)
    elif is_sparse(values):
        raise TypeError(f"Sparse data was passed for {name}, but dense data is required")
    # NumPy's conversion drops a mask, and would expose the filler beneath it.
    if isinstance(values, np.ndarray) and np.ma.is_masked(values):
        message = f"Input {name} has masked entries, first in row {{row}}; drop or fill them"
        raise error_at(np.ma.getmaskarray(values), message)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from error
    if array.dtype.kind == "O" and array.ndim == 1 and len(array) and np.ndim(array[0]) == 1:
        return as_array(array.tolist(), name)
    return array


def is_sparse(X: object) -> bool:
    """Whether ``X`` is one of SciPy's sparse types, found out without importing SciPy."""
    return hasattr(type(X), "tocsr")


def is_missing(value: Any) -> bool:
    """Whether ``value`` is None or is not equal to itself, as NaN, NaT and pandas' NA are not."""
    same = value == value
    return value is None or not (same is True or same is np.True_)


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


def require_finite(points: Points, name: str) -> None:
    """Raise a ``RowError`` at the first NaN or infinity. The check needs a fixed working set."""
    # Only the estimators call their argument X, and only they have a metric to choose.
    message = not_finite_message(name) + (_MISSING_ADVICE if name == "X" else "")
    _require_all(np.isfinite, points, message)


def require_no_infinity(points: Points, name: str) -> None:
    """The same where NaN stands for a missing value."""
    message = f"Input {name} contains infinity or a value too large, first in row {{row}}"
    _require_all(lambda values: ~np.isinf(values), points, message)


def _require_all(test: Callable[[Points], Bools], points: Points, message: str) -> None:
    step = max(1, _VALUES_PER_CHECK * len(points) // max(1, points.size))
    for start in range(0, len(points), step):
        passed = test(points[start : start + step])
        if not passed.all():
            error = error_at(~passed, message)
            error.row += start
            raise error


def not_finite_message(name: str) -> str:
    """The complaint about NaN or infinity in the argument called ``name``, for ``error_at``."""
    return f"Input {name} contains NaN or infinity, first in row {{row}}; values must be finite"


def error_at(flags: Bools, message: str) -> RowError:
    """An error at the row, and in a matrix the column, of the first of the ``flags``."""
    position = np.unravel_index(flags.argmax(), flags.shape or (1,))
    return error_in(tuple(map(int, position)), message)


def error_in(position: tuple[int, ...], message: str, kind: type[RowError] = RowError) -> RowError:
    """The same for a known ``position``, which starts with the row."""
    if len(position) == 2:
        return kind(message + " (see column {column})", *position)
    return kind(message, position[0])


def _objects_as_points(array: NDArray[np.object_], name: str) -> Floats:
    if not any(issubclass(kind, _LOSSY_SCALARS) for kind in set(map(type, array.flat))):
        with suppress(TypeError, ValueError, OverflowError):
            return array.astype(np.float64, order="C")
    if array.ndim == 0 and not isinstance(array.item(), int | str):
        kind = type(array.item()).__name__
        message = f"{name} must be an array, a list or a frame of numbers, but is a {kind}"
        raise NotRealError(message, 0)
    # NumPy says neither which value it could not convert nor where.
    position, value, cause = next(
        (position, value, cause)
        for position, value in np.ndenumerate(np.atleast_1d(array))
        if (cause := _why_not_real(value))
    )
    message = f"Input {name} contains {value!r:.40} in row {{row}}, which is {cause}"
    raise error_in(position, message, NotRealError)


def _why_not_real(value: Any) -> str | None:
    if isinstance(value, _LOSSY_SCALARS):
        return "not a real number. Convert it first"
    try:
        np.empty(1)[0] = value
    except (TypeError, ValueError, OverflowError) as error:
        is_text = isinstance(value, str | bytes)
        cause = f"text. {_ENCODE_TEXT}" if is_text else "missing (NaN) or not a real number"
        return f"{cause}: {error}"
    return None
