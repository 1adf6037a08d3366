"""Choosing between the tree and the scan, which give the same answers."""

from fastkd.search.arrays import Points
from fastkd.search.engine import Engine, Kernel
from fastkd.search.scan import Scan
from fastkd.search.scan_grid import sample_rows
from fastkd.search.tree import Tree


def choose_engine(points: Points, kernel: Kernel, algorithm: str, workers: int = 1) -> Engine:
    """The engine that ``algorithm`` names: ``kd_tree``, ``brute``, or else the faster one."""
    if algorithm == "brute" or (algorithm != "kd_tree" and _scan_is_faster(points, kernel)):
        return Scan(points, workers)
    return Tree(points, workers)


def _scan_is_faster(points: Points, kernel: Kernel) -> bool:
    if points.shape[1] <= 5 or kernel.period is not None or len(points) < 64:
        return False
    sample, probes = sample_rows(points, 8192), sample_rows(points, 16, offset=8192)
    try:
        return Tree(sample).work(probes, 2, kernel) > 0.15 * len(probes) * sample.size
    except ValueError:  # the engine will name the row at fault
        return True
