"""The engine for distances that are no norm. ``csrc/formula/formula.h`` describes it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from fastkd import _core
from fastkd._index import threads
from fastkd._index.engines import costs
from fastkd._index.engines.engine import Engine, Subsets, new_answer
from fastkd._index.engines.tree import Tree, worth_ordering
from fastkd._index.images import sample_numbers
from fastkd._index.request import NEAREST, NO_FILTER, Answer, Request
from fastkd._input.arrays import (
    Array,
    Bools,
    Floats,
    Points,
    as_points,
    require_finite,
    require_no_infinity,
)

# Even where boxes prune nothing, with so few columns they cost little.
_MOST_BOXED_COLUMNS = 12
_FEWEST_BOXED_ROWS = 1024
_PROBES, _NANOSECONDS_PER_TERM = 16, 1
_SAMPLE_ROWS = 1024
_ROWS_A_QUERY_VISITS = 64
_COPY_NANOSECONDS_PER_VALUE = 3
_FEWEST_ROWS_A_CATEGORY, _ROWS_A_BOX = 8, 32
_FARTHEST = 2.0**1000


class Formula(Engine):
    """Dense ``rows`` under one of the formulas of ``_core.FormulaCore``. It owns a copy of them.

    ``arrays`` holds what the metric has learned. Whether there are boxes follows ``algorithm``.
    """

    skips_repeats = True

    def __init__(
        self,
        rows: Array,
        formula: str,
        p: float,
        arrays: Mapping[str, Array],
        algorithm: str,
        workers: int,
    ) -> None:
        points = as_points(rows, "X")
        self.n_rows, self._n_columns = points.shape
        self._arguments = formula, p, arrays, algorithm
        self._formula, parameters = formula, _axis_parameters(arrays, self._n_columns)
        self._require_valid(points)
        boxed = algorithm != "brute" and self.n_rows > 0
        if algorithm == "auto":
            boxed = self._n_columns <= _MOST_BOXED_COLUMNS and self.n_rows >= _FEWEST_BOXED_ROWS
        self._is_boxed = boxed
        if boxed:  # a query that may find few rows visits nearly all the boxes
            self.most_waste = max(self.most_waste, self.n_rows // _ROWS_A_QUERY_VISITS)
        self._prunes_well = boxed and self._n_columns <= _MOST_BOXED_COLUMNS
        tree = self._tree_of(points, workers) if boxed else None
        self._core = _core.FormulaCore(points, formula, p, parameters, tree, threads.poll)

    def points(self) -> Points:
        """A copy of the rows."""
        return self._core.points()

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        try:
            return super().search(request)
        except _core.NotFiniteError:
            self._require_valid(request.queries)
            raise

    def subsets(self, workers: int) -> Subsets:
        """See ``Engine``."""
        points = self.points()
        return lambda rows: Formula(points[rows], *self._arguments, workers)

    def subset_time(self, n_rows: int) -> float:
        """See ``Engine``."""
        return float((self.n_rows + 4 * n_rows) * self._n_columns) * _COPY_NANOSECONDS_PER_VALUE

    def is_slowed_by_hidden(self, request: Request, n_hidden: int, nanoseconds: float) -> bool:
        """See ``Engine``. A query in a hidden region visits all its rows, which a trial shows."""
        n_queries = len(request.queries)
        worst = n_queries * n_hidden * self._n_columns * _NANOSECONDS_PER_TERM
        # A radius bounds a search, whatever is hidden.
        is_open = self._is_boxed and request.goal == NEAREST
        if not is_open or n_queries < 4 * _PROBES or worst < nanoseconds:
            return False
        trial = request.only(sample_numbers(n_queries, _PROBES))
        with suppress(ValueError):  # the search itself will say which query is at fault
            more = self._work(trial) - self._work(trial.replace(filter=NO_FILTER))
            return n_queries * more / _PROBES * _NANOSECONDS_PER_TERM > nanoseconds
        return False

    def _work(self, trial: Request) -> int:
        question = _core.Question(trial, new_answer(trial, (_PROBES, trial.k)))
        return self._core.search(question, trial.queries, 0, _PROBES, None, threads.poll)

    def _require_valid(self, points: Points) -> None:
        takes_missing = self._formula in ("nan_euclidean", "gower")
        (require_no_infinity if takes_missing else require_finite)(points, "X")

    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        is_ordered = self._prunes_well and worth_ordering(
            stop - start, self.n_rows, self._n_columns
        )
        tree = self._tree_of(queries[start:stop]) if is_ordered else None
        self._core.search(question, queries, start, stop, tree, poll)

    def _tree_of(self, points: Points, workers: int = 1) -> _core.TreeCore:
        formula, p, arrays, _ = self._arguments
        parameters = _axis_parameters(arrays, self._n_columns)
        return Tree(_layout(points, formula, p, parameters), workers).core

    def _query_cost(self) -> float:
        return costs.tree_neighbour_time(self.n_rows, self._n_columns)


def _axis_parameters(arrays: Mapping[str, Array], n_columns: int) -> Floats:
    """The ``w`` of ``formula.h``."""
    if "ranges" not in arrays:
        return arrays.get("weights", np.ones(n_columns))
    # Dividing by infinity makes a constant column add nothing.
    divisors = np.where(arrays["ranges"] > 0, arrays["ranges"], np.inf)
    return np.where(arrays["categorical"], 0.0, divisors)


def _layout(points: Points, formula: str, p: float, parameters: Floats) -> Floats:
    """Finite points that are near each other where these are near under the formula.

    A kd-tree of them decides which rows share a box, which affects only the speed.
    """
    with np.errstate(all="ignore"):
        if formula == "canberra":  # which compares ratios
            sizes = np.abs(points[:: len(points) // _SAMPLE_ROWS + 1], dtype=np.float64)
            typical = np.median(sizes, axis=0)
            layout = np.arcsinh(points * (8 / np.where(typical > 0, typical, 1)))
        elif formula == "gower":
            layout = points / np.where(parameters > 0, parameters, 1)
            _narrow_rare_categories(layout, parameters == 0)
        else:
            layout = points * (parameters / parameters.max(initial=1e-300)) ** (1 / min(p, 1))
    # The rows that lack a value go beyond the others, where a split sets them apart.
    missing = np.isnan(layout)
    np.clip(layout, -_FARTHEST, _FARTHEST, out=layout)
    if missing.any():
        lows, highs = np.fmin.reduce(layout), np.fmax.reduce(layout)
        np.copyto(layout, np.nan_to_num(2 * highs - lows), where=missing)
    finite: Floats = layout
    return finite


def _narrow_rare_categories(layout: Floats, is_categorical: Bools) -> None:
    """Shrink each column whose categories have few rows, so that it takes only half the splits.

    Unshrunk it would take them all. But a query with too few neighbours in its own category finds
    the rest by the other columns, and would visit every box. This way it visits their square root.
    """
    if not (n_numeric := np.count_nonzero(~is_categorical)):
        return
    width = (len(layout) / _ROWS_A_BOX) ** ((1 - 1 / n_numeric) / 2)
    for column in np.flatnonzero(is_categorical):
        categories = np.unique(layout[:, column])
        categories = categories[~np.isnan(categories)]
        if len(categories) * _FEWEST_ROWS_A_CATEGORY > len(layout):
            places = (layout[:, column] - categories[0]) / (categories[-1] - categories[0])
            layout[:, column] = width * places
