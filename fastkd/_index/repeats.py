"""Finding the queries that repeat, so that each is answered once."""

import math

import numpy as np

from fastkd._core.distinct import number_bytes
from fastkd._index.images import sample_rows
from fastkd._input.arrays import Array, Indices

_FEWEST_SAMPLED_REPEATS = 12


def number_distinct(points: Array) -> tuple[Indices, Array]:
    """The first row of each distinct point, and each row's number among those."""
    numbers = np.empty(len(points), np.int32)
    return number_bytes(points.view(np.uint8), numbers), numbers


def seem_to_repeat(points: Array) -> bool:
    """Whether a sample suggests that the queries repeat enough to be worth numbering.

    If every query came three times, a sample of this size would hold about 16 equal pairs, as in
    the birthday problem. A few points that make up half of the sample are enough too.
    """
    sample = sample_rows(points, 4 * math.isqrt(len(points)))
    counts = np.bincount(number_distinct(sample)[1])
    return int((counts > 1).sum()) >= _FEWEST_SAMPLED_REPEATS or 2 * len(counts) < len(sample)
