"""The index of an estimator for which scikit-learn builds no tree.

Such an estimator reads its rows and its metric afresh in every call, and its rows are usually the
caller's own array. So the index is built by the first search, and each later one checks that it
still holds the same numbers.
"""

import pickle
import weakref
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import issparse
from sklearn.metrics import DistanceMetric, pairwise_distances
from sklearn.metrics._pairwise_distances_reduction import ArgKmin
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

from fastkd.accel._sklearn_trees import require_kernel
from fastkd.neighbors import NearestNeighbors
from fastkd.neighbors._fitted import Fitted

# Checking the index reads every row, which takes as long as the original needs for a few queries.
# So a few queries are left to the original, unless the rows are so few that neither takes any time.
_FEW_QUERIES, _FEW_NUMBERS = 32, 2**14


class _Entry(NamedTuple):
    estimator: weakref.ref[Any]  # whose callback removes the entry
    metric: bytes  # pickled, since its parameters may be arrays
    sparse_rows: Any  # an index of dense rows can give them back
    state: Fitted


# By the estimator's id. In its __dict__, an index would show in pickles and in comparisons.
_entries: dict[int, _Entry] = {}


def searcher_of(
    estimator: Any, X: Any, metric: Any, parameters: dict[str, Any]
) -> tuple[NearestNeighbors, Any]:
    """What answers the queries ``X``, and the dtype that the original's distances would have."""
    rows, dtype = estimator._fit_X, np.float64
    if X.shape[0] < _FEW_QUERIES and rows.size > _FEW_NUMBERS:
        raise ValueError("it has no tree, and there are few queries")
    if not ArgKmin.is_usable_for(X, rows, metric):
        # This also raises for parameters that fastkd would estimate, and the original would not.
        dtype = pairwise_distances(X[:1], rows[:1], metric=metric, **parameters).dtype
    elif metric != "sqeuclidean":
        # The compiled search uses these objects, which define some names differently from SciPy.
        metric, parameters = DistanceMetric.get_metric(metric, **parameters), {}

    # Whatever n_jobs is, the original runs on all the threads of OpenMP or of the BLAS.
    workers = max(effective_n_jobs(estimator.n_jobs), _openmp_effective_n_threads())
    key, described = id(estimator), pickle.dumps((metric, parameters))
    entry = _entries.get(key)
    if entry is None or entry.metric != described or not _holds(entry, rows):
        entry = _entries[key] = _Entry(
            weakref.ref(estimator, lambda _, entries=_entries: entries.pop(key, None)),  # type: ignore[misc]
            described,
            rows.copy() if issparse(rows) else None,
            _fit(rows, metric, parameters, workers),
        )
    return NearestNeighbors(n_jobs=workers)._adopt(entry.state), dtype


def forget_all() -> None:
    """Free every index."""
    _entries.clear()


def _fit(rows: Any, metric: Any, parameters: dict[str, Any], workers: int) -> Fitted:
    others = {name: value for name, value in parameters.items() if name != "p"}
    p = parameters.get("p", 2)
    model = NearestNeighbors(metric=metric, p=p, metric_params=others, n_jobs=workers)
    return require_kernel(model.fit(rows)._fitted())


def _holds(entry: _Entry, rows: Any) -> bool:
    held, index = entry.sparse_rows, entry.state.index
    if held is None:
        has_gaps = index.metric.definition.takes_missing
        return not issparse(rows) and np.array_equal(index.rows(), rows, equal_nan=has_gaps)
    return (
        issparse(rows)
        and (rows.format, rows.shape) == ("csr", held.shape)
        and all(
            np.array_equal(getattr(held, part), getattr(rows, part))
            for part in ("indptr", "indices", "data")
        )
    )
