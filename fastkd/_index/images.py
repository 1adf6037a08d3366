"""Rows that stay in their own type, and whose float64 images are made only when they are read."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastkd import _core
from fastkd._core import RowsCore
from fastkd._index import threads
from fastkd._input.arrays import Array, Bools, Indices, Points

#: Rows as a kernel sees them: a matrix that is ready, or one that is made as it is read.
Images: TypeAlias = Points | RowsCore
Flags: TypeAlias = NDArray[np.uint8]

#: In narrower rows, making an image takes too long beside measuring it.
FEWEST_COLUMNS = 16

_VALUES_PER_TASK = 1 << 18


def survey(points: Array, mapping: _core.MapCore, workers: int) -> tuple[RowsCore, Flags]:
    """The images of ``points``, which nothing may change afterwards, and each one's flags."""
    scales, flags = np.empty((len(points), mapping.n_scales)), np.empty(len(points), np.uint8)
    found = in_parts(
        lambda rows: mapping.find_scales(points[rows], scales[rows], flags[rows]), points, workers
    )
    return RowsCore(points, mapping, scales, any(union & _core.TINY for union in found)), flags


def as_matrix(images: Images, workers: int = 1) -> Points:
    """All the images at once."""
    if not isinstance(images, RowsCore):
        return images
    if images.places is not None:
        images = _some_rows(images, slice(None))
    if images.map is None or images.map.is_identity:
        return images.points.astype(np.result_type(images.points, np.float32), copy=False)
    matrix = np.empty(images.shape)
    in_parts(lambda rows: _some_rows(images, rows).read(matrix[rows]), matrix, workers)
    return matrix


def some_of(images: Images, rows: Bools | Indices | slice) -> Images:
    """Some rows, in the same form."""
    return _some_rows(images, rows) if isinstance(images, RowsCore) else images[rows]


def _some_rows(images: RowsCore, rows: Bools | Indices | slice) -> RowsCore:
    rows = rows if images.places is None else images.places[rows]
    scales = None if images.scales is None else images.scales[rows]
    return RowsCore(images.points[rows], images.map, scales, images.has_tiny)


def some_columns(images: Images, rows: Indices | slice, columns: Indices) -> Points:
    """Some coordinates of some images. Only those are made."""
    if not isinstance(images, RowsCore):
        return _taken(images, rows, columns)
    rows = rows if images.places is None else images.places[rows]
    mapping = images.map and images.map.of_columns(columns)
    scales = None if images.scales is None else images.scales[rows]
    return as_matrix(RowsCore(_taken(images.points, rows, columns), mapping, scales))


def _taken(points: Array, rows: Indices | slice, columns: Indices) -> Array:
    if isinstance(rows, slice):
        return points[rows].take(columns, axis=1)
    # Flat positions are several times as fast to take as pairs of a row and a column.
    return points.take(rows[:, None] * np.intp(points.shape[1]) + columns)


def sample_numbers(n_rows: int, count: int, offset: int = 0) -> Indices:
    """Numbers from all over ``range(n_rows)``; an ``offset`` of that many gives others."""
    # Multiples of the golden section spread evenly without falling in with any period.
    places = np.arange(offset, offset + count) * ((5**0.5 - 1) / 2)
    numbers: Indices = ((places - np.floor(places)) * n_rows).astype(np.intp)
    return numbers


def sample_rows(images: Images, count: int, offset: int = 0) -> Points:
    """The images with those numbers, or all if there are no more than ``count``."""
    n_rows = images.shape[0]
    if n_rows <= count:
        return as_matrix(images)
    return as_matrix(some_of(images, sample_numbers(n_rows, count, offset)))


def in_parts(task: Callable[[slice], Any], matrix: Array | RowsCore, workers: int) -> list[Any]:
    """``task(rows)`` for slices of whole blocks of rows, each short enough to stay in the cache."""
    n_rows, n_columns = matrix.shape
    size = _core.CODE_BLOCK * -(-_VALUES_PER_TASK // (n_columns * _core.CODE_BLOCK))
    starts = range(0, n_rows, size)
    return threads.run(lambda i, _: task(slice(i, min(i + size, n_rows))), starts, workers)
