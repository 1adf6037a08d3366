"""What the engines' steps take, and so which engine, screen and thread count a job is worth.

No answer depends on these estimates. They need only be roughly right, because they are compared
where the alternatives differ severalfold. ``python -m bench.refit_costs`` measures them again, and
``python -m bench auto`` checks the choices that they lead to.
"""

import math
from typing import NamedTuple

from fastkd import _core


class Costs(NamedTuple):
    """The table of constants. Times are in nanoseconds, on one core with AVX-512."""

    # A byte of a row in a tile. Only ratios matter, so the other instruction sets' entries say how
    # much more a tile slows down than the other steps do. NEON's is an estimate.
    tile_avx512: float = 0.0027
    tile_avx2: float = 0.0042
    tile_neon: float = 0.012
    tile_portable: float = 0.025
    tile_extra_bytes: float = 12  # comparing a row's total with the limit costs as much as these

    # A screened query, outside its tiles.
    shortlist: float = 400
    shortlist_column: float = 4
    check: float = 20  # listing a row that passed a projection, and checking its codes
    check_column: float = 0.06
    measure_coordinate: float = 0.2  # a unit of the scan's work: exactly measured, not cached
    pair_listing: float = 18  # adding a row to another's shortlist, and dropping it again
    rows_measured: float = 48
    rows_measured_per_k: float = 8

    # A coordinate, with no screen: reading it in each call, and measuring it for each query.
    unscreened_read: float = 0.15
    unscreened_measure: float = 0.045
    estimate_share: float = 0.1  # of a unit of work, which estimating it in float32 takes

    # Building a screen.
    encode: float = 60_000
    encode_column: float = 250
    encode_coordinate: float = 0.4
    components: float = 300_000
    components_coordinate: float = 3.3  # of the sample
    components_product: float = 0.06  # such a coordinate and a component
    project_coordinate: float = 0.7
    project_product: float = 0.004

    # A query of a tree, and each row that it visits.
    tree_query: float = 250
    tree_row: float = 0.22
    tree_coordinate: float = 0.09
    tree_cached_rows: float = 10_000  # beyond these, cache misses multiply the last two,
    tree_most_misses: float = 12  # by up to this
    tree_k_exponent: float = 0.35  # of k over the usual k,
    tree_most_k_ratio: float = 5  # up to this, beyond which selecting is the cost of both engines

    # The same for the Euclidean queries of a large batch, which descend together. These are twice
    # the measured times, because on so few columns the scan's estimate is too.
    shared_query: float = 700
    shared_row: float = 0.16
    shared_coordinate: float = 0.026
    shared_cached_rows: float = 100_000
    shared_most_columns: float = 64  # beyond these, descending together gains nothing

    # One neighbour, very roughly, to decide whether a job is worth a thread.
    tree_neighbour: float = 10
    tree_neighbour_coordinate: float = 1 / 8
    scan_neighbour: float = 100
    inverted_neighbour: float = 20
    inverted_neighbour_entry: float = 1 / 200
    bits_neighbour: float = 200
    bits_neighbour_bit: float = 1e-4
    given_neighbour: float = 20
    given_neighbour_row: float = 1 / 20


class Slowness(NamedTuple):
    """The times under a norm, relative to those under the Euclidean one."""

    tree: float
    shortlist: float
    tiles: float


COSTS = Costs()
SLOWNESS = {
    _core.L2: Slowness(1, 1, 1),
    _core.L1: Slowness(1, 0.8, 1.4),
    _core.LINF: Slowness(1, 0.9, 2),
    _core.HAMMING: Slowness(1.6, 2, 1.8),
    _core.LP: Slowness(7, 3, 1.2),
}

# The job that is assumed where the real one is not known yet.
USUAL_K = 10
USUAL_QUERIES = 10_000


def tile_time(n_rows: int, n_axes: float) -> float:
    """One query's share of the tiles."""
    byte: float = getattr(COSTS, "tile_" + _core.isa_in_use())
    return n_rows * (n_axes + COSTS.tile_extra_bytes) * byte


def scan_time(n_rows: int, n_columns: int, norm: int, n_axes: int) -> float:
    """One query of a scan whose codes have ``n_axes``."""
    slowness = SLOWNESS[norm]
    shortlist = COSTS.shortlist + COSTS.shortlist_column * n_columns
    shortlist *= math.pow(1 + n_rows / 2000, 0.75) * slowness.shortlist
    return shortlist + tile_time(n_rows, n_axes * slowness.tiles)


def tree_time(n_rows: int, n_columns: int, norm: int, visited: float) -> float:
    """One query of a tree, which visits so many rows."""
    row = COSTS.tree_row + COSTS.tree_coordinate * n_columns
    misses = min(math.sqrt(1 + n_rows / COSTS.tree_cached_rows), COSTS.tree_most_misses)
    alone = (COSTS.tree_query + visited * row * misses) * SLOWNESS[norm].tree
    if norm != _core.L2 or n_columns > COSTS.shared_most_columns:
        return alone
    shared = shared_time(n_rows, n_columns, visited)
    # Nobody knows yet whether the batches will be large enough to share a descent. The geometric
    # mean makes a wrong choice equally cheap either way.
    return math.sqrt(alone * min(alone, shared))


def tree_penalty(k: int) -> float:
    """How much more a large ``k`` slows a tree than a scan, beside the usual one."""
    return math.pow(min(max(k / USUAL_K, 1), COSTS.tree_most_k_ratio), COSTS.tree_k_exponent)


def shared_time(n_rows: int, n_columns: int, visited: float) -> float:
    """The same for one query of a shared descent."""
    row = COSTS.shared_row + COSTS.shared_coordinate * n_columns
    misses = min(math.sqrt(1 + n_rows / COSTS.shared_cached_rows), COSTS.tree_most_misses)
    return COSTS.shared_query + visited * row * misses


def check_time(n_columns: int) -> float:
    """A row that a projection has let through."""
    return COSTS.check + COSTS.check_column * n_columns


def pairing_gain(n_rows: int, n_columns: int, capacity: int) -> float:
    """What a query saves if pairs are screened once, with shortlists of this capacity."""
    listed = 0.72 * capacity * math.log(1 + n_rows / capacity)
    return (
        tile_time(n_rows, n_columns / 2 - 2 * COSTS.tile_extra_bytes) - COSTS.pair_listing * listed
    )


def fine_work(n_rows: int, n_columns: int, k: int) -> float:
    """The scan's work for one query under fine codes."""
    tiles = tile_time(n_rows, 2 * n_columns) / COSTS.measure_coordinate
    measured = COSTS.rows_measured + COSTS.rows_measured_per_k * k
    return min(tiles, n_rows * (n_columns + 6) / 12) + measured * (n_columns + 16)


def estimating_work(n_rows: int, n_columns: int, k: int) -> float:
    """The scan's work for one query of a large batch with no screen, under L1 or L2."""
    measured = COSTS.rows_measured + COSTS.rows_measured_per_k * k
    return COSTS.estimate_share * n_rows * (n_columns + 8) + measured * (n_columns + 16)


def unscreened_time(n_rows: float, n_columns: int, n_queries: int, n_calls: int) -> float:
    """Measuring every row for every query."""
    coordinate = COSTS.unscreened_read * n_calls + COSTS.unscreened_measure * n_queries
    return n_rows * (n_columns + 4) * coordinate


def encoding_time(n_rows: int, n_columns: int) -> float:
    """Building a screen on all the columns."""
    return COSTS.encode + (n_columns + 8) * (COSTS.encode_column + COSTS.encode_coordinate * n_rows)


def components_time(n_columns: int, n_components: int) -> float:
    """Finding principal components."""
    coordinate = COSTS.components_coordinate + COSTS.components_product * n_components
    return COSTS.components + _core.COMPONENT_SAMPLE * n_columns * coordinate


def projecting_time(n_rows: int, n_columns: int, n_components: int) -> float:
    """Building a screen on those components."""
    return n_rows * n_columns * (COSTS.project_coordinate + COSTS.project_product * n_components)


def tree_neighbour_time(n_rows: int, n_columns: int) -> float:
    """One neighbour from a tree. The leaves that it opens about double with each dimension."""
    visited = min(n_rows, 8 << min(n_columns, 30))
    return COSTS.tree_neighbour + COSTS.tree_neighbour_coordinate * visited * n_columns


def scan_neighbour_time(n_rows: int, n_columns: int) -> float:
    """One neighbour from a scan."""
    return COSTS.scan_neighbour + tile_time(n_rows, n_columns)


def inverted_neighbour_time(n_entries: int) -> float:
    """One neighbour from an inverted index."""
    return COSTS.inverted_neighbour + COSTS.inverted_neighbour_entry * n_entries


def bits_neighbour_time(n_rows: int, n_bits: int) -> float:
    """One neighbour from rows of bits."""
    return COSTS.bits_neighbour + COSTS.bits_neighbour_bit * n_rows * n_bits


def given_neighbour_time(n_rows: int) -> float:
    """One neighbour from given distances."""
    return COSTS.given_neighbour + COSTS.given_neighbour_row * n_rows
