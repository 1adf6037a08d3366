"""Principal components, for Euclidean scans of data whose columns are correlated.

An orthonormal projection brings no two points further apart, so the tiles may work on a few
components in place of all the columns. The basis only affects speed, and may be approximate.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastkd import _core
from fastkd._index.engines.scan_costs import (
    COMPONENTS,
    PROJECTION_SAMPLE,
    USUAL_K,
    check_time,
    tile_time,
)
from fastkd._index.engines.scan_grid import fit_grid, sample_rows
from fastkd._input.arrays import Points

Singles = NDArray[np.float32]

_PROBES = 64


class Projection(NamedTuple):
    """Maps a point to its place on the ``grid``, clamped but not rounded, times the ``basis``.

    The images of two points are at most ``stretch`` times as far apart as they are, plus
    ``error`` for each. It saves time in searches for up to ``largest_k`` neighbours.
    """

    grid: _core.Codes
    basis: Singles
    stretch: float
    error: float
    largest_k: float

    def __call__(self, points: Points) -> Singles:
        """The images of ``points``."""
        with np.errstate(under="ignore", invalid="ignore"):  # the search refuses NaN
            return self.grid.clamp(points) @ self.basis


@np.errstate(all="ignore")
def find_projection(points: Points) -> Projection | None:
    """The projection that makes a scan fastest, or ``None`` if none is a clear gain."""
    n_rows, n_columns = points.shape
    both = sample_rows(points, 2 * PROJECTION_SAMPLE)
    if not np.isfinite(both).all():
        return None
    # Clamping moves no points apart, and keeps outliers and extreme scales out of float32.
    grid = _core.Codes(_core.BY_ROW, _core.L2, n_rows, n_columns, partial(fit_grid, points))
    sizes = [size for size in COMPONENTS if 2 * size <= n_columns]
    clamped = grid.clamp(both)
    components = _principal_components(clamped[::2], sizes[-1])
    passing = _rows_passing(clamped[1::2], components, sizes)

    # The rows that pass grow about as the square root of those that are wanted.
    checks = passing * math.sqrt(USUAL_K * n_rows / PROJECTION_SAMPLE) * check_time(n_columns)
    tiles = np.array([tile_time(n_rows, size) for size in sizes])
    best = int(np.argmin(1.5 * tiles + checks))  # each component must also be computed
    to_beat = 0.8 * tile_time(n_rows, n_columns)
    if tiles[best] + checks[best] > to_beat:
        return None
    largest_k = USUAL_K * ((to_beat - tiles[best]) / checks[best]) ** 2

    # A rotation shares the variance among the axes, which all have the same step.
    size = sizes[best]
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((size, size), np.float32))[0]
    basis = components[:, :size] @ rotation
    exact = basis.astype(np.float64)
    stretch = math.sqrt(np.abs(exact.T @ exact).sum(axis=1).max())  # Gershgorin's theorem
    # In any order, a float32 dot product of n terms errs by at most about n 2^-24 |x| |y|.
    # Rounding the offsets counts as two more terms.
    longest = grid.middle * math.sqrt(n_columns)
    error = 1.01 * (n_columns + 2) * 2.0**-24 * longest * stretch * math.sqrt(size)
    return Projection(grid, basis, stretch / grid.step, error, largest_k)


def _principal_components(sample: Singles, count: int) -> Singles:
    """Orthonormal columns, by falling variance, from a round of subspace iteration on some rows."""
    sample = sample - sample.mean(axis=0)
    basis = np.linalg.qr(sample_rows(sample, count).T)[0]
    basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    images = sample @ basis
    components: Singles = basis @ np.linalg.eigh(images.T @ images)[1][:, ::-1]
    return components


def _rows_passing(sample: Singles, components: Singles, sizes: list[int]) -> NDArray[np.float64]:
    """For each size, how many rows seem as near to a probe as its nearest row really is."""
    sample = sample - sample.mean(axis=0)
    images = sample @ components
    rounding = 0.03 * math.sqrt(np.square(images).sum(axis=1).mean())
    limits = np.square(np.sqrt(_squared_distances(sample).min(axis=1, keepdims=True)) + rounding)
    passing = [np.count_nonzero(_squared_distances(images[:, :size]) <= limits) for size in sizes]
    return np.maximum(np.array(passing) / _PROBES, 1)


def _squared_distances(sample: Singles) -> Singles:
    squares = np.einsum("ij,ij->i", sample, sample)
    products = sample[:_PROBES] @ sample[_PROBES:].T
    distances: Singles = np.abs(squares[:_PROBES, None] + squares[_PROBES:] - 2 * products)
    return distances
