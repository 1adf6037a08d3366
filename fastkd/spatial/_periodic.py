"""Periodic boxes. The kernels expect every point inside the box, so points are wrapped here."""

from typing import Any

import numpy as np

from fastkd._input.arrays import Floats, Points, as_points


def as_boxsize(boxsize: Any, n_columns: int) -> Floats:
    """A read-only size for each axis, where 0 stands for an open one."""
    sizes = as_points(boxsize, "boxsize")
    if sizes.shape not in ((), (1,), (n_columns,)):
        raise ValueError(f"boxsize must be one number or {n_columns}, got shape {sizes.shape}")
    if not (np.isfinite(sizes) & (sizes >= 0)).all():
        raise ValueError(f"boxsize must be finite and not negative (0 is open), got {boxsize!r}")
    per_axis = np.full(n_columns, sizes, np.float64)
    per_axis.flags.writeable = False
    return per_axis


def period_of(boxsize: Floats | None) -> Floats | None:
    """The ``period`` of a kernel in this box."""
    if boxsize is None or not boxsize.any():
        return None
    return np.where(boxsize > 0, boxsize, np.inf)


def wrap(points: Points, period: Floats) -> Points:
    """``points`` inside the box: themselves if they are, otherwise a float64 copy."""
    if points.size == 0 or (points.min() >= 0 and float(points.max()) < period.min()):
        return points
    wrapped = points
    for axis in np.flatnonzero(np.isfinite(period)):
        size, column = float(period[axis]), points[:, axis]
        if column.min() >= 0 and float(column.max()) < size:
            continue
        if wrapped is points:
            wrapped = points.astype(np.float64)
        column = wrapped[:, axis]
        outside = np.flatnonzero((column < 0) | (column >= size))
        with np.errstate(invalid="ignore"):  # infinity becomes NaN, which the search refuses
            remainder = column[outside] % size
        # The remainder of a tiny negative number rounds up to the size itself.
        column[outside] = np.where(remainder == size, 0.0, remainder)
    return wrapped
