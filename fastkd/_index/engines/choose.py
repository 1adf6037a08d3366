"""Choosing between the tree and the scan, which give the same answers.

A tree on a sample shows how well this data prunes, and ``costs.py`` turns that into a time.
"""

import math

import numpy as np

from fastkd import _core
from fastkd._index.engines import costs, screen_choice
from fastkd._index.engines.scan import InnerProductScan, Scan
from fastkd._index.engines.tree import Tree
from fastkd._index.images import Images, as_matrix, sample_numbers, sample_rows, some_columns
from fastkd._index.kernels import Kernel
from fastkd._input.arrays import Points

_SAMPLE_SHARE = 16
_SMALLEST_SAMPLE = 2048
_FIRST_PROBES, _PROBES, _ROWS_A_PROBE = 4, 48, 128
_TRIED_COLUMNS = 24  # so many that a tree visits every row if they are independent
_FEW_ROWS = 64  # either engine measures them all
_FEWEST_VISITED = 80  # by a tree, on the kindest data
_CLEAR_GAIN = 1.15

# A tree wins on any data with so few columns.
_FEW_COLUMNS = {_core.L2: 5, _core.LINF: 5, _core.L1: 4, _core.LP: 3, _core.HAMMING: 1}


def choose_engine(
    points: Images,
    kernel: Kernel,
    algorithm: str,
    workers: int = 1,
    owned: bool = False,
    k: int = costs.USUAL_K,
) -> Tree | Scan:
    """The engine that ``algorithm`` names: ``kd_tree``, ``brute``, or else the faster one.

    It may keep ``points`` without a copy if they are ``owned``: nothing else will change them.
    ``k`` is about how many neighbours will be asked for.
    """
    n_rows, n_columns = points.shape
    if kernel.norm == _core.INNER:  # no box bounds an inner product as it bounds a distance
        return InnerProductScan(points, workers, owned)
    if algorithm == "brute":
        return Scan(points, workers, owned)
    has_no_screen = kernel.period is not None or n_rows < _FEW_ROWS
    if algorithm == "kd_tree" or has_no_screen or n_columns <= _FEW_COLUMNS[kernel.norm]:
        return Tree(as_matrix(points, workers), workers)
    try:
        trial = _winning_trial(points, kernel, workers, k)
    except ValueError:  # NaN, which the engine will refuse, or a probe's distance overflowed
        trial = None
    if trial is None:
        return Scan(points, workers, owned)
    return trial if trial.n_rows == n_rows else Tree(as_matrix(points, workers), workers)


def _winning_trial(points: Images, kernel: Kernel, workers: int, k: int) -> Tree | None:
    """The tree on a sample, if it shows that one on all the ``points`` would beat the scan."""
    n_rows, n_columns = points.shape
    scan = costs.scan_time(n_rows, n_columns, kernel.norm, n_columns)
    if _CLEAR_GAIN * costs.tree_time(n_rows, n_columns, kernel.norm, _FEWEST_VISITED) > scan:
        return None
    if (
        n_rows <= _SMALLEST_SAMPLE
        and costs.tree_time(n_rows, n_columns, kernel.norm, n_rows) < scan
    ):
        return Tree(as_matrix(points))  # it wins even if it visits every row
    size = min(max(n_rows // _SAMPLE_SHARE, _SMALLEST_SAMPLE), n_rows)
    if n_columns > 2 * _TRIED_COLUMNS and _widest_columns_defeat_trees(points, kernel):
        return None
    trial = Tree(sample_rows(points, size), workers)
    probes = sample_rows(points, min(_FIRST_PROBES + n_rows // _ROWS_A_PROBE, _PROBES), size)
    if _visits_everything(trial, probes, kernel):
        return None
    visited = _rows_visited(trial, probes, kernel, n_rows)
    tree = costs.tree_time(n_rows, n_columns, kernel.norm, visited) * costs.tree_penalty(k)
    return None if tree > scan or _projection_beats(tree, points, kernel) else trial


def _widest_columns_defeat_trees(points: Images, kernel: Kernel) -> bool:
    """A trial on a few of many columns, which costs far less than one on all."""
    with np.errstate(over="ignore", invalid="ignore"):
        widths = np.ptp(sample_rows(points, _PROBES), axis=0)
    columns = np.argsort(widths)[-_TRIED_COLUMNS:]
    rows = sample_numbers(points.shape[0], min(points.shape[0], _SMALLEST_SAMPLE))
    sample = some_columns(points, rows, columns)
    return _visits_everything(Tree(sample[_FIRST_PROBES:]), sample, kernel)


def _visits_everything(trial: Tree, probes: Points, kernel: Kernel) -> bool:
    return _share_visited(trial, probes[:_FIRST_PROBES], kernel) > 0.98


def _share_visited(trial: Tree, probes: Points, kernel: Kernel) -> float:
    return trial.work(probes, costs.USUAL_K, kernel) / (probes.size * trial.n_rows)


def _rows_visited(trial: Tree, probes: Points, kernel: Kernel, n_rows: int) -> float:
    """How many of ``n_rows`` like the trial's a tree would visit for one query."""
    share = min(_share_visited(trial, probes, kernel), 1)
    # Measured: as the rows grow, those visited grow with an exponent of about share**power.
    # This solves that differential equation.
    power = 0.5 + 15 / math.sqrt(trial.n_rows)
    growth = math.pow(n_rows / trial.n_rows, power)
    return n_rows * math.pow(1 + (share**-power - 1) * growth, -1 / power)


def _projection_beats(tree_time: float, points: Images, kernel: Kernel) -> bool:
    """Whether a projected scan wins. It has to do so clearly, since a short job builds none."""

    def beats(n_components: int) -> bool:
        n_rows, n_columns = points.shape
        return _CLEAR_GAIN * costs.scan_time(n_rows, n_columns, _core.L2, n_components) < tree_time

    rows = points if isinstance(points, _core.RowsCore) else _core.RowsCore(points)
    if kernel.norm != _core.L2 or not screen_choice.worth_projecting(rows, costs.USUAL_QUERIES):
        return False
    if not beats(screen_choice.PROJECTION_SIZES[0]):
        return False
    found = screen_choice.find_projection(rows, costs.USUAL_K, costs.USUAL_QUERIES)
    return found is not None and beats(found.components.shape[1])
