"""Boxes as queries: a row is inside one if its distance from it is 0."""

import numpy as np

from fastkd._index.kernels import outside_of
from fastkd._index.request import LIST, Request
from fastkd._input.arrays import Floats, Points, error_at

_LARGEST = np.finfo(np.float64).max


def request(
    lower: Points, upper: Points, period: Floats | None, nan_policy: str
) -> tuple[Request, tuple[int, ...]]:
    """The request for the rows between some corners, and the shape of that batch of boxes."""
    try:
        shape = np.broadcast_shapes(lower.shape, upper.shape, (1,))
    except ValueError:
        raise ValueError(
            f"lower and upper must have matching shapes, got {lower.shape} and {upper.shape}"
        ) from None
    low, high = (
        np.array(np.broadcast_to(corner, shape), np.float64, order="C").reshape(-1, shape[-1])
        for corner in (lower, upper)
    )
    missing = np.isnan(low) | np.isnan(high)
    if nan_policy != "omit" and missing.any():
        raise error_at(missing, "An edge of box {row} is NaN; use infinity to leave a side open")
    if period is not None:
        _require_unwrapped(low, high, period)
    # A query must be finite. Every row is, so the largest number serves for infinity.
    empty = missing | (low == np.inf)
    low[empty], high[empty] = 0, -1
    np.maximum(low, -_LARGEST, out=low)
    asked = Request(LIST, low, radius=0.0, kernel=outside_of(high), by_row=True, distances=False)
    return asked, shape[:-1]


def _require_unwrapped(low: Floats, high: Floats, period: Floats) -> None:
    """Raise if a box seems meant to continue across the boundary of a periodic axis."""
    crosses = ((low < 0) & (low > -np.inf)) | ((high > period) & (high < np.inf)) | (low > high)
    if (crosses := crosses & (period < np.inf)).any():
        raise error_at(
            crosses,
            "Box {row} crosses the periodic boundary. Boxes are not wrapped, so ask for its parts "
            "between 0 and boxsize",
        )
