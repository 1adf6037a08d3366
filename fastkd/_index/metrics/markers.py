"""Telling no-data markers from measurements, so that they do not set a column's scale.

A marker is a value of at least 1e9 in magnitude that lies more than 1e7 typical gaps from its
column's median. The typical gap is the median of the non-zero distances from that median.
"""

from collections.abc import Iterator

import numpy as np

from fastkd._calls import warn
from fastkd._input.arrays import Bools, Floats, Points

_SMALLEST_MARKER = 1e9
_MARKER_GAPS = 1e7


def has_suspects(values: Floats) -> bool:
    """Whether any of ``values`` is large enough to be a marker, which is quick to find out."""
    return bool(max(values.max(), -values.min()) >= _SMALLEST_MARKER)


def find_markers(values: Floats, column: Floats) -> Bools:
    """Which of ``values`` are markers, judging by all or a sample of their finite ``column``."""
    if not has_suspects(values):
        return np.zeros(len(values), bool)
    # Halving is exact, and no difference of halves overflows.
    centre = _median(column) / 2
    gaps = np.abs(column / 2 - centre)
    limit = _MARKER_GAPS * _median(gaps[gaps > 0]) if gaps.any() else np.inf
    markers: Bools = (np.abs(values) >= _SMALLEST_MARKER) & (np.abs(values / 2 - centre) > limit)
    return markers


def measurements(points: Points, estimate: str) -> Iterator[Floats]:
    """Each column of finite ``points`` without its markers. It ends by warning of any."""
    marked = np.zeros(len(points), bool)
    for column in points.T:
        values = column.astype(np.float64)
        markers = find_markers(values, values)
        marked |= markers
        yield values[~markers] if markers.any() else values
    warn_of_markers(int(np.count_nonzero(marked)), estimate)


def warn_of_markers(n_rows: int, estimate: str) -> None:
    """Tell the user, if the markers of any rows were left out of an ``estimate``."""
    if n_rows:
        warn(
            f"{n_rows} row(s) of X hold values so far from the rest that they were taken for "
            f"no-data markers, and left out of {estimate}.",
            RuntimeWarning,
        )


def _median(values: Floats) -> float:
    """The lower one, since the mean of two markers may overflow."""
    return float(np.quantile(values, 0.5, method="lower"))
