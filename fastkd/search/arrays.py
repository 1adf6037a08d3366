"""Turning what users pass into the arrays that the kernels read."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Points: TypeAlias = NDArray[np.float32] | NDArray[np.float64]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]


def as_points(values: Any, name: str) -> Points:
    """``values`` as a C-contiguous float32 or float64 array of the same shape and numbers."""
    array = np.asarray(values)
    return np.asarray(array, np.float32 if np.can_cast(array.dtype, np.float32) else np.float64, "C")


def require_finite(points: Points, name: str) -> None:
    """Raise a ``ValueError`` that names the first row holding NaN or infinity."""
    finite = np.isfinite(points).all(axis=-1)
    if not finite.all():
        raise ValueError(f"Input {name} contains NaN or infinity, first in row {finite.argmin()}")
