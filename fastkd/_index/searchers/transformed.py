"""Searchers that bring queries into the form of the rows that an engine holds."""

import numpy as np

from fastkd._core import NotFiniteError
from fastkd._index.batches import in_chunks
from fastkd._index.metrics.metric import Metric
from fastkd._index.metrics.table import require_takes_sparse
from fastkd._index.request import Answer, FarRowError, Request, Searcher, concatenate
from fastkd._input.arrays import Bools, Indices, require_finite
from fastkd._input.sparse import SparseRows

_VALUES_PER_DENSE_CHUNK = 1 << 20


class DenseImages:
    """Takes any queries to a ``searcher`` that holds the images of dense rows under ``metric``.

    The images that were ``clipped`` to the range of float64 are only known to be far away.
    """

    def __init__(self, searcher: Searcher, metric: Metric, clipped: Bools | None) -> None:
        self.n_rows = searcher.n_rows
        self._searcher, self._metric, self._clipped = searcher, metric, clipped

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        queries, transform = request.queries, self._metric.transform
        if isinstance(queries, SparseRows):
            return self._search_sparse(request)
        if transform:
            request = request.replace(queries=transform.of_queries(queries, request.workers))
        try:
            answer = self._searcher.search(request)
        except NotFiniteError:
            require_finite(queries, "X")
            raise
        if self._clipped is not None and answer.indices is not None:
            self._refuse_clipped(answer.indices, self._clipped)
        return answer

    def _search_sparse(self, request: Request) -> Answer:
        require_takes_sparse(self._metric.name)
        n_queries, n_columns = request.queries.shape

        def search(chunk: slice, _: int) -> Answer:
            points = request.queries[chunk].to_dense()
            return self.search(request.part(chunk, points, request.workers))

        return concatenate(in_chunks(search, n_queries, _VALUES_PER_DENSE_CHUNK // n_columns))

    def _refuse_clipped(self, indices: Indices, clipped: Bools) -> None:
        found = indices[indices < self.n_rows]
        if len(rows := found[clipped[found]]):
            raise FarRowError(self._metric.name, int(rows[0]))


class SparseImages:
    """Takes any queries to a ``searcher`` that holds the ``sparse_images`` of some rows."""

    def __init__(self, searcher: Searcher, metric: Metric) -> None:
        self.n_rows = searcher.n_rows
        self._searcher, self._metric = searcher, metric

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        queries = request.queries
        if isinstance(queries, np.ndarray):
            require_finite(queries, "X")
            queries = SparseRows.from_dense(queries)
        return self._searcher.search(request.replace(queries=sparse_images(queries, self._metric)))


def sparse_images(rows: SparseRows, metric: Metric) -> SparseRows:
    """``rows``, standardised if the ``metric`` says so. The engine itself scales to unit length."""
    return rows if metric.deviations is None else rows.divided_by(metric.deviations)
