"""``metric="precomputed"``: each query is its distances to the training rows.

In a sparse graph only the stored entries, zeros included, are neighbours. The conventions and the
messages' key phrases are scikit-learn's.
"""

from typing import Any

import numpy as np

from fastkd import _core
from fastkd._index import threads
from fastkd._index.engines import costs
from fastkd._index.engines.engine import Engine
from fastkd._input.arrays import Points, as_matrix, require_finite
from fastkd._input.sparse import SparseRows, as_sparse_rows, is_sparse

_GRAPH_FORMATS = ("csr", "csc", "coo", "lil")
_VALUES_PER_CHECK = 1 << 16


class GivenDistances(Engine):
    """Selects from the distances that each query holds, as ``as_distances`` returns them."""

    def __init__(self, training: Points | SparseRows) -> None:
        self.n_rows, self.n_columns = training.shape
        if self.n_rows != self.n_columns:
            raise ValueError(
                f"Precomputed matrix must be square, but X is {self.n_rows}x{self.n_columns}"
            )

    def points(self) -> Points:
        raise TypeError("Precomputed distances have no points")

    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        try:
            if isinstance(queries, SparseRows):
                _core.select_from_graph(question, queries, start, stop, poll)
            else:
                _core.select_from_matrix(question, queries, start, stop, poll)
        except _core.NotFiniteError:  # the caller has ``require_valid`` say where
            raise ValueError("Precomputed distances must be finite and non-negative") from None

    def _query_cost(self) -> float:
        return costs.given_neighbour_time(self.n_rows)


def as_distances(X: Any, first_row: int) -> Points | SparseRows:
    """A matrix or graph, which may share memory with ``X``. A search checks the values it reads."""
    if not is_sparse(X):
        return as_matrix(X, "X")
    if X.format not in _GRAPH_FORMATS:
        raise TypeError(
            f"A sparse graph in {X.format!r} format is not supported due to its handling of "
            f"explicit zeros; use one of {_GRAPH_FORMATS}"
        )
    return as_sparse_rows(X, first_row)


def require_valid(given: Points | SparseRows, first_row: int) -> None:
    """Raise a ``ValueError`` that names a row, unless all values are finite and non-negative."""
    if isinstance(given, SparseRows):
        if given.values.min(initial=0) < 0:
            raise _negative(first_row + given.row_of((given.values < 0).argmax()))
        return
    step = max(1, _VALUES_PER_CHECK // given.shape[1])
    for start in range(0, len(given), step):
        block = given[start : start + step]
        if not (block.min() >= 0 and block.max() < np.inf):
            require_finite(block, "X", first_row + start)
            raise _negative(first_row + start + int((block.min(axis=1) < 0).argmax()))


def require_enough_edges(graph: SparseRows, needed: int, found: Any, first_row: int) -> None:
    """Raise unless each query lists ``needed`` rows, and no answer in ``found`` is padded."""
    listed = np.diff(graph.indptr)
    usable = (found < graph.shape[1]).sum(axis=1)
    listed = np.where(usable < found.shape[1], np.minimum(listed, needed - 1), listed)
    if listed.min(initial=needed) < needed:
        raise ValueError(
            f"{needed} neighbors per samples are required, but some samples have only "
            f"{listed.min()} usable in the precomputed graph, such as row "
            f"{first_row + listed.argmin()}. Ask for fewer, or compute a graph with more."
        )


def _negative(row: int) -> ValueError:
    return ValueError(
        f"Negative values in data passed to precomputed distance matrix, first in row {row}"
    )
