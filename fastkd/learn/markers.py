"""Telling no-data markers from measurements, so that they do not set a feature's scale."""

import numpy as np

from fastkd._input.arrays import Floats, Points

# A marker is at least this large, and this many typical gaps from its column's median.
_SMALLEST_MARKER = 1e20
_MARKER_GAPS = 1e7


def measurements(column: Points) -> Floats:
    """The values of a finite ``column`` that are not markers."""
    values = column.astype(np.float64)
    suspects = np.abs(values) >= _SMALLEST_MARKER
    if not suspects.any():
        return values
    # Halving is exact, and no difference of halves overflows.
    gaps = np.abs(values / 2 - _median(values) / 2)
    if not gaps.any():
        return values
    return values[~suspects | (gaps <= _MARKER_GAPS * _median(gaps[gaps > 0]))]


def _median(values: Floats) -> float:
    """The lower one, since the mean of two markers may overflow."""
    return float(np.quantile(values, 0.5, method="lower"))
