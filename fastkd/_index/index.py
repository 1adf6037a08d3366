"""An index: some rows, a metric, and the stack of searchers that they call for."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastkd._core import TreeCore
from fastkd._index import layouts
from fastkd._index.engines.scan import Scan
from fastkd._index.engines.tree import Tree
from fastkd._index.metrics.metric import Metric
from fastkd._index.request import NEAREST, NO_FILTER, Answer, Request
from fastkd._index.stacks import build_stack
from fastkd._input.arrays import Bools
from fastkd._input.parameters import require_choice
from fastkd._input.sparse import SparseRows, restore_rows
from fastkd._input.table import Rows, Table

_ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute")


class Index:
    """A searcher over an immutable copy of some rows, in the distances of one metric.

    Parameters
    ----------
    rows : ndarray or SparseRows
        Or for ``precomputed``, the square matrix or graph of their distances.
    metric : Metric
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}
        How to search dense rows. It never changes an answer.
    hidden : ndarray of bool, optional
        True for each row that is never a neighbour.
    workers : int
        The threads to build with.
    owned : bool
        Whether nothing else will change ``rows``, so that they need no copy.
    layout : Layout, optional
        What an equal index had built, which then need not be built again.
    k : int
        About how many neighbours will be asked for, which only helps to choose the engine.

    Attributes
    ----------
    stored_rows : callable
        Returns the rows in the type that they are stored in, which the caller must not change.
    bare_tree : TreeCore or None
        The tree, if searching it directly gives the index's answers.
    """

    def __init__(
        self,
        rows: Rows,
        metric: Metric,
        algorithm: str = "auto",
        hidden: Bools | None = None,
        workers: int = 1,
        owned: bool = False,
        layout: layouts.Layout | None = None,
        k: int = 1,
    ) -> None:
        self.n_rows: int = rows.shape[0]
        if rows.shape[1] != metric.n_columns or (hidden is not None and len(hidden) != self.n_rows):
            raise ValueError("The rows do not match the metric, or the flags that hide some")
        self.metric, self.hidden = metric, hidden
        self.algorithm = require_choice(algorithm, "The 'algorithm' parameter", _ALGORITHMS)
        self.n_visible = self.n_rows - (0 if hidden is None else int(np.count_nonzero(hidden)))
        self.is_sparse = isinstance(rows, SparseRows) and metric.name != "precomputed"

        stack = build_stack(rows, metric, hidden, algorithm, workers, owned, layout, k)
        self._searcher, self.engine, self.stored_rows, self._flags = stack
        is_bare = hidden is None and not (metric.transform or metric.definition.report)
        self.bare_tree: TreeCore | None = (
            self.engine.core if is_bare and isinstance(self.engine, Tree) else None
        )

    def search(self, request: Request) -> Answer:
        """See ``Searcher``. The radius and the distances are the metric's, not its kernel's."""
        metric, report = self.metric, self.metric.definition.report
        if (n_columns := request.queries.shape[1]) != metric.n_columns:
            raise ValueError(f"X has {n_columns} features, but the index has {metric.n_columns}")
        if report is None:
            is_ready = request.kernel is metric.kernel
            return self._searcher.search(
                request if is_ready else request.replace(kernel=metric.kernel)
            )
        radius = report.kernel_radius(request.radius, metric.n_columns)
        answer = self._searcher.search(request.replace(kernel=metric.kernel, radius=radius))
        if answer.distances is not None:
            report.to_distances(answer.distances, metric.n_columns)
            if request.goal == NEAREST and self._may_pad(request):
                answer.distances[answer.indices == self.n_rows] = np.inf
        return answer

    def _may_pad(self, request: Request) -> bool:
        is_plain = type(request.radius) is float and request.radius == math.inf
        return not (is_plain and request.filter is NO_FILTER and request.k <= self.n_visible)

    def rows(self) -> Rows:
        """The rows, sparse or as float32 or float64, which the caller must not change."""
        return Table(self.stored_rows()).read()

    def state(self) -> dict[str, Any]:
        """Plain values and arrays, from which ``from_state`` builds an equal index."""
        state = state_of(self.stored_rows(), self.metric, self.algorithm, self.hidden)
        return state | layouts.entry(self.layout)

    def layout(self) -> layouts.Layout | None:
        """What has been built, if it is of a kind that a file holds."""
        engine = self.engine
        if isinstance(engine, Tree):
            signature = layouts.this_platform() if self.metric.transform else layouts.ANY_PROCESSOR
            return layouts.of_tree(engine.core, signature, width=engine.n_columns, **self._flags)
        if isinstance(engine, Scan):
            return layouts.Layout({"screens": engine.screens.layout(self.metric.kernel)})
        return None

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Index":
        """The index that ``state`` describes, checked as new input would be."""
        stored, hidden = state["rows"], state["hidden"]
        rows = restore_rows(stored) if isinstance(stored, dict) else Table(stored).read_to_store()
        is_from_file = "layout" in state  # whose arrays nothing else holds
        if hidden is not None:
            hidden = np.asarray(hidden).astype(bool, copy=not is_from_file).ravel()
        metric = Metric.from_state(state["metric"])
        return cls(rows, metric, state["algorithm"], hidden, 1, is_from_file, state.get("layout"))

    def __reduce__(self) -> tuple[Any, ...]:
        return Index.from_state, (self.state(),)


def state_of(rows: Rows, metric: Metric, algorithm: str, hidden: Bools | None) -> dict[str, Any]:
    """The ``state`` of the index that has these arguments."""
    return {
        "rows": dict(vars(rows)) if isinstance(rows, SparseRows) else rows,
        "metric": metric.state(),
        "algorithm": algorithm,
        "hidden": hidden,
    }
