"""A tree or a fitted estimator passed to ``fit``, which scikit-learn takes for its rows."""

from typing import Any

import numpy as np

from fastkd._index.metrics.metric import Metric
from fastkd._input.columns import Columns
from fastkd._input.mixed import with_categories
from fastkd.spatial import KDTree


def rows_of(X: Any) -> Any:
    """The rows that ``X`` holds if it is an index, and otherwise ``X`` itself."""
    if _is_ours(X) and (index := X._fitted().index):
        rows, metric = index.rows(), index.metric
        return with_categories(rows, metric.arrays) if metric.has_categories else rows
    return X.data if _is_tree(X) else X


def columns_of(X: Any, columns: Columns) -> Columns:
    """The ``columns`` of ``rows_of(X)``, with the names and the unit of time that ``X`` knows."""
    if _is_ours(X):
        known: Columns = X._fitted().columns
        return known
    return columns._replace(time_unit=X._time_unit) if isinstance(X, KDTree) else columns


def require_same_metric(X: Any, metric: Metric) -> None:
    """Raise if ``X`` is an index whose own idea of distance would be lost under ``metric``."""
    if _is_ours(X):
        index = X._fitted().index
        ours, theirs = metric.state(), index.metric.state()
        if index.hidden is not None or index.metric.has_categories or not are_equal(ours, theirs):
            raise _lost(X, f"its metric ({index.metric.name}) or its sample weights")
    elif _is_tree(X):
        if np.any(getattr(X, "boxsize", None)):
            raise _lost(X, "its periodic boxsize")
        if hasattr(X, "valid_metrics"):
            # scikit-learn's trees show their metric only in the state that they pickle.
            distance = X.__getstate__()[-2]
            name = type(distance).__name__.partition("Distance")[0].lower()
            p, *arrays = distance.__getstate__()[:3]
            is_scaled = metric.deviations is not None or metric.affine.centre is not None
            is_same = name == metric.name and (name != "minkowski" or p == metric.p)
            if is_scaled or any(map(np.any, arrays)) or not is_same:
                raise _lost(X, f"its metric ({name})")


def are_equal(ours: Any, theirs: Any) -> bool:
    """Whether two values are equal, which may be arrays or dicts of them."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(are_equal(ours[k], theirs[k]) for k in ours)
    return np.array_equal(ours, theirs)


def _is_ours(X: Any) -> bool:
    """Whether it is one of fastkd's estimators, or a tree of ``fastkd.neighbors``."""
    return hasattr(type(X), "_fitted")


def _is_tree(X: Any) -> bool:
    return hasattr(X, "query") and hasattr(X, "data") and not hasattr(X, "shape")


def _lost(X: Any, what: str) -> ValueError:
    return ValueError(
        f"Fitting on this {type(X).__name__} would drop {what}. Pass the rows themselves, and give "
        "the estimator the metric that you want."
    )
