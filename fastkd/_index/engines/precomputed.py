"""``metric="precomputed"``: each query is its distances to the training rows.

In a sparse graph only the stored entries, zeros included, are neighbours. The conventions and the
messages' key phrases are scikit-learn's.
"""

from typing import Any

import numpy as np

from fastkd import _core
from fastkd._core import RowError
from fastkd._index import threads
from fastkd._index.engines import costs
from fastkd._index.engines.engine import Engine
from fastkd._index.request import NEAREST, Answer, Request
from fastkd._input.arrays import Indices, is_sparse, require_finite
from fastkd._input.sparse import SparseRows
from fastkd._input.table import Rows

_GRAPH_FORMATS = ("csr", "csc", "coo", "lil")
_VALUES_PER_CHECK = 1 << 16
_NEGATIVE = "Negative values in data passed to precomputed distance matrix, first in row {row}"


class GivenDistances(Engine):
    """Selects from the distances that each query holds, given those between the training rows."""

    def __init__(self, training: Rows) -> None:
        _require_valid(training)
        self.n_rows, n_columns = training.shape
        if self.n_rows != n_columns:
            raise ValueError(
                f"Precomputed matrix must be square, but X is {self.n_rows}x{n_columns}"
            )

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        given = request.queries
        try:
            answer = super().search(request)
        except _core.NotFiniteError:  # which the kernel also raises for a negative value
            _require_valid(given)
            raise
        if request.goal == NEAREST and isinstance(given, SparseRows):
            # As in scikit-learn, a training row is expected to list itself.
            needed = request.k + (request.filter.own_rows is not None)
            _require_enough_edges(given, needed, None if request.may_pad else answer.indices)
        return answer

    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        if isinstance(queries, SparseRows):
            _core.select_from_graph(question, queries, start, stop, poll)
        else:
            _core.select_from_matrix(question, queries, start, stop, poll)

    def _query_cost(self) -> float:
        return costs.given_neighbour_time(self.n_rows)


def require_graph_format(X: Any) -> None:
    """Refuse a sparse format that cannot tell a stored zero from no entry."""
    if is_sparse(X) and X.format not in _GRAPH_FORMATS:
        raise TypeError(
            f"A sparse graph in {X.format!r} format is not supported due to its handling of "
            f"explicit zeros; use one of {_GRAPH_FORMATS}"
        )


def _require_valid(given: Rows) -> None:
    """Raise a ``RowError`` unless all values are finite and non-negative."""
    if isinstance(given, SparseRows):
        if given.values.min(initial=0) < 0:
            raise RowError(_NEGATIVE, given.row_of((given.values < 0).argmax()))
        return
    step = max(1, _VALUES_PER_CHECK // given.shape[1])
    for start in range(0, len(given), step):
        block = given[start : start + step]
        if not (block.min() >= 0 and block.max() < np.inf):
            require_finite(given[: start + step], "X")
            raise RowError(_NEGATIVE, start + int((block.min(axis=1) < 0).argmax()))


def _require_enough_edges(graph: SparseRows, needed: int, found: Indices | None) -> None:
    """Raise unless each query lists ``needed`` rows, and no answer in ``found`` is padded."""
    listed = np.diff(graph.indptr)
    if found is not None:
        usable = (found < graph.shape[1]).sum(axis=1)
        listed = np.where(usable < found.shape[1], np.minimum(listed, needed - 1), listed)
    if listed.min(initial=needed) < needed:
        raise RowError(
            f"{needed} neighbors per samples are required, but some samples have only "
            f"{listed.min()} usable in the precomputed graph, such as row {{row}}. "
            "Ask for fewer, or compute a graph with more.",
            int(listed.argmin()),
        )
