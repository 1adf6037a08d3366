"""Mapping points to the images on which a metric's kernel works.

A row must have the same image in any batch. NumPy's sums, ``@`` and trigonometry do not promise
that, so the arithmetic is in ``csrc/transform/``.
"""

import math

import numpy as np

from fastkd import _core
from fastkd._core import RowError
from fastkd._index import threads
from fastkd._index.images import FEWEST_COLUMNS, Flags, Images, survey
from fastkd._index.metrics.affine import IDENTITY, Affine
from fastkd._input.arrays import Array, Bools, Floats, Points, as_points, require_finite

_VALUES_PER_BLOCK = 1 << 15
_FULL_TURN = float(np.float32(2 * math.pi))  # float32 rounds it up


class Transform:
    """Maps points by ``affine`` and ``divisors``, and normalises them.

    On the sphere, a longitude beyond a full turn is taken for degrees, unless ``any_longitude``.
    """

    def __init__(
        self,
        n_columns: int,
        divisors: Floats | None = None,
        affine: Affine = IDENTITY,
        normalisation: int = _core.UNNORMALISED,
        any_longitude: bool = False,
    ) -> None:
        if normalisation == _core.SPHERE and n_columns != 2:
            raise ValueError(
                "Haversine distance only valid in 2 dimensions, (latitude, longitude) in radians, "
                f"but X has {n_columns} columns"
            )
        self._map = _core.MapCore(n_columns, divisors, *affine, normalisation)
        self._normalisation = normalisation
        # An image that mixes the axes takes far longer to make than to measure.
        self._keeps_images = affine.matrix is not None or n_columns < FEWEST_COLUMNS
        self._checks_longitude = normalisation == _core.SPHERE and not any_longitude
        self._step = max(1, _VALUES_PER_BLOCK // n_columns)

    def of_queries(self, points: Points, workers: int) -> Floats:
        """The images of ``points``, none of which may overflow."""
        images, flags = self._apply(points, workers)
        if flags is not None and (clipped := self._clipped(points, flags)) is not None:
            message = "Row {row} of X is too large: it overflows float64 when scaled for the metric"
            raise RowError(message, int(clipped.argmax()))
        return images

    def of_rows(self, points: Array, workers: int) -> tuple[Images, Bools | None, Bools | None]:
        """The images, which were clipped to float64, and which have no direction (None: none).

        Nothing may change ``points`` afterwards, since the images may be made from them again.
        """
        images: Images
        flags: Flags | None
        if self._keeps_images:
            images, flags = self._apply(as_points(points, "X"), workers)
        else:
            images, flags = survey(points, self._map, workers)
        if flags is None:
            return images, None, None
        zero = flags & _core.NO_DIRECTION != 0
        return images, self._clipped(points, flags), zero if zero.any() else None

    def _apply(self, points: Points, workers: int) -> tuple[Floats, Flags | None]:
        """The images, made a cached block at a time, and the rows' flags if any is set."""
        if self._checks_longitude and not is_within_a_turn(points):
            raise _not_radians(points)
        count, step = len(points), self._step
        images, flags = np.empty((count, self._map.image_dims)), np.empty(count, np.uint8)
        if count <= step:
            flagged = self._map.apply(points, images, flags)
            return images, flags if flagged else None

        def fill(start: int, poll: threads.Poll) -> int:
            rows = slice(start, start + step)
            return self._map.apply(points[rows], images[rows], flags[rows])

        return images, flags if any(threads.run(fill, range(0, count, step), workers)) else None

    def _clipped(self, points: Array, flags: Flags) -> Bools | None:
        """Which valid rows overflowed. An invalid one raises."""
        out_of_range: Bools = flags & _core.OUT_OF_RANGE != 0
        if not out_of_range.any():
            return None
        if self._normalisation == _core.SPHERE:
            raise _not_radians(as_points(points, "X"))
        require_finite(points, "X")
        return out_of_range


def is_within_a_turn(points: Points) -> bool:
    """Whether no latitude or longitude is too large to be in radians."""
    return bool(points.max(initial=0) <= _FULL_TURN and points.min(initial=0) >= -_FULL_TURN)


def _not_radians(points: Points) -> RowError:
    require_finite(points, "X")
    sizes = np.abs(points, dtype=np.float64)
    quarter, largest = _FULL_TURN / 4, sizes.max(axis=0)
    row, column = np.argwhere(sizes > [quarter, _FULL_TURN])[0]
    name, limit = ("longitude", "2 pi") if column else ("latitude", "pi/2")
    in_degrees = largest.max() > _FULL_TURN
    swapped = largest[1] <= (90 if in_degrees else quarter) < largest[0]
    advice = "the columns look swapped; also " if swapped else ""
    return RowError(
        f"Row {{row}} of X has {name} {points[row, column]:g}, beyond {limit}. The haversine "
        f"metric takes (latitude, longitude) in radians: {advice}convert degrees with np.radians.",
        int(row),
    )
