"""What the scan's steps take, in nanoseconds, and so which of them a job can pay for."""

from fastkd import _core

USUAL_K = 10
COMPONENTS = (8, 16, 32, 48, 64, 96, 128, 192)  # the sizes that a projection may have
PROJECTION_SAMPLE = 2048

# A byte of a row in a tile. Only ratios matter, so times are those under AVX-512, and the other
# entries say how much more a tile slows down than the other steps do. NEON's is an estimate.
_TILE = {"avx512": 0.0027, "avx2": 0.0042, "neon": 0.012, "portable": 0.025}
_WORK = 0.2  # a unit of `Scan.work`, on rows that are not in the cache
_ROWS_MEASURED = 48  # by a filtered query, in effect
_FEWEST_PROJECTED_COLUMNS = 32


def tile_time(n_rows: int, n_axes: float) -> float:
    """One query's share of the tiles."""
    return n_rows * (n_axes + 12) * _TILE[_core.isa_in_use()]


def check_time(n_columns: int) -> float:
    """Listing a row that a projection let through, and asking the second opinion."""
    return 20 + 0.06 * n_columns


def fine_work(n_rows: int, n_columns: int) -> tuple[float, float]:
    """A query's ``Scan.work`` under fine codes: a fixed part, and a part for each neighbour."""
    tiles = min(tile_time(n_rows, 2 * n_columns) / _WORK, n_rows * (n_columns + 6) / 12)
    row = n_columns + 16
    return tiles + _ROWS_MEASURED * row, 8 * row


def worth_encoding(n_rows: int, n_columns: int, n_queries: int, n_calls: int) -> bool:
    """Whether so many queries would have saved the time that building a filter takes."""
    saved = (n_rows - _ROWS_MEASURED) * (n_columns + 4) * (0.15 * n_calls + 0.045 * n_queries)
    # The codes of a single column would be larger than it.
    return n_columns > 1 and saved > _encoding_time(n_rows, n_columns)


def worth_refining(n_rows: int, n_columns: int, excess_work: float) -> bool:
    """Whether a poor filter has cost more ``Scan.work`` than building fine codes would."""
    has_fine_codes = _core.FEWEST_AXES <= n_columns <= _core.MOST_AXES
    return has_fine_codes and excess_work * _WORK > _encoding_time(n_rows, n_columns)


def worth_projecting(n_rows: int, n_columns: int, n_queries: int) -> bool:
    """Whether so many queries take long enough to pay for finding and applying a projection."""
    if not _FEWEST_PROJECTED_COLUMNS <= n_columns <= _core.MOST_AXES:
        return False
    size = min(n_columns // 2, COMPONENTS[-1])
    finding = 1e6 + n_columns * PROJECTION_SAMPLE * (0.15 * size + 5)
    applying = n_columns * n_rows * (0.01 * size + 0.6)
    # The search may find nothing, so it has to be a small share of the job.
    needed = max(6 * finding, 1.5 * (finding + applying))
    return n_rows >= 2 * PROJECTION_SAMPLE and n_queries * tile_time(n_rows, n_columns) > needed


def _encoding_time(n_rows: int, n_columns: int) -> float:
    return 60_000 + (n_columns + 8) * (250 + 0.4 * n_rows)
