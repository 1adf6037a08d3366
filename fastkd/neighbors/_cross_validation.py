"""The estimators that choose their own k."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import public
from fastkd._index.request import Answer
from fastkd._input.arrays import Array, Floats, Indices
from fastkd._input.parameters import require_choice
from fastkd.neighbors._choosing_k import ChoosesK, SearchFold
from fastkd.neighbors._classification import ClassWeight, NeighborsClassifier
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._folds import Fold
from fastkd.neighbors._regression import NeighborsRegressor
from fastkd.neighbors._scoring import (
    CLASS_SCORES,
    ERROR_SCORES,
    ErrorScore,
    class_scores,
    column_sums,
    units,
    zero_unweighted,
)
from fastkd.neighbors._targets import Responses
from fastkd.neighbors._weights import Weighting


@public("fastkd")
class KNeighborsClassifierCV(NeighborsClassifier, ChoosesK):
    """A `KNeighborsClassifier` that chooses its own k, at about the cost of trying the largest.

    Parameters
    ----------
    $ks $cv
    scoring : str, optional
        ``accuracy`` (the default, and the only one for several outputs), ``balanced_accuracy``,
        ``f1_macro``, ``f1_weighted``, ``precision_macro`` or ``recall_macro``.
    $weights $search $class_weight $class_k $verbose

    Attributes
    ----------
    $choice_of_k $classes $fitted

    Notes
    -----
    $when_parameters_apply

    Examples
    --------
    >>> from fastkd import KNeighborsClassifierCV
    >>> X = [[0], [1], [2], [2.5], [3], [4], [10], [11], [12], [13]]
    >>> y = [0, 0, 0, 1, 0, 0, 1, 1, 1, 1]
    >>> model = KNeighborsClassifierCV(ks=[1, 3]).fit(X, y)
    >>> model.cv_scores_.tolist(), model.n_neighbors_
    ([0.7, 0.9], 3)
    """

    def __init__(
        self,
        ks: Iterable[int] | None = None,
        cv: Any = None,
        scoring: str | None = None,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        standardize: bool = False,
        class_weight: ClassWeight = None,
        class_k: str = "fixed",
        verbose: bool = False,
    ) -> None:
        super().__init__(
            algorithm, leaf_size, metric, p, metric_params, n_jobs, standardize, verbose
        )
        self.ks = ks
        self.cv = cv
        self.scoring = scoring
        self.weights = weights
        self.class_weight = class_weight
        self.class_k = class_k

    @keeping_denormals
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Index the training rows, and choose k.

        Parameters
        ----------
        $X_fit $y_outputs $sample_weight_cv $groups_cv

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import KNeighborsClassifierCV
        >>> KNeighborsClassifierCV([1, 3]).fit([[0], [1], [8], [9]], [0, 0, 1, 1]).n_neighbors_
        1
        """
        scoring = require_choice(self.scoring or "accuracy", "scoring", CLASS_SCORES)
        state, weights = self._fit(X, y, sample_weight, groups)
        several = len(state.classes) > 1
        if several and scoring != "accuracy":
            raise ValueError(f"With several outputs, scoring must be 'accuracy', not {scoring!r}")
        strata = None if several else state.classes[0].labels
        folds = self._folds(state, X, y, groups, weights, strata)
        score = partial(self._score_fold, state, scoring)
        return self._adopt(self._choose_k(state, folds, scoring, len(state.classes), score))

    def _score_fold(
        self, state: Fitted, scoring: str, fold: Fold, ks: Indices, search: SearchFold
    ) -> Floats:
        trained = [(output.names, output.labels[fold.train]) for output in state.classes]
        outputs = self._weigh_classes(trained, fold.train_weights)
        actual, weights = [output.labels[fold.test] for output in state.classes], fold.test_weights

        def predict(answer: Answer) -> list[Array]:
            return [self._each_k(ks, answer, c.running_winners, c.winners) for c in outputs]

        if scoring != "accuracy":
            predicted = np.empty((len(ks), len(fold.test)), actual[0].dtype)
            search(
                lambda rows, answer: np.copyto(predicted[:, rows], predict(answer)[0].T, "unsafe")
            )
            return class_scores(scoring, actual[0], predicted, len(outputs[0].names), weights)

        totals = np.zeros(len(ks))

        def add(rows: slice, answer: Answer) -> None:
            right = [p == a[rows, None].astype(p.dtype) for p, a in zip(predict(answer), actual)]
            totals[:] += column_sums(reduce(np.logical_and, right), weights, rows)

        search(add)
        return totals / fold.test_weight()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn expects an enormous class weight to win nearly every vote. Here it makes
        # k = 1 the most accurate choice, and a single vote is not swayed by its weight.
        tags.classifier_tags.poor_score = True
        return tags


@public("fastkd")
class KNeighborsRegressorCV(NeighborsRegressor, ChoosesK):
    """A `KNeighborsRegressor` that chooses its own k, at about the cost of trying the largest.

    Parameters
    ----------
    $ks $cv
    scoring : str, optional
        ``r2`` (the default), ``neg_mean_squared_error``, ``neg_root_mean_squared_error`` or
        ``neg_mean_absolute_error``.
    $weights $search $verbose

    Attributes
    ----------
    $choice_of_k $fitted

    Notes
    -----
    $when_parameters_apply

    Examples
    --------
    >>> from fastkd import KNeighborsRegressorCV
    >>> X, y = [[x] for x in range(25)], range(25)
    >>> KNeighborsRegressorCV().fit(X, y).n_neighbors_
    2
    """

    def __init__(
        self,
        ks: Iterable[int] | None = None,
        cv: Any = None,
        scoring: str | None = None,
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
        self.ks = ks
        self.cv = cv
        self.scoring = scoring
        self.weights = weights

    @keeping_denormals
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Index the training rows, and choose k.

        Parameters
        ----------
        $X_fit $y_outputs $sample_weight_cv $groups_cv

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import KNeighborsRegressorCV
        >>> KNeighborsRegressorCV([1, 3]).fit([[0], [1], [8], [9]], [0, 1, 8, 9]).n_neighbors_
        1
        """
        scoring = require_choice(self.scoring or "r2", "scoring", ERROR_SCORES)
        state, error_score = self._fit(X, y, sample_weight, groups), ERROR_SCORES[scoring]
        assert state.responses is not None
        values, weights = state.responses
        folds = self._folds(state, X, y, groups, weights, None)
        values = zero_unweighted(values.reshape(len(values), -1), weights)
        # Errors of several outputs are averaged as they are, so they must share their unit.
        unit = units(values).max() if error_score.degree else units(values)
        score = partial(self._score_fold, values / unit, error_score)
        state = self._choose_k(state, folds, scoring, values.shape[1], score)
        scores = state.learned["cv_scores_"]
        with np.errstate(over="ignore", under="ignore"):
            for _ in range(error_score.degree):
                scores = scores * unit
        return self._adopt(state.learning(cv_scores_=scores))

    def _score_fold(
        self, values: Floats, error_score: ErrorScore, fold: Fold, ks: Indices, search: SearchFold
    ) -> Floats:
        responses = Responses(values[fold.train], fold.train_weights)
        actual, weights = values[fold.test], fold.test_weights
        totals = np.zeros((len(ks), values.shape[1]))

        def add(rows: slice, answer: Answer) -> None:
            errors = self._each_k(ks, answer, responses.running_means, responses.means)
            errors -= actual[rows, None]
            totals[:] += column_sums(error_score.loss(errors), weights, rows)

        search(add)
        scores: Floats = error_score.score(totals / fold.test_weight(), actual, weights).mean(-1)
        return scores
