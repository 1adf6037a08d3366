"""The engine for a metric that only Python can compute. It measures every pair, and selects."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastkd import _core
from fastkd._index import threads
from fastkd._index.batches import in_chunks
from fastkd._index.engines import costs
from fastkd._index.engines.engine import Engine, Subsets
from fastkd._index.request import Answer, Request, concatenate
from fastkd._input.arrays import Floats, error_at, require_finite
from fastkd._input.sparse import SparseRows
from fastkd._input.table import Rows

_PAIRS_PER_CHUNK = 1 << 20
_CALL_NANOSECONDS = 1000
# An infinite distance is selected as the first of these, which no radius reaches.
_BEYOND_REACH = sys.float_info.max
_LARGEST_RADIUS = math.nextafter(_BEYOND_REACH, 0)


class Function(Engine):
    """Rows under ``function(query, row, **arguments)``. It owns a copy of them.

    The function gets float64 vectors, or matrices of one row where the rows are sparse. It may also
    be an object with a ``pairwise`` method, such as scikit-learn's ``DistanceMetric``. A row at an
    infinite distance is not a neighbour. With ``takes_missing`` the same goes for a distance of
    NaN, and the values may be NaN.
    """

    rows_at_once = 1

    def __init__(
        self, rows: Rows, function: Any, arguments: Mapping[str, Any], takes_missing: bool = False
    ) -> None:
        self.n_rows, self._rows = rows.shape[0], rows.copy()
        self._function, self._arguments, self._takes_missing = function, arguments, takes_missing
        self._require_valid(rows)

    def points(self) -> Rows:
        """The rows, which the caller must not change."""
        return self._rows

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        self._require_valid(request.queries)
        radius = np.minimum(request.radius, _LARGEST_RADIUS)
        return super().search(request.replace(radius=radius if np.ndim(radius) else float(radius)))

    def subsets(self, workers: int) -> Subsets:
        """See ``Engine``."""
        settings = self._function, self._arguments, self._takes_missing
        return lambda rows: Function(self._rows[rows], *settings)

    def subset_time(self, n_rows: int) -> float:
        """See ``Engine``. Copying a row takes far less than one call."""
        return 0.0

    def batch_time(self, request: Request) -> float:
        """See ``Engine``."""
        n_queries: int = request.queries.shape[0]
        return n_queries * self.n_rows * _CALL_NANOSECONDS

    def _search_all(self, request: Request) -> Answer:
        queries, measure = request.queries, self._measurer()

        def search(chunk: slice, _: int) -> Answer:
            distances = self._checked(measure(self._as_argument(queries[chunk])))
            return Engine._search_all(self, request.part(chunk, distances, 1))

        size = _PAIRS_PER_CHUNK // (self.n_rows + 1) + 1
        return concatenate(in_chunks(search, queries.shape[0], size))

    def _measurer(self) -> Callable[[Any], Any]:
        """A function from some queries to the matrix of their distances."""
        function, arguments, rows = self._function, self._arguments, self._as_argument(self._rows)
        if not callable(function):
            return lambda queries: function.pairwise(queries, rows)
        vectors = list(rows)

        def measure(queries: Any) -> Floats:
            distances = np.empty((queries.shape[0], len(vectors)))
            for query, found in zip(queries, distances):
                # A function may change its arguments, which other pairs need as they were.
                each = [function(query.copy(), row.copy(), **arguments) for row in vectors]
                found[:] = np.ravel(each)
            return distances

        return measure

    def _as_argument(self, rows: Rows) -> Any:
        """A copy for the function, which is sparse exactly if the index is."""
        if not isinstance(self._rows, SparseRows):
            return np.array(rows.to_dense() if isinstance(rows, SparseRows) else rows, np.float64)
        from scipy.sparse import csr_matrix

        return csr_matrix(rows.to_scipy() if isinstance(rows, SparseRows) else rows, dtype=float)

    def _checked(self, distances: Any) -> Floats:
        invalid = distances < 0 if self._takes_missing else ~(distances >= 0)
        if invalid.any():
            message = f"The metric returned {distances[invalid][0]} for row {{row}} of X"
            raise error_at(invalid.any(axis=1), f"{message}; a distance must be 0 or more")
        return np.fmin(np.ascontiguousarray(distances, np.float64), _BEYOND_REACH)

    def _require_valid(self, rows: Rows) -> None:
        if not (self._takes_missing or isinstance(rows, SparseRows)):
            require_finite(rows, "X")

    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        _core.select_from_matrix(question, queries, start, stop, poll)

    def _query_cost(self) -> float:
        return costs.given_neighbour_time(self.n_rows)
