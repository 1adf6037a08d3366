"""Whether a screen would pay for itself. ``csrc/scan/scan.h`` says what a screen is."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastkd import _core
from fastkd._core import RowsCore
from fastkd._index import threads
from fastkd._index.engines import costs
from fastkd._index.engines.engine import trial_question
from fastkd._index.images import sample_rows
from fastkd._index.kernels import Kernel
from fastkd._input.arrays import Points

PROJECTION_SIZES = (8, 16, 32, 48, 64, 96, 128, 160, 192, 224)
_FEWEST_PROJECTED_COLUMNS = 32
_FEWEST_PROBES, _MOST_PROBES, _QUERIES_PER_PROBE = 6, 48, 64


class Projection(NamedTuple):
    """Principal components, which save time in searches for up to ``largest_k`` neighbours."""

    components: NDArray[np.float32]
    largest_k: float


def work(
    rows: RowsCore, screen: _core.Screen | None, queries: Points, k: int, kernel: Kernel
) -> int:
    """What a search for the nearest ``k`` costs, in coordinates measured exactly."""
    question = trial_question(queries, k, kernel)
    return _core.scan(rows, screen, question, queries, 0, len(queries), threads.poll)


def worth_encoding(rows: RowsCore, norm: int, n_queries: int, n_calls: int) -> bool:
    """Whether so many queries would have saved the time that building a screen takes."""
    n_rows, n_columns = rows.shape
    if n_columns > _core.MOST_AXES and norm in (_core.L1, _core.L2):
        return False  # in so many columns, distances differ by less than bytes round them
    spared = n_rows - costs.COSTS.rows_measured
    saved = costs.unscreened_time(spared, n_columns, n_queries, n_calls)
    # The codes of a single column would be larger than it.
    return n_columns > 1 and saved > costs.encoding_time(n_rows, n_columns)


def trial_work(
    rows: RowsCore, screen: _core.Screen, kernel: Kernel, queries: Points, k: int, n_queries: int
) -> float:
    """The work of a typical query with this ``screen``; 0 where a trial would not pay.

    Heavy tails, mixed scales and far queries blur on a grid, which then rules out few rows.
    """
    n_rows, n_columns = rows.shape
    # Among few rows, even a screen that fails takes little longer than measuring the neighbours.
    if n_queries < 4 * _FEWEST_PROBES or n_rows * n_columns < 2 * costs.fine_work(
        n_rows, n_columns, k
    ):
        return 0
    count = min(max(n_queries // _QUERIES_PER_PROBE, _FEWEST_PROBES), _MOST_PROBES)
    probes = sample_rows(queries if len(queries) >= count else rows, count)
    try:
        return work(rows, screen, probes, k, kernel) / len(probes)
    except ValueError:  # the search itself will say which query is at fault
        return 0


def worth_refining(rows: RowsCore, query_work: float, k: int, n_queries: int) -> bool:
    """Whether fine codes would have paid for themselves in so many queries of that work."""
    n_rows, n_columns = rows.shape
    saved = (query_work - costs.fine_work(n_rows, n_columns, k)) * n_queries
    building = costs.encoding_time(n_rows, n_columns) / costs.COSTS.measure_coordinate
    return _core.FEWEST_AXES <= n_columns <= _core.MOST_AXES and saved > building


def worth_projecting(rows: RowsCore, n_queries: int) -> bool:
    """Whether so many queries take long enough to pay for finding and applying a projection."""
    n_rows, n_columns = rows.shape
    if not _FEWEST_PROJECTED_COLUMNS <= n_columns <= _core.MOST_AXES:
        return False
    size = _sizes(n_columns)[-1]
    finding = costs.components_time(n_columns, size)
    # There may be no good projection, so the attempt has to be a small share of the job.
    needed = max(10 * finding, 1.5 * (finding + costs.projecting_time(n_rows, n_columns, size)))
    has_sample = n_rows >= 2 * _core.COMPONENT_SAMPLE
    return has_sample and n_queries * costs.tile_time(n_rows, n_columns) > needed


def _sizes(n_columns: int) -> list[int]:
    return [size for size in PROJECTION_SIZES if 3 * size <= 2 * n_columns]


def find_projection(
    rows: RowsCore, k: int, n_queries: int, are_rows: bool = False
) -> Projection | None:
    """The projection that answers so many queries fastest, or ``None`` if none is a clear gain."""
    n_rows, n_columns = rows.shape
    k, sizes = max(k, costs.USUAL_K), np.array(_sizes(n_columns))
    components, passing = _core.principal_components(rows, sizes[-1], threads.poll)
    # The rows that pass grow about as the square root of those that are wanted.
    growth = math.sqrt(k * n_rows / _core.COMPONENT_SAMPLE)
    checks = passing[sizes // _core.COMPONENT_STEP - 1] * growth * costs.check_time(n_columns)
    tiles = np.array([costs.tile_time(n_rows, size) for size in sizes])
    building = np.array([costs.projecting_time(n_rows, n_columns, size) for size in sizes])
    fixed = tiles + (building - costs.encoding_time(n_rows, n_columns)) / n_queries
    best = np.argmin(fixed + checks)
    # Without a projection, queries that are the rows need only half of the tiles.
    spare = (0.6 if are_rows else 0.9) * costs.tile_time(n_rows, n_columns) - fixed[best]
    if checks[best] > spare:
        return None
    largest_k = k * (spare / checks[best]) ** 2
    return Projection(np.ascontiguousarray(components[:, : sizes[best]]), largest_k)
