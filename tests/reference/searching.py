"""Private searchers, with one method for each goal, so that a test's question takes one line."""

import math

import numpy as np

from fastkd._index import index
from fastkd._index.batches import from_row, search_whole
from fastkd._index.engines import scan, tree
from fastkd._index.engines.precomputed import require_graph_format
from fastkd._index.kernels import EUCLIDEAN
from fastkd._index.metrics.metric import Metric
from fastkd._index.request import COUNT, LIST, NEAREST, Filter, Request
from fastkd._input.table import Table
from fastkd.spatial._point_queries import Hits


class Questions:
    def ask(
        self,
        goal,
        X,
        kernel,
        workers,
        filter,
        own_rows=None,
        radius=math.inf,
        first_row=0,
        **fields,
    ):
        if getattr(self, "metric", None) and self.metric.name == "precomputed":
            require_graph_format(X)
        radius = np.array(radius, float) if np.ndim(radius) else float(radius)
        rule = filter or Filter(own_rows=own_rows)
        request = Request(goal, radius=radius, kernel=kernel, filter=rule, workers=workers)
        return from_row(first_row, search_whole, self, Table(X), request.replace(**fields))

    def nearest(self, X, k, kernel=EUCLIDEAN, workers=1, filter=None, **fields):
        answer = self.ask(NEAREST, X, kernel, workers, filter, k=k, **fields)
        return answer.distances, answer.indices

    def within(self, X, radius, kernel=EUCLIDEAN, workers=1, filter=None, **fields):
        answer = self.ask(LIST, X, kernel, workers, filter, radius=radius, **fields)
        return Hits(answer.indptr, answer.indices, answer.distances)

    def count(self, X, radius, kernel=EUCLIDEAN, workers=1, filter=None, **fields):
        return self.ask(COUNT, X, kernel, workers, filter, radius=radius, **fields).counts


class Tree(Questions, tree.Tree):
    pass


class Scan(Questions, scan.Scan):
    pass


class Index(Questions, index.Index):
    """An index of any input, under a metric that it learns or is given."""

    def __init__(self, X, metric="euclidean", algorithm="auto", hidden=None, workers=1, **options):
        if metric == "precomputed":
            require_graph_format(X)
        rows = Table(X).read_to_index()
        if not isinstance(metric, Metric):
            metric = Metric.learn(rows, metric, **options)
        hidden = None if hidden is None else np.array(hidden, bool)
        super().__init__(rows, metric, algorithm, hidden, workers)

    def data(self):
        rows = self.rows()
        return rows if isinstance(rows, np.ndarray) else rows.to_scipy()

    def __reduce__(self):
        return _from_state, (self.state(),)


def _from_state(state):
    restored = index.Index.from_state(state)
    restored.__class__ = Index
    return restored
