"""Telling no-data markers from measurements, so that they do not set a feature's scale."""

import numpy as np

from fastkd.search.arrays import Floats, Points

_SAMPLE_ROWS = 256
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
    gaps = np.abs(values / 2 - _sample_median(values) / 2)
    if not gaps.any():
        return values
    return values[~suspects | (gaps <= _MARKER_GAPS * _sample_median(gaps[gaps > 0]))]


def _sample_median(values: Floats) -> float:
    sample = np.sort(values[:: len(values) // _SAMPLE_ROWS or 1])
    return float(sample[(len(sample) - 1) // 2])
