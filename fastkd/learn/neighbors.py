"""The base of the estimators that keep their training rows in an index."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fastkd._index.metrics.table import NAMED_POWERS
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Floats, Indices
from fastkd.learn import compat
from fastkd.learn.base import Estimator
from fastkd.learn.chunks import chunk_rows, run_chunks, split
from fastkd.learn.validation import Array, Table, read_chunk, require_integer, sliceable
from fastkd.learn.voting import RowNumbers, Weighting
from fastkd.search.index import Index

#: ``vote(neighbors, weights, rows, indptr, outputs)`` writes the verdicts on a block of queries,
#: laid out as ``voting`` describes, to ``outputs``.
Vote: TypeAlias = Callable[
    [Indices, Floats | None, RowNumbers, Indices | None, Sequence[Array]], object
]
Result = TypeVar("Result")

GRAPH_MODES = ("connectivity", "distance")
# In fewer rows, voting takes less time than starting a thread. The search decides for itself.
_MIN_ROWS_A_THREAD = 2**13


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

    def _learn_features(self, X: Any) -> Table:
        """Check the parameters too. A fitted estimator or a tree stands for its points."""
        self._check_parameters()
        if isinstance(X, NeighborsBase):
            X = X._queries(None)
        elif hasattr(X, "query") and not hasattr(X, "shape"):
            X = X.data
        return super()._learn_features(X)

    def _check_parameters(self) -> None:
        """Raise for a bad parameter, other than those that the index checks."""
        require_integer(self.leaf_size, "leaf_size")
        if not isinstance(self.standardize, bool | np.bool_):
            raise TypeError(f"standardize must be True or False, got {self.standardize!r}")

    def _new_index(self, X: Table, sample_weight: Floats | None) -> Index:
        return Index(
            X,
            self.metric,
            p=self.p,
            metric_params=self.metric_params,
            standardize=self.standardize,
            algorithm=self.algorithm,
            workers=worker_count(self.n_jobs),
            hidden=None if sample_weight is None or sample_weight.all() else sample_weight == 0,
        )

    def _fit_index(self, X: Table, sample_weight: Floats | None = None) -> None:
        self._index = self._new_index(X, sample_weight)
        self.n_samples_fit_: int = X.shape[0]
        self._n_candidates = X.shape[0]
        if sample_weight is not None:
            self._n_candidates = int(np.count_nonzero(sample_weight))
        self._describe_metric()

    def _describe_metric(self) -> None:
        params = dict(self.metric_params or {})
        if "p" in params and self.p is not None:
            message = "Parameter p is found in metric_params, so the estimator's own p is ignored."
            warnings.warn(message, SyntaxWarning, stacklevel=5)
        self.effective_metric_ = self.metric
        self.effective_metric_params_ = params
        if self.metric == "minkowski":
            p, w = params.pop("p", self.p), params.pop("w", None)
            if w is None and p in NAMED_POWERS:
                self.effective_metric_ = NAMED_POWERS[p]
            else:
                params.update(p=p, w=w)

    def _queries(self, X: Any) -> Table:
        """``X`` checked against the training data, or that data itself for None."""
        if X is None:
            self._require_fitted()
            return self._index.data()
        return self._check_features(X)

    def _consult(
        self,
        queries: Table,
        leave_out: bool,
        weighting: Weighting,
        vote: Vote,
        outputs: Sequence[Array],
    ) -> None:
        """Have ``vote`` fill the ``outputs``, which have a row for each query.

        If ``leave_out``, the queries are the training rows and none may find itself.
        """
        raise NotImplementedError

    def _values_a_vote(self) -> int:
        """How many numbers a neighbour brings to a vote."""
        return 1

    def _predict_in_chunks(
        self, task: Callable[[Table, int, int], None], queries: Table, bytes_a_row: int
    ) -> None:
        """``_in_chunks`` within a fixed working set, and with the voting on every thread."""
        n_rows, workers = queries.shape[0], worker_count(self.n_jobs)
        size = chunk_rows(queries, bytes_a_row)
        if n_rows >= workers * _MIN_ROWS_A_THREAD:
            size = min(size, -(-n_rows // workers))
        self._in_chunks(task, queries, size, "Predicting")

    def _in_chunks(
        self, task: Callable[[Table, int, int], Result], queries: Table, size: int, description: str
    ) -> list[Result]:
        """``task(chunk, first_row, workers)`` for chunks of at most ``size`` of the queries."""
        n_rows, workers = queries.shape[0], worker_count(self.n_jobs)
        if n_rows <= size and not self.verbose:
            return [task(queries, 0, workers)]
        queries = sliceable(queries)
        return run_chunks(
            lambda rows, workers: task(read_chunk(queries, rows), rows.start, workers),
            split(n_rows, size, workers, self.verbose),
            workers,
            self.verbose,
            description,
        )

    def _graph(self, indptr: Indices, indices: Indices, distances: Floats | None) -> Any:
        """A CSR matrix with an entry for each neighbour: its distance, even if 0, or else 1."""
        try:
            from scipy import sparse
        except ImportError as error:
            raise ImportError("Neighbour graphs need SciPy: pip install scipy") from error
        values = np.ones(indices.size) if distances is None else distances.ravel()
        wants_array = compat.get_config().get("sparse_interface") == "sparray"
        container = sparse.csr_array if wants_array else sparse.csr_matrix
        shape = (len(indptr) - 1, self.n_samples_fit_)
        return container((values, indices.ravel(), indptr), shape=shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def own_rows(queries: Table, first_row: int, leave_out: bool) -> Indices | None:
    """For a chunk of the training data used as queries, the row that each must not find."""
    return np.arange(first_row, first_row + queries.shape[0]) if leave_out else None


def graph_has_distances(mode: str) -> bool:
    """Whether a graph of this ``mode`` holds distances."""
    if mode not in GRAPH_MODES:
        raise ValueError(
            'Unsupported mode, must be one of "connectivity", or "distance" '
            f'but got "{mode}" instead'
        )
    return mode == "distance"
