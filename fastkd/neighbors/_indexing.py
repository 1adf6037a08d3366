"""The base of the estimators that keep their training rows in an index."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastkd import _compat
from fastkd._calls import keeping_denormals, warn
from fastkd._index.batches import search_whole
from fastkd._index.engines.precomputed import require_graph_format
from fastkd._index.filters import Filters, NamedGroups
from fastkd._index.index import Index
from fastkd._index.metrics.metric import Metric, training_table
from fastkd._index.metrics.table import takes_missing
from fastkd._index.progress import progress
from fastkd._index.request import NO_FILTER, Answer, Request
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Array, Bools, Floats, Indices, as_array, as_points
from fastkd._input.columns import Columns
from fastkd._input.mixed import BitTable
from fastkd._input.parameters import require_integer
from fastkd._input.table import Rows, Table
from fastkd.neighbors._base import Estimator
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._other_indexes import columns_of, require_same_metric, rows_of
from fastkd.neighbors._weights import require_weighting_suits

#: A call that asks for no more neighbours than this, in all, skips the planning of a batch.
FEW_NEIGHBORS = 2048
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_GRAPH_MODES = ("connectivity", "distance")


class NeighborsBase(Estimator):
    """Builds the index. Subclasses say which rows are neighbours, and what to do with them."""

    def __init__(
        self,
        algorithm: str,
        leaf_size: int,
        metric: str,
        p: float,
        metric_params: dict[str, Any] | None,
        n_jobs: int | None,
        standardize: bool,
        verbose: bool,
    ) -> None:
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.standardize = standardize
        self.verbose = verbose

    def _check_parameters(self) -> None:
        """Raise for a bad parameter, other than those that the index checks."""
        require_integer(self.leaf_size, "leaf_size")
        require_weighting_suits(getattr(self, "weights", None), self.metric)
        if not isinstance(self.standardize, bool | np.bool_):
            raise TypeError(f"standardize must be True or False, got {self.standardize!r}")

    def _training_table(self, X: Any) -> Table:
        """Check the parameters, and make a table of ``X``. An index stands for its rows."""
        self._check_parameters()
        if self.metric == "precomputed":
            require_graph_format(X)
        return training_table(rows_of(X), self.metric, self.p, self.metric_params)

    def _fit_index(
        self, X: Any, table: Table, sample_weight: Floats | None = None, groups: Any = None
    ) -> Fitted:
        """The state of a model without targets, for the argument ``X`` and its ``table``."""
        named = NamedGroups.read(groups, table.shape[0])
        columns, index = self._index_table(table, hidden_by(sample_weight))
        require_same_metric(X, index.metric)
        learned = {"n_samples_fit_": index.n_rows, **self._described(index)}
        return Fitted(columns_of(X, columns), learned, index, groups=named)

    def _index_table(self, table: Table, hidden: Bools | None) -> tuple[Columns, Any]:
        columns, rows = Columns.of(table), table.read_to_store()
        with table:
            return columns, self._index_rows(rows, hidden, table.owns(rows), table.encoding)

    def _index_rows(
        self,
        rows: Rows,
        hidden: Bools | None,
        owned: bool,
        encoding: Mapping[str, Array] | None = None,
        k: int | None = None,
    ) -> Index:
        metric = self._learn_metric(rows, hidden=hidden, encoding=encoding)
        k = k or getattr(self, "n_neighbors", None) or 1
        return Index(rows, metric, self.algorithm, hidden, worker_count(self.n_jobs), owned, k=k)

    def _learn_metric(self, rows: Any, **options: Any) -> Metric:
        return Metric.learn(
            rows,
            self.metric,
            p=self.p,
            metric_params=self.metric_params,
            standardize=self.standardize,
            **options,
        )

    def _described(self, index: Index) -> dict[str, Any]:
        """The metric in scikit-learn's two attributes."""
        name, params = self.metric, dict(self.metric_params or {})
        if "p" in params and self.p is not None and not callable(name):
            message = "Parameter p is found in metric_params, so the estimator's own p is ignored."
            warn(message, SyntaxWarning)
        if name == "minkowski":
            name, p, w = index.metric.name, params.pop("p", self.p), params.pop("w", None)
            name = name.removeprefix("fractional ")
            params |= {"p": p, "w": w} if name == "minkowski" else {}
        return {"effective_metric_": name, "effective_metric_params_": params}

    def _queries(self, state: Fitted, X: Any) -> Table:
        """As for any estimator, but None stands for the training rows."""
        if X is None:
            is_bits = state.index.metric.definition.engine == "bits"
            return (BitTable if is_bits else Table)(state.index.stored_rows())
        if state.index.metric.name == "precomputed":
            require_graph_format(X)
        return super()._queries(state, X)

    def _few_queries(self, state: Fitted, X: Any, values_each: int) -> Any:
        """``X`` as floats if it is a few plainly valid queries, and otherwise None."""
        if type(X) is not np.ndarray:
            if type(X) is not list:
                return None
            X = as_array(X, "X")
        n_jobs, (n_columns, names, _), shape = self.n_jobs, state.columns, X.shape
        is_plain = (
            len(shape) == 2
            and shape[1] == n_columns
            and 0 < shape[0] * values_each <= FEW_NEIGHBORS
            and (n_jobs is None or (type(n_jobs) is int and n_jobs == 1))
            and names is None
            and not (self.verbose or state.index.metric.has_categories)
        )
        if not is_plain:
            return None
        if (dtype := X.dtype) is _FLOAT64 or dtype is _FLOAT32:
            return X
        return _widened(X) if dtype.kind in "biuf" else None

    def _request(
        self, state: Fitted, X: Any, n_queries: int, filters: Filters | None, **fields: Any
    ) -> Request:
        """A request for the queries ``X``. If those are the training rows, none finds itself."""
        n_rows = state.index.n_rows
        rule = filters.read(n_rows, state.groups, (n_queries,)) if filters else NO_FILTER
        if X is None:
            rule = rule._replace(own_rows=np.arange(n_rows))
        return Request(
            filter=rule, may_pad=bool(filters), workers=worker_count(self.n_jobs), **fields
        )

    def _search(self, state: Fitted, queries: Table, request: Request) -> Answer:
        with progress(self.verbose, queries.shape[0], "Searching") as advance:
            return search_whole(state.index, queries, request, advance)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = takes_missing(self.metric)
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


@keeping_denormals
def _widened(X: Array) -> Array:
    return as_points(X, "X")


@keeping_denormals
def search_few(state: Fitted, X: Array, request: Request, filters: Filters | None = None) -> Answer:
    """The answer to a new ``request``, for what ``_few_queries`` has let through."""
    request.queries = as_points(X, "X")
    if filters:
        request.filter = filters.read(state.index.n_rows, state.groups, (len(X),))
        request.may_pad = True
    answer: Answer = state.index.search(request)
    return answer


def is_overridden(method: object, original: object) -> bool:
    """Whether a subclass or an instance has put this bound ``method`` in place of another."""
    return getattr(method, "__func__", None) is not original


def hidden_by(sample_weight: Floats | None) -> Bools | None:
    """The rows of weight 0, or None if there is none."""
    return None if sample_weight is None or sample_weight.all() else sample_weight == 0


def graph_has_distances(mode: str) -> bool:
    """Whether a graph of this ``mode`` holds distances."""
    if mode not in _GRAPH_MODES:
        raise ValueError(
            'Unsupported mode, must be one of "connectivity", or "distance" '
            f'but got "{mode}" instead'
        )
    return mode == "distance"


def as_graph(indptr: Indices, indices: Indices, distances: Floats | None, n_rows: int) -> Any:
    """A CSR matrix with an entry for each neighbour: its distance, even if 0, or else 1."""
    try:
        from scipy import sparse
    except ImportError as error:
        raise ImportError("Neighbour graphs need SciPy: pip install scipy") from error
    values = np.ones(indices.size) if distances is None else distances.ravel()
    wants_array = _compat.get_config().get("sparse_interface") == "sparray"
    container = sparse.csr_array if wants_array else sparse.csr_matrix
    return container((values, indices.ravel(), indptr), shape=(len(indptr) - 1, n_rows))
