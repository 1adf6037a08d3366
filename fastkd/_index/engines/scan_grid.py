"""Fitting the scan's grid of levels to a sample. Any grid is correct; a good one is fast."""

import math
from typing import NamedTuple

import numpy as np

from fastkd._input.arrays import Floats, Indices, Points

_SMALLEST_SAMPLE, _LARGEST_SAMPLE = 32, 512
_WILD = 16  # times as far out as three quarters of the rows
_BYTE_MIDDLE = 127


class Grid(NamedTuple):
    """The point at the middle level, and the distance between levels."""

    centre: Floats
    step: float


def sample_numbers(n_rows: int, count: int, offset: int = 0) -> Indices:
    """Numbers from all over ``range(n_rows)``; an ``offset`` of that many gives others."""
    # Multiples of the golden section spread evenly without falling in with any period.
    places = np.arange(offset, offset + count) * ((math.sqrt(5) - 1) / 2)
    numbers: Indices = ((places - np.floor(places)) * n_rows).astype(np.intp)
    return numbers


def sample_rows(points: Points, count: int, offset: int = 0) -> Points:
    """The rows with those numbers, or all if there are no more than ``count``."""
    if len(points) <= count:
        return points
    return points.take(sample_numbers(len(points), count, offset), axis=0)


def ordinary_rows(sample: Points) -> tuple[Points, Points]:
    """The sample without no-data markers and the like, and a median of each column."""
    median = np.sort(sample, axis=0)[len(sample) // 2]
    reach = _reach(sample, median)
    usual = _quantile(reach, 0.75)
    return (sample[reach / _WILD <= usual] if usual else sample), median


def fit_grid(points: Points, middle: int, chunk_axes: int, wraps_at: float) -> Grid:
    """The finest grid that holds nearly all the rows in ``middle`` steps each way.

    Unless ``wraps_at`` is 0, rows are hardly ever that many steps apart within ``chunk_axes``.
    """
    size = min(max(len(points) // 32, _SMALLEST_SAMPLE), _LARGEST_SAMPLE)
    sample, median = ordinary_rows(sample_rows(points, size).astype(np.float64))
    low, high = sample.min(axis=0), sample.max(axis=0)
    half_range = float((high / 2 - low / 2).max())
    half_width = min(half_range, 1.1 * _quantile(_reach(sample, median), 0.95) or half_range)
    # Stay near the median, but waste no levels beyond one end while the other is cut off.
    ends = low + half_width, high - half_width
    centre: Floats = np.clip(median, np.minimum(*ends), np.maximum(*ends))
    # Levels beyond a byte's go half to a finer step and half to the tails.
    half_width = min(half_width * math.sqrt(max(middle / _BYTE_MIDDLE, 1)), 1e300)
    step = max(half_width / middle, 1e-300) if half_width else 1.0
    if wraps_at:
        with np.errstate(over="ignore", under="ignore"):
            levels = np.clip(sample - centre, -half_width, half_width) / step
            gaps = np.square(levels - np.roll(levels, 1, axis=0))
        chunks = np.add.reduceat(gaps, np.arange(0, gaps.shape[1], chunk_axes), axis=1)
        step = min(step * max(1.08 * math.sqrt(chunks.max()) / wraps_at, 1), 1e300)
    return Grid(centre, step)


def _reach(sample: Points, median: Points) -> Points:
    with np.errstate(over="ignore"):
        reach: Points = np.abs(sample - median).max(axis=1)
    return reach


def _quantile(values: Points, share: float) -> float:
    return float(np.sort(values)[int(share * len(values))])
