"""The search methods of scikit-learn's base classes, which all its neighbour estimators inherit."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import issparse
from sklearn.metrics._pairwise_distances_reduction import ArgKminClassMode, RadiusNeighborsClassMode
from sklearn.neighbors import BallTree, KDTree, KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.neighbors._base import KNeighborsMixin, RadiusNeighborsMixin
from sklearn.neighbors._classification import _adjusted_metric
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from fastkd.accel import _brute, _deferred, _sklearn_trees
from fastkd.accel._patching import replace
from fastkd.neighbors import NearestNeighbors


def patch(undo: ExitStack) -> None:
    """Accelerate the estimators, until ``undo`` is closed."""
    undo.callback(_brute.forget_all)
    for kind, name, accelerated, applies in (
        (KNeighborsMixin, "kneighbors", _kneighbors, _is_fitted),
        (RadiusNeighborsMixin, "radius_neighbors", _radius_neighbors, _is_fitted),
        (KNeighborsClassifier, "predict_proba", _predict_proba, _votes_as_it_searches),
        (RadiusNeighborsClassifier, "predict_proba", _deferred.refuse, _votes_as_it_searches),
    ):
        replace(undo, kind, name, _where(applies, accelerated, getattr(kind, name)))


def _where(
    applies: Callable[..., bool], accelerated: Callable[..., Any], original: Callable[..., Any]
) -> Callable[..., Any]:
    either = _deferred.or_original(original)(accelerated)

    @wraps(original)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        is_ours = _deferred.is_installed and applies(self, args[0] if args else kwargs.get("X"))
        return (either if is_ours else original)(self, *args, **kwargs)

    return method


def _is_fitted(estimator: Any, X: Any) -> bool:
    return all(hasattr(estimator, name) for name in ("_fit_X", "_fit_method", "effective_metric_"))


def _votes_as_it_searches(classifier: Any, X: Any) -> bool:
    """Whether the original would take its compiled shortcut, which calls neither search method."""
    if getattr(classifier, "_fit_method", None) != "brute" or classifier.weights != "uniform":
        return False
    metric, _ = _adjusted_metric(classifier.metric, classifier.metric_params, classifier.p)
    by_radius = isinstance(classifier, RadiusNeighborsClassifier)
    shortcut = RadiusNeighborsClassMode if by_radius else ArgKminClassMode
    return not classifier.outputs_2d_ and shortcut.is_usable_for(X, classifier._fit_X, metric)


def _kneighbors(
    estimator: Any, X: Any = None, n_neighbors: Any = None, return_distance: bool = True
) -> Any:
    k = estimator.n_neighbors if n_neighbors is None else n_neighbors
    if not (isinstance(k, Integral) and int(k) > 0):
        raise ValueError("n_neighbors is not a positive integer")
    ours, queries, dtype = _prepare(estimator, X)
    found = ours.kneighbors(queries, int(k), return_distance)
    indices, index = found[1] if return_distance else found, ours._fitted().index
    # A metric with an engine of its own may leave some rows at no finite distance.
    if index.metric.definition.engine and indices.max() == index.n_rows:
        raise ValueError("a query has too few rows at a finite distance")
    return (found[0].astype(dtype, copy=False), indices) if return_distance else indices


def _radius_neighbors(
    estimator: Any,
    X: Any = None,
    radius: Any = None,
    return_distance: bool = True,
    sort_results: bool = False,
) -> Any:
    radius = estimator.radius if radius is None else radius
    if _is_brute(estimator) and np.ndim(radius):
        raise ValueError("it takes a radius for each query only with a tree")
    ours, queries, dtype = _prepare(estimator, X)
    found = ours.radius_neighbors(queries, radius, return_distance, sort_results)
    if return_distance and dtype != np.float64:
        found[0][:] = np.fromiter((distances.astype(dtype) for distances in found[0]), object)
    return found


def _predict_proba(classifier: Any, X: Any) -> Any:
    queries, k = _checked(classifier, X), classifier.n_neighbors
    metric, parameters = _adjusted_metric(classifier.metric, classifier.metric_params, classifier.p)
    ours, _ = _brute.searcher_of(classifier, queries, metric, parameters)
    labels = classifier._y[ours.kneighbors(queries, k, return_distance=False)]
    n_queries, n_classes = len(labels), len(classifier.classes_)
    cells = labels + n_classes * np.arange(n_queries)[:, None]
    votes = np.bincount(cells.ravel(), minlength=n_queries * n_classes)
    return votes.reshape(n_queries, n_classes) / k


def _prepare(estimator: Any, X: Any) -> tuple[NearestNeighbors, Any, Any]:
    """What answers, the checked queries or None, and the dtype of the original's distances."""
    metric = estimator.effective_metric_
    if estimator.metric == "precomputed" or callable(metric):
        raise ValueError("the distances come from the caller")
    queries = estimator._fit_X if X is None else _checked(estimator, X)
    if _is_brute(estimator):
        parameters = estimator.effective_metric_params_
        ours, dtype = _brute.searcher_of(estimator, queries, metric, parameters)
        return ours, None if X is None else queries, dtype

    tree = estimator._tree
    if type(tree) not in (KDTree, BallTree) or issparse(queries):
        raise ValueError("its tree is of another class, or the queries are sparse")
    if X is None and not np.array_equal(queries, tree.data):
        raise ValueError("its rows are no longer those of its tree")
    state = _sklearn_trees.our_tree(tree, len(queries))._fitted()
    ours = NearestNeighbors(n_jobs=effective_n_jobs(estimator.n_jobs))._adopt(state)
    return ours, None if X is None else queries, np.float64


def _is_brute(estimator: Any) -> bool:
    return bool(estimator._fit_method == "brute")


def _checked(estimator: Any, X: Any) -> Any:
    finite = "allow-nan" if get_tags(estimator).input_tags.allow_nan else True
    return validate_data(
        estimator, X, ensure_all_finite=finite, accept_sparse="csr", reset=False, order="C"
    )
