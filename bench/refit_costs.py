"""Fit the constants of ``fastkd/_index/engines/costs.py`` to this machine.

    python -m bench.refit_costs

It times each step of the engines on several shapes, fits the constants that the step's formula
reads, and prints them beside today's, with the typical error of each set. Run it on an idle
machine, once for each ``FASTKD_ISA``, and copy what improves clearly. It leaves out the steps that
cannot be timed alone, such as checking one row, and the constants that only decide on threads.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.optimize import least_squares

from bench import data
from fastkd import _core
from fastkd._index.engines import costs, screen_choice, screens
from fastkd._index.engines.tree import Tree
from fastkd._index.kernels import EUCLIDEAN

# A formula, which reads the table when it is called, and the nanoseconds that it should give.
Timing = tuple[Callable[[], float], float]

_SHAPES = list(itertools.product((4096, 16_000, 60_000), (16, 64, 256)))
_QUERIES = 192
_PULL = 0.1  # towards today's values, which settles those that the timings cannot tell apart


def _nanoseconds(function: Callable[..., object], *arguments: object) -> float:
    def once() -> int:
        start = time.process_time_ns()
        function(*arguments)
        return time.process_time_ns() - start

    return min(once() for _ in range(3))


def _rows(n: int, d: int) -> _core.RowsCore:
    return _core.RowsCore(data.gaussian(n, d, np.float32))


def _screen(rows: _core.RowsCore, components: np.ndarray | None = None) -> _core.Screen:
    return screens.filled(_core.Screen(rows, _core.L2, _core.BYTES, 2**40, components), rows)


def _search_time(rows: _core.RowsCore, screen: _core.Screen | None, n_queries: int) -> float:
    queries = data.gaussian(n_queries, rows.shape[1], np.float32, seed=1)
    return _nanoseconds(screen_choice.work, rows, screen, queries, costs.USUAL_K, EUCLIDEAN)


def _screened() -> Iterator[Timing]:
    for n, d in _SHAPES:
        rows = _rows(n, d)
        taken = _search_time(rows, _screen(rows), _QUERIES)
        yield partial(costs.scan_time, n, d, _core.L2, d), taken / _QUERIES


def _unscreened() -> Iterator[Timing]:
    for (n, d), count in itertools.product(_SHAPES[:6], (1, 3)):
        yield partial(costs.unscreened_time, n, d, count, 1), _search_time(_rows(n, d), None, count)


def _encoding() -> Iterator[Timing]:
    for n, d in [(256, 16), (256, 256), *_SHAPES]:
        taken = _nanoseconds(_screen, _rows(n, d))
        yield partial(costs.encoding_time, n, d), taken


def _projections() -> Iterator[Timing]:
    for d, size in (32, 16), (128, 16), (128, 64), (512, 64), (512, 192):
        rows = _rows(16_000, d)
        taken = _nanoseconds(_core.principal_components, rows, size, None)
        yield partial(costs.components_time, d, size), taken
        components = _core.principal_components(rows, size, None)[0]
        taken = _nanoseconds(_screen, rows, components)
        yield partial(costs.projecting_time, 16_000, d, size), taken


def _tree(n_queries: int, formula: Callable[..., float]) -> Iterator[Timing]:
    for n, d in itertools.product((4096, 100_000), (6, 8, 10, 14)):
        tree, queries = Tree(data.gaussian(n, d)), data.gaussian(n_queries, d, seed=1)
        visited = tree.work(queries, costs.USUAL_K, EUCLIDEAN) / queries.size
        taken = _nanoseconds(tree.work, queries, costs.USUAL_K, EUCLIDEAN)
        yield partial(formula, n, d, visited=visited), taken / n_queries


def _refit(timings: list[Timing], prefixes: tuple[str, ...]) -> None:
    """Print the best values of the constants whose names start with one of the ``prefixes``."""
    today = costs.COSTS
    names = [name for name in today._fields if name.startswith(prefixes)]
    values = np.array([getattr(today, name) for name in names])

    def errors(log_factors: np.ndarray) -> np.ndarray:
        costs.COSTS = today._replace(**dict(zip(names, values * np.exp(log_factors))))
        found = [math.log(formula() / taken) for formula, taken in timings]
        costs.COSTS = today
        return np.array(found)

    start = np.zeros(len(names))
    best = least_squares(lambda logs: np.append(errors(logs), _PULL * logs), start).x
    before, after = (math.exp(np.sqrt(np.mean(errors(logs) ** 2))) for logs in (start, best))
    print(f"typically off by a factor of {before:.2f}, and refitted by {after:.2f}")
    for name, value, factor in zip(names, values, np.exp(best)):
        print(f"    {name:24}{value:12.4g}{value * factor:12.4g}")


def main() -> None:
    """Refit each group of constants."""
    # So few queries do not descend together, and under L1 the formula knows that they cannot.
    alone = partial(_tree, 100, partial(costs.tree_time, norm=_core.L1))
    for timings, *prefixes in (
        (_screened, "shortlist", f"tile_{_core.isa_in_use()}", "tile_extra"),
        (_unscreened, "unscreened"),
        (_encoding, "encode"),
        (_projections, "components", "project"),
        (alone, "tree_query", "tree_row", "tree_coordinate", "tree_cached"),
        (partial(_tree, 2048, costs.shared_time), "shared"),
    ):
        _refit(list(timings()), tuple(prefixes))


if __name__ == "__main__":
    main()
