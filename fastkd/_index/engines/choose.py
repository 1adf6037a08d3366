"""Choosing between the tree and the scan, which give the same answers.

A tree on a sample shows how well this data prunes, and a cost model turns that into nanoseconds.
Its constants were fitted to timings of both engines; ``python -m bench auto`` checks them. They
need only be roughly right, because the ratio of the two times changes fast with the data's
intrinsic dimension.
"""

import math

import numpy as np

from fastkd import _core
from fastkd._index.engines.engine import Engine, Kernel
from fastkd._index.engines.scan import Scan
from fastkd._index.engines.scan_costs import COMPONENTS, USUAL_K, tile_time, worth_projecting
from fastkd._index.engines.scan_grid import sample_numbers, sample_rows
from fastkd._index.engines.scan_projection import find_projection
from fastkd._index.engines.tree import Tree
from fastkd._input.arrays import Points

_USUAL_QUERIES = 10_000
_SAMPLE_SHARE = 16
_SMALLEST_SAMPLE = 2048
_FIRST_PROBES, _PROBES = 4, 48
_SCREENED_COLUMNS = 24  # so many that a tree visits every row if they are independent
_FEW_ROWS = 64  # either engine measures them all
_FEWEST_VISITED = 80  # by a tree, on the kindest data
_CLEAR_GAIN = 1.15

# A tree wins on any data with so few columns.
_FEW_COLUMNS = {_core.L2: 5, _core.LINF: 5, _core.L1: 4, _core.LP: 3, _core.HAMMING: 1}

# Relative to Euclidean: the tree's time, the scan's time outside its tiles, and within them.
_SLOWNESS: dict[int, tuple[float, float, float]] = {
    _core.L2: (1, 1, 1),
    _core.L1: (1, 0.8, 1.4),
    _core.LINF: (1, 0.9, 2),
    _core.HAMMING: (1.6, 2, 1.8),
    _core.LP: (7, 3, 1.2),
}


def choose_engine(
    points: Points, kernel: Kernel, algorithm: str, workers: int = 1, owned: bool = False
) -> Engine:
    """The engine that ``algorithm`` names: ``kd_tree``, ``brute``, or else the faster one.

    It may keep ``points`` without a copy if they are ``owned``: nothing else will change them.
    """
    n_rows, n_columns = points.shape
    if algorithm == "brute":
        return Scan(points, workers, owned)
    unfiltered = kernel.period is not None or n_rows < _FEW_ROWS
    if algorithm == "kd_tree" or unfiltered or n_columns <= _FEW_COLUMNS[kernel.norm]:
        return Tree(points, workers)
    try:
        trial = _winning_trial(points, kernel, workers)
    except ValueError:  # NaN, whose row the engine will name, or a probe's distance overflowed
        trial = None
    if trial is None:
        return Scan(points, workers, owned)
    return trial if trial.n_rows == n_rows else Tree(points, workers)


def _winning_trial(points: Points, kernel: Kernel, workers: int) -> Tree | None:
    """The tree on a sample, if it shows that one on all the ``points`` would beat the scan."""
    n_rows, n_columns = points.shape
    scan = _scan_time(points, kernel, n_columns)
    if _CLEAR_GAIN * _tree_time(points, kernel, _FEWEST_VISITED) > scan:
        return None
    size = min(max(n_rows // _SAMPLE_SHARE, _SMALLEST_SAMPLE), n_rows)
    if n_columns > 2 * _SCREENED_COLUMNS and _widest_columns_defeat_trees(points, kernel):
        return None
    trial = Tree(sample_rows(points, size), workers)
    probes = sample_rows(points, _PROBES, offset=size)
    if _visits_everything(trial, probes, kernel):
        return None
    tree = _tree_time(points, kernel, _rows_visited(trial, probes, kernel, n_rows))
    return None if tree > scan or _projection_beats(tree, points, kernel) else trial


def _widest_columns_defeat_trees(points: Points, kernel: Kernel) -> bool:
    """A trial on a few of many columns, which costs far less than one on all."""
    with np.errstate(over="ignore", invalid="ignore"):
        widths = np.ptp(sample_rows(points, _PROBES), axis=0)
    columns = np.argsort(widths)[-_SCREENED_COLUMNS:]
    rows = sample_numbers(len(points), min(len(points), _SMALLEST_SAMPLE))
    sample: Points = points[rows[:, None], columns]
    return _visits_everything(Tree(sample[_FIRST_PROBES:]), sample, kernel)


def _visits_everything(trial: Tree, probes: Points, kernel: Kernel) -> bool:
    return _share_visited(trial, probes[:_FIRST_PROBES], kernel) > 0.98


def _share_visited(trial: Tree, probes: Points, kernel: Kernel) -> float:
    return trial.work(probes, USUAL_K, kernel) / (probes.size * trial.n_rows)


def _rows_visited(trial: Tree, probes: Points, kernel: Kernel, n_rows: int) -> float:
    """How many of ``n_rows`` like the trial's a tree would visit for one query."""
    share = min(_share_visited(trial, probes, kernel), 1)
    # Measured: as the rows grow, those visited grow with an exponent of about share**power.
    # This solves that differential equation.
    power = 0.5 + 15 / math.sqrt(trial.n_rows)
    growth = math.pow(n_rows / trial.n_rows, power)
    return n_rows * math.pow(1 + (share**-power - 1) * growth, -1 / power)


def _tree_time(points: Points, kernel: Kernel, visited: float) -> float:
    row: float = 0.22 + 0.09 * points.shape[1]
    cache_misses = min(math.sqrt(1 + len(points) / 10_000), 12)
    return (250 + visited * row * cache_misses) * _SLOWNESS[kernel.norm][0]


def _scan_time(points: Points, kernel: Kernel, n_axes: int) -> float:
    n_rows, n_columns = points.shape
    _, outside, within = _SLOWNESS[kernel.norm]
    shortlist: float = (400 + 4 * n_columns) * math.pow(1 + n_rows / 2000, 0.75)
    return shortlist * outside + tile_time(n_rows, n_axes * within)


def _projection_beats(tree_time: float, points: Points, kernel: Kernel) -> bool:
    """It has to do so clearly, since a short job would not build one."""
    n_rows, n_columns = points.shape
    if kernel.norm != _core.L2 or not worth_projecting(n_rows, n_columns, _USUAL_QUERIES):
        return False
    if tree_time < _CLEAR_GAIN * _scan_time(points, kernel, COMPONENTS[0]):
        return False
    found = find_projection(points)
    return bool(
        found and tree_time > _CLEAR_GAIN * _scan_time(points, kernel, found.basis.shape[1])
    )
