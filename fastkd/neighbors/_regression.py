"""Regression by the mean of the neighbours' targets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals, warn
from fastkd._docstrings import documented, public
from fastkd._index.filters import Filters, filters_of
from fastkd._input.arrays import Floats, Indices
from fastkd._input.targets import as_responses, as_sample_weight, require_outputs
from fastkd.neighbors._explaining import PredictsQuantiles
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._growing import Change, SampleWeights
from fastkd.neighbors._radius import RadiusBase
from fastkd.neighbors._roles import Regressor
from fastkd.neighbors._targets import Responses
from fastkd.neighbors._updating import Updating
from fastkd.neighbors._voting import Means, Vote
from fastkd.neighbors._weights import Weighting, needs_distances


@documented
class NeighborsRegressor(Regressor, Updating):
    """Targets and their means, for any way of finding the neighbours."""

    weights: Weighting
    # scikit-learn's class takes neither, so those routed to a scorer or a splitter must not raise.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": False, "groups": False}
    _predict: Callable[[Fitted, Any, Vote, Weighting, Filters | None], Any]

    @keeping_denormals
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Index the training rows and note their targets.

        Parameters
        ----------
        $X_fit $y_outputs $sample_weight $groups

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import KNeighborsRegressor
        >>> KNeighborsRegressor(2).fit([[0], [1], [2]], [0, 10, 20]).n_samples_fit_
        3
        """
        return self._adopt(self._fit(X, y, sample_weight, groups))

    @keeping_denormals
    def predict(
        self,
        X: Any,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> Floats:
        """Give the weighted mean of each query's neighbours' targets.

        ``X`` is read chunk by chunk, so it may be a memory map of any length.

        Parameters
        ----------
        $X_query $filters

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The means, as float64.

        Examples
        --------
        >>> from fastkd import KNeighborsRegressor
        >>> KNeighborsRegressor(2).fit([[0], [1], [2]], [0, 10, 20]).predict([[1.9]])
        array([15.])
        """
        state, filters = self._fitted(), filters_of(mask, in_group, not_in_group)
        means: Floats = self._predict(state, X, state.vote, self.weights, filters)
        return means

    def _check_parameters(self) -> None:
        super()._check_parameters()
        needs_distances(self.weights)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Fitted:
        table = self._training_table(X)
        weights = as_sample_weight(sample_weight, table.shape[0])
        responses = Responses(as_responses(y, table.shape[0]), weights)
        state = self._fit_index(X, table, weights, groups)
        return state._replace(responses=responses, weights=SampleWeights.of(sample_weight, weights))

    def _update_targets(self, state: Fitted, change: Change, y: Any, classes: Any) -> Fitted:
        state = super()._update_targets(state, change, y, classes)
        assert state.responses is not None
        values = state.responses.values
        if change.n_added:
            more = as_responses(y, change.n_added)
            require_outputs(more.size // len(more), state.responses.n_outputs)
            values = change.spare.appended("y", values, more.reshape(-1, *values.shape[1:]))
        return state._replace(responses=Responses(values, change.weights))

    def _derive(self, state: Fitted) -> Fitted:
        assert state.responses is not None
        return state._replace(vote=Means(state.responses))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@public("fastkd")
class KNeighborsRegressor(NeighborsRegressor, PredictsQuantiles):
    """Predict the mean target of the k nearest training rows.

    Parameters
    ----------
    $n_neighbors $weights $search $verbose

    Attributes
    ----------
    $fitted

    Notes
    -----
    $when_parameters_apply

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


@public("fastkd")
class RadiusNeighborsRegressor(NeighborsRegressor, RadiusBase):
    """Predict the mean target of the training rows within a radius, or NaN if there is none.

    Parameters
    ----------
    $radius $weights $search $verbose

    Attributes
    ----------
    $fitted

    Notes
    -----
    $when_parameters_apply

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

    def _predict(
        self, state: Fitted, X: Any, vote: Vote, weighting: Weighting, filters: Filters | None
    ) -> Any:
        return self._predict_within(state, X, vote, weighting, filters, _predict_nan)


def _predict_nan(out: Floats, rows: Indices) -> None:
    warn("One or more samples have no neighbors within specified radius; predicting NaN.")
    out[rows] = np.nan
