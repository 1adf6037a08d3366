"""Choosing between the tree and the scan, which give the same answers.

A tree on a sample shows how well this data prunes, and a cost model turns that into time. Its
constants were fitted to ``python -m bench auto``. They need only be roughly right, because the
ratio of the two times changes fast with the data's intrinsic dimension.
"""

import math

from fastkd import _core
from fastkd.search.arrays import Points
from fastkd.search.engine import Engine, Kernel
from fastkd.search.scan import Scan
from fastkd.search.scan_costs import COMPONENTS, tile_time, worth_projecting
from fastkd.search.scan_grid import sample_rows
from fastkd.search.scan_projection import find_projection
from fastkd.search.tree import Tree

_USUAL_K = 10
_USUAL_QUERIES = 10_000
_SAMPLE_SHARE = 16
_SMALLEST_SAMPLE = 2048
_FIRST_PROBES, _PROBES = 4, 48
_FEW_COLUMNS = 5  # a tree wins on any data, so nothing is measured
_FEW_ROWS = 64  # either engine measures them all
_PROJECTION_DOUBT = 1.3  # a short job would not build one

# Relative to Euclidean: a row that the tree visits, and a row in the scan's tiles.
_COSTS = {_core.L1: (1, 1.5), _core.LINF: (1, 2), _core.HAMMING: (1, 2), _core.LP: (8, 3)}


def choose_engine(
    points: Points, kernel: Kernel, algorithm: str, workers: int = 1, owned: bool = False
) -> Engine:
    """The engine that ``algorithm`` names: ``kd_tree``, ``brute``, or else the faster one.

    It may keep ``points`` without a copy if they are ``owned``: nothing else will change them.
    """
    if algorithm == "brute":
        return Scan(points, workers, owned)
    n_rows, n_columns = points.shape
    always_prunes = n_columns <= _FEW_COLUMNS and kernel.norm != _core.HAMMING
    unfiltered = kernel.period is not None or n_rows < _FEW_ROWS
    if algorithm == "kd_tree" or always_prunes or unfiltered:
        return Tree(points, workers)
    try:
        trial = Tree(sample_rows(points, max(n_rows // _SAMPLE_SHARE, _SMALLEST_SAMPLE)), workers)
        visited = _rows_visited(trial, points, kernel)
    except ValueError:  # NaN, whose row the engine will name, or a probe's distance overflowed
        return Scan(points, workers, owned)
    if _scan_is_faster(points, kernel, visited):
        return Scan(points, workers, owned)
    return trial if trial.n_rows == n_rows else Tree(points, workers)


def _rows_visited(trial: Tree, points: Points, kernel: Kernel) -> float:
    """How many rows a tree on all the ``points`` would visit for one query."""
    for n_probes in _FIRST_PROBES, _PROBES:
        probes = sample_rows(points, n_probes, offset=trial.n_rows)
        share = trial.work(probes, _USUAL_K, kernel) / (n_probes * trial.n_rows * trial.n_columns)
        if share > 0.98:
            return len(points)
    # Measured: as the rows grow, those visited grow with an exponent of about share**power.
    # This solves that differential equation.
    power = 0.5 + 10 / math.sqrt(trial.n_rows)
    growth = (len(points) / trial.n_rows) ** power
    return len(points) * math.pow(1 + (share**-power - 1) * growth, -1 / power)


def _scan_is_faster(points: Points, kernel: Kernel, visited: float) -> bool:
    n_rows, n_columns = points.shape
    tree_factor, tile_factor = _COSTS.get(kernel.norm, (1, 1))
    cache_misses = min(1 + 0.22 * math.log2(max(points.nbytes / 2**20, 1)), 3)
    tree = visited * (1 + 0.17 * n_columns) * cache_misses * tree_factor

    def scan(n_axes: int) -> float:
        shortlist = (2000 + 22 * n_columns * tree_factor) * math.pow(n_rows / 1000, 0.22)
        return shortlist + tile_time(n_rows, n_axes * tile_factor)

    if tree > scan(n_columns):
        return True
    may_project = kernel.norm == _core.L2 and worth_projecting(n_rows, n_columns, _USUAL_QUERIES)
    if not may_project or tree < _PROJECTION_DOUBT * scan(COMPONENTS[0]):
        return False
    projection = find_projection(points)
    return projection is not None and tree > _PROJECTION_DOUBT * scan(projection.basis.shape[1])
