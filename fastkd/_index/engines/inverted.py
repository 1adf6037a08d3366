"""The engine for sparse rows. ``csrc/sparse/layout.h`` describes it."""

import copy
from typing import Any

import numpy as np

from fastkd import _core
from fastkd._index import threads
from fastkd._index.engines import costs
from fastkd._index.engines.engine import Engine, Subsets
from fastkd._index.request import Answer, Request
from fastkd._input.arrays import Indices, error_at
from fastkd._input.sparse import SparseRows

_UNKNOWN_COLUMN = -1
_BUILD_NANOSECONDS_PER_ENTRY = 30
_SMALLEST_PRODUCT = 2.0**-960


class InvertedIndex(Engine):
    """Sparse ``rows`` under the ``norm`` L2, L1 or INNER. Queries are ``SparseRows`` too.

    The caller must not change the rows afterwards. With ``angular``, rows and queries are taken at
    length 1, and a zero vector is at right angles to everything.
    """

    most_waste = 2  # it filters rows before it measures them

    def __init__(self, rows: SparseRows, norm: int, angular: bool) -> None:
        self.n_columns = rows.shape[1]
        self._largest = float(np.abs(rows.values).max(initial=0)) if norm == _core.INNER else 0.0
        self._norm = norm
        self._build(rows, angular)

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        if self._largest:
            self._require_products_in_range(request.queries)
        return super().search(request.replace(queries=self._renumbered(request.queries)))

    def subsets(self, workers: int) -> Subsets:
        """See ``Engine``. Their queries already have this index's column numbers."""

        def subset(rows: Indices) -> InvertedIndex:
            index = copy.copy(self)
            index._build(self._rows[rows], self._angular)
            return index

        return subset

    def subset_time(self, n_rows: int) -> float:
        """See ``Engine``."""
        n_entries = len(self._rows.values) * n_rows / max(self.n_rows, 1)
        return _BUILD_NANOSECONDS_PER_ENTRY * n_entries + 10 * min(self._rows.shape[1], n_entries)

    def _build(self, rows: SparseRows, angular: bool) -> None:
        # Hashed features can number 2**40, so a table of all columns is kept only if it is small.
        wide = rows.shape[1] > min(len(rows.values), 2**31 - 1)
        self.n_rows, self._used_columns = rows.shape[0], np.unique(rows.columns) if wide else None
        self._rows, self._angular = self._renumbered(rows), angular
        self._index = _core.InvertedCore(self._rows, self._norm, angular, threads.poll)
        self._cost = costs.inverted_neighbour_time(len(rows.values))

    def _require_products_in_range(self, queries: SparseRows) -> None:
        """Refuse a query whose products would all underflow, and so tie."""
        owners = np.repeat(np.arange(queries.shape[0]), np.diff(queries.indptr))
        largest = np.zeros(queries.shape[0])
        np.maximum.at(largest, owners, np.abs(queries.values))
        if (too_small := (largest > 0) & (largest < _SMALLEST_PRODUCT / self._largest)).any():
            message = "The products of query row {row} would underflow float64; scale the data up"
            raise error_at(too_small, message)

    def _renumbered(self, rows: SparseRows) -> SparseRows:
        """``rows`` with the index's own column numbers."""
        used = self._used_columns
        if used is None:
            return rows
        columns = np.searchsorted(used, rows.columns).astype(np.int32)
        if len(used):
            columns[used.take(columns, mode="clip") != rows.columns] = _UNKNOWN_COLUMN
        else:
            columns[:] = _UNKNOWN_COLUMN
        return SparseRows(rows.indptr, columns, rows.values, (rows.shape[0], len(used)))

    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        self._index.search(question, queries, start, stop, poll)

    def _query_cost(self) -> float:
        return self._cost
