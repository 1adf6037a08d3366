"""Mapping points to the images on which a metric's kernel works.

A row must have the same image in any batch. NumPy's sums, ``@`` and trigonometry do not promise
that, so the arithmetic is in ``csrc/transform/``.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastkd import _core
from fastkd._core import RowError
from fastkd._index import threads
from fastkd._index.metrics.affine import Affine
from fastkd._input.arrays import Bools, Floats, Indices, Points, require_finite

_VALUES_PER_BLOCK = 1 << 15
_ANCHOR_BYTES = 16
_FULL_TURN = float(np.float32(2 * math.pi))  # float32 rounds it up


class Originals(NamedTuple):
    """What must be kept beside the images to give the points back.

    A float64 image has digits enough to tell which float32 row it came from. So of such rows only
    the few for which that fails are kept, with two numbers a row that undo a projection.
    """

    kept: Points
    kept_rows: Indices | None = None  # None if all are kept
    anchors: Floats | None = None


class Transform:
    """Maps points by ``affine`` and ``divisors``, and projects them.

    On the sphere, a longitude beyond a full turn is taken for degrees, unless ``any_longitude``.
    """

    def __init__(
        self,
        n_columns: int,
        divisors: Floats | None,
        affine: Affine,
        projection: int,
        any_longitude: bool,
    ) -> None:
        if projection == _core.SPHERE and n_columns != 2:
            raise ValueError(
                "Haversine distance only valid in 2 dimensions, (latitude, longitude) in radians, "
                f"but X has {n_columns} columns"
            )
        self._map = _core.MapCore(n_columns, divisors, *affine, projection)
        self._projection, self._mixes_axes = projection, affine.matrix is not None
        self._checks_longitude = projection == _core.SPHERE and not any_longitude
        self._step = max(1, _VALUES_PER_BLOCK // n_columns)

    def of_queries(self, points: Points, workers: int) -> Floats:
        """The images of ``points``, none of which may overflow."""
        images, flags = self._apply(points, workers)
        if flags is not None and (clipped := self._clipped(points, flags)) is not None:
            message = "Row {row} of X is too large: it overflows float64 when scaled for the metric"
            raise RowError(message, int(clipped.argmax()))
        return images

    def of_rows(self, points: Points, workers: int) -> tuple[Floats, Bools | None, Originals]:
        """The images, which of them (``None``: none) were clipped to float64, and the way back."""
        projects = self._projection != _core.FLAT
        reversibly = (
            points.dtype == np.float32
            and not self._mixes_axes
            and not (projects and points.itemsize * points.shape[1] <= _ANCHOR_BYTES)
        )
        anchors = np.empty((len(points), 2)) if reversibly and projects else None
        images, flags = self._apply(points, workers, reversibly, anchors)
        clipped = None if flags is None else self._clipped(points, flags)
        if not reversibly:
            return images, clipped, Originals(points.copy())
        rows = np.flatnonzero([] if flags is None else flags & _core.IRREVERSIBLE)
        if 2 * len(rows) > len(points):
            return images, clipped, Originals(points.copy())
        return images, clipped, Originals(points[rows], rows, anchors)

    def restore(self, get_images: Callable[[], Points], originals: Originals) -> Points:
        """The points for which ``of_rows`` gave these images and originals."""
        if originals.kept_rows is None:
            return originals.kept
        images = get_images()
        points = np.empty(images.shape, np.float32)
        self._map.restore(images, originals.anchors, points)
        points[originals.kept_rows] = originals.kept
        return points

    def _apply(
        self, points: Points, workers: int, reversibly: bool = False, anchors: Floats | None = None
    ) -> tuple[Floats, NDArray[np.uint8] | None]:
        """The images, made a cached block at a time, and the rows' flags if any is set."""
        if self._checks_longitude and not is_within_a_turn(points):
            raise _not_radians(points)
        count, step = len(points), self._step
        images, flags = np.empty((count, self._map.image_dims)), np.empty(count, np.uint8)
        if count <= step:
            flagged = self._map.apply(points, images, flags, reversibly, anchors)
            return images, flags if flagged else None

        def fill(start: int, poll: threads.Poll) -> int:
            rows = slice(start, start + step)
            some_anchors = None if anchors is None else anchors[rows]
            return self._map.apply(
                points[rows], images[rows], flags[rows], reversibly, some_anchors
            )

        return images, flags if any(threads.run(fill, range(0, count, step), workers)) else None

    def _clipped(self, points: Points, flags: NDArray[np.uint8]) -> Bools | None:
        """Which valid rows overflowed. An invalid one raises."""
        out_of_range: Bools = flags & _core.OUT_OF_RANGE != 0
        if not out_of_range.any():
            return None
        if self._projection == _core.SPHERE:
            raise _not_radians(points)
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
