"""Building the filters that let a scan pass over most rows without measuring them."""

import math
from functools import partial
from typing import NamedTuple

from fastkd import _core
from fastkd._index import threads
from fastkd._index.engines.scan_grid import fit_grid, sample_rows
from fastkd._index.engines.scan_projection import Projection
from fastkd._input.arrays import Points

_PIECE_COORDINATES = 2**18  # a piece stays in the cache from one pass over it to the next
_PROJECTED_SAMPLE = 2048


class Filter(NamedTuple):
    """Codes of the points; or codes of their projections, and of the points to follow up with."""

    codes: _core.Codes | None = None
    projection: Projection | None = None
    second_opinion: _core.Codes | None = None


NO_FILTER = Filter()


def pieces(points: Points) -> list[slice]:
    """Ranges of whole blocks of rows, each a short task."""
    size = _core.CODE_BLOCK * math.ceil(_PIECE_COORDINATES / points.shape[1] / _core.CODE_BLOCK)
    return [slice(start, start + size) for start in range(0, len(points), size)]


def plain_filter(points: Points, layout: int, norm: int, workers: int) -> Filter:
    """A filter on all the columns."""
    codes = _core.Codes(layout, norm, len(points), points.shape[1], partial(fit_grid, points))

    def encode(rows: slice, poll: threads.Poll) -> float:
        return codes.fill(points[rows], rows.start)

    codes.finish(max(threads.run(encode, pieces(points), workers)))
    return Filter(codes)


def projected_filter(points: Points, projection: Projection, workers: int) -> Filter:
    """A Euclidean filter on a few components."""
    second, sample = projection.grid, projection(sample_rows(points, _PROJECTED_SAMPLE))
    shape = len(points), sample.shape[1]
    codes = _core.Codes(
        _core.BYTES, _core.L2, *shape, partial(fit_grid, sample), projection.stretch
    )

    def encode(rows: slice, poll: threads.Poll) -> tuple[float, float]:
        piece = points[rows]
        return second.fill(piece, rows.start), codes.fill(projection(piece), rows.start)

    errors = threads.run(encode, pieces(points), workers)
    second.finish(max(error for error, _ in errors))
    codes.finish(max(error for _, error in errors) + 2 * projection.error / codes.step)
    return Filter(codes, projection, second)
