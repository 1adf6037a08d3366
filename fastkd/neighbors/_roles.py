"""What an estimator has for being a classifier, a regressor or a transformer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fastkd import _compat
from fastkd._calls import keeping_denormals
from fastkd._docstrings import documented
from fastkd._input.arrays import Array
from fastkd._input.targets import as_responses, as_sample_weight, as_targets, require_comparable
from fastkd.neighbors import _scoring
from fastkd.neighbors._base import Estimator
from fastkd.neighbors._fitted import Fitted


@documented
class Classifier(_compat.ClassifierMixin, Estimator):
    """An estimator whose ``predict`` returns labels."""

    if TYPE_CHECKING:

        def predict(self, X: Any) -> Array: ...

    @keeping_denormals
    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the accuracy of ``predict(X)``.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_queries, n_features)
            The queries, as for ``predict``.
        y : array-like of shape (n_queries,) or (n_queries, n_outputs)
            Their true labels. With several outputs, a query must have them all right.
        sample_weight : array-like of shape (n_queries,), optional
            How much each query counts.

        Returns
        -------
        float
            The share of the queries that are right.

        Examples
        --------
        >>> from fastkd import KNeighborsClassifier
        >>> KNeighborsClassifier(1).fit([[0], [9]], ["a", "b"]).score([[1], [2]], ["a", "b"])
        0.5
        """
        predicted = np.asarray(self.predict(X))
        n_rows = len(predicted)
        labels = _as_columns_of(predicted, as_targets(y, n_rows))
        predicted = predicted.reshape(labels.shape)
        for column, example in zip(labels.T, predicted[0], strict=True):
            require_comparable(column, example)
        right = (predicted == labels).all(axis=1)
        return float(np.average(right, weights=as_sample_weight(sample_weight, n_rows)))


@documented
class Regressor(_compat.RegressorMixin, Estimator):
    """An estimator whose ``predict`` returns numbers."""

    if TYPE_CHECKING:

        def predict(self, X: Any) -> Array: ...

    @keeping_denormals
    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the coefficient of determination of ``predict(X)``.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_queries, n_features)
            The queries, as for ``predict``.
        y : array-like of shape (n_queries,) or (n_queries, n_outputs)
            Their true targets.
        sample_weight : array-like of shape (n_queries,), optional
            How much each query counts.

        Returns
        -------
        float
            R^2, averaged over the outputs.

        Examples
        --------
        >>> from fastkd import KNeighborsRegressor
        >>> KNeighborsRegressor(1).fit([[0], [4]], [0, 4]).score([[0], [3]], [0, 2])
        -1.0
        """
        predicted = np.asarray(self.predict(X))
        n_rows = len(predicted)
        weights = as_sample_weight(sample_weight, n_rows)
        actual = _as_columns_of(predicted, as_responses(y, n_rows))
        actual = _scoring.zero_unweighted(actual, weights)
        predicted = _scoring.zero_unweighted(predicted.reshape(actual.shape), weights)
        units = _scoring.units(actual)
        actual /= units
        squares = np.square(predicted / units - actual)
        return float(_scoring.r2(np.average(squares, 0, weights), actual, weights).mean())


class Transformer(_compat.TransformerMixin, Estimator):
    """An estimator with a ``transform``."""


def input_names(state: Fitted, input_features: Any) -> Array:
    """The names of the input's columns, for ``get_feature_names_out(input_features)``."""
    n_columns, fitted, _ = state.columns
    if input_features is None:
        return numbered_names("x", n_columns) if fitted is None else fitted
    names = np.asarray(input_features, dtype=object)
    if fitted is not None and not np.array_equal(fitted, names):
        raise ValueError("input_features is not equal to feature_names_in_")
    if len(names) != n_columns:
        raise ValueError(
            "input_features should have length equal to number of features "
            f"({n_columns}), got {len(names)}"
        )
    return names


def numbered_names(prefix: str, count: int) -> Array:
    """Column names in scikit-learn's style: ``prefix0``, ``prefix1`` and so on."""
    return np.array([f"{prefix}{i}" for i in range(count)], dtype=object)


def _as_columns_of(predicted: Array, targets: Array) -> Array:
    if targets.size != predicted.size:
        raise ValueError(f"y has shape {targets.shape}, but the predictions {predicted.shape}")
    return targets.reshape(len(targets), -1)
