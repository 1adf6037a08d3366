"""Regression by the mean of the neighbours' targets."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fastkd._input.arrays import Floats, Indices
from fastkd.learn.base import Regressor, atomic
from fastkd.learn.nearest import KNeighborsBase
from fastkd.learn.neighbors import NeighborsBase
from fastkd.learn.radius import RadiusBase
from fastkd.learn.targets import as_responses
from fastkd.learn.validation import Array, as_sample_weight
from fastkd.learn.voting import Responses, Weighting, needs_distances


class NeighborsRegressor(Regressor, NeighborsBase):
    """Targets and their means, for any way of finding the neighbours."""

    weights: Weighting

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Index the training rows and note their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or a square matrix of distances, if the metric is ``"precomputed"``.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), optional
            Multiplies each row's weight in a mean. A row of weight 0 is never a neighbour.
        """
        X = self._learn_features(X)
        self._sample_weight = as_sample_weight(sample_weight, X.shape[0])
        self._targets = as_responses(y, X.shape[0])
        self._fit_index(X, self._sample_weight)
        return self

    def predict(self, X: Any) -> Floats:
        """The weighted mean of each query's neighbours' targets.

        ``X`` is read chunk by chunk, so it may be a memory map of any length. None stands for
        the training rows, each without its own target.
        """
        queries = self._queries(X)
        responses = self._responses()
        means = np.empty((queries.shape[0], responses.values.shape[1]))
        self._consult(queries, X is None, self.weights, responses.means, [means])
        return means.ravel() if self._targets.ndim == 1 else means

    def _check_parameters(self) -> None:
        super()._check_parameters()
        needs_distances(self.weights)

    def _values_a_vote(self) -> int:
        return self._targets.size // len(self._targets)

    def _responses(self) -> Responses:
        return Responses(self._targets.reshape(len(self._targets), -1), self._sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class KNeighborsRegressor(NeighborsRegressor, KNeighborsBase):
    """Predict the mean target of the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default 5
    weights, algorithm, leaf_size, p, metric, metric_params, n_jobs, standardize, verbose
        As in `KNeighborsClassifier`.

    Examples
    --------
    >>> from fastkd import KNeighborsRegressor
    >>> model = KNeighborsRegressor(2).fit([[0], [1], [2], [3]], [0, 10, 20, 30])
    >>> model.predict([[1.4]]).tolist()
    [15.0]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        standardize: bool = False,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            algorithm, leaf_size, metric, p, metric_params, n_jobs, standardize, verbose
        )
        self.n_neighbors = n_neighbors
        self.weights = weights


class RadiusNeighborsRegressor(NeighborsRegressor, RadiusBase):
    """Predict the mean target of the training rows within a radius, or NaN if there is none.

    Parameters
    ----------
    radius : float, default 1.0
        Inclusive.
    weights, algorithm, leaf_size, p, metric, metric_params, n_jobs, standardize, verbose
        As in `KNeighborsClassifier`.

    Examples
    --------
    >>> from fastkd import RadiusNeighborsRegressor
    >>> model = RadiusNeighborsRegressor(1.0).fit([[0], [1], [2], [3]], [0, 10, 20, 60])
    >>> model.predict([[2]]).tolist()
    [30.0]
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        standardize: bool = False,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            algorithm, leaf_size, metric, p, metric_params, n_jobs, standardize, verbose
        )
        self.radius = radius
        self.weights = weights

    def _abstain(self, rows: Indices, outputs: Sequence[Array]) -> None:
        message = "One or more samples have no neighbors within specified radius; predicting NaN."
        warnings.warn(message, UserWarning, stacklevel=2)
        outputs[0][rows] = np.nan
