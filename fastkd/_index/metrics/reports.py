"""From a kernel's values to the distances that users see, and from their radii back."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastkd._input.arrays import Floats

_ROUNDING_STEPS = np.arange(-8, 9)


class Report(NamedTuple):
    """How a kernel's values become distances. Both functions also get the number of columns."""

    to_distances: Callable[[Floats, int], object]  # in place
    from_radius: Callable[[Floats, int], Floats]  # the inverse, up to rounding

    def kernel_radius(self, radius: float | Floats, n_columns: int) -> float | Floats:
        """For each radius, the largest value of the kernel that is reported as within it."""
        if isinstance(radius, np.ndarray):
            return self.kernel_radii(radius, n_columns)
        return radius if radius == math.inf else _one_kernel_radius(self, radius, n_columns)

    def kernel_radii(self, radius: Floats, n_columns: int) -> Floats:
        """The same for a vector, which is never remembered."""
        with np.errstate(over="ignore", under="ignore"):
            estimate = np.abs(self.from_radius(radius, n_columns))
            # Non-negative floats in order are consecutive integers, so these are its neighbours.
            bits = np.asarray(estimate).view(np.int64)[..., None] + _ROUNDING_STEPS
            candidates = np.clip(bits, 0, np.float64(np.inf).view(np.int64)).view(np.float64)
            candidates[..., -1] = np.inf  # which is inside if the greatest distance is
            reported = candidates.copy()
            self.to_distances(reported, n_columns)
        return np.asarray(np.where(reported <= radius[..., None], candidates, -1.0).max(axis=-1))


@functools.lru_cache
def _one_kernel_radius(report: Report, radius: float, n_columns: int) -> float:
    """Finding it takes longer than a one-row search, and callers keep to the same radius."""
    return float(report.kernel_radii(np.array([radius]), n_columns)[0])


def _chords_to_arcs(chords: Floats, _: int) -> None:
    """Replace each chord of the unit sphere by the angle that it spans."""
    chords *= 0.5
    np.arcsin(np.minimum(chords, 1.0, out=chords), out=chords)
    chords *= 2.0


# Between unit vectors, the squared chord is twice the cosine distance.
HALF = Report(
    lambda squares, _: np.minimum(np.multiply(squares, 0.5, out=squares), 2.0, out=squares),
    lambda radius, _: 2 * radius,
)
FRACTION = Report(
    lambda counts, n_columns: np.divide(counts, n_columns, out=counts),
    lambda radius, n_columns: radius * n_columns,
)
ARC = Report(_chords_to_arcs, lambda radius, _: 2 * np.sin(np.minimum(radius, math.pi) / 2))
