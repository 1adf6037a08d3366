"""The estimators that choose their own k."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import public
from fastkd._index.request import Answer
from fastkd._input.arrays import Array, Floats, Indices
from fastkd.neighbors._choosing_k import ChoosesK, SearchFold
from fastkd.neighbors._classification import ClassWeight, NeighborsClassifier
from fastkd.neighbors._explaining import Explains, PredictsQuantiles
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._folds import Fold
from fastkd.neighbors._regression import NeighborsRegressor
from fastkd.neighbors._scorers import Scorer
from fastkd.neighbors._scoring import (
    BINARY_SCORES,
    CLASS_SCORES,
    ERROR_SCORES,
    ErrorScore,
    class_scores,
    column_sums,
    units,
    zero_unweighted,
)
from fastkd.neighbors._share_scores import LOSSES, RANKINGS, mean_losses, ranking_scores
from fastkd.neighbors._targets import Classes, Responses, classes_at
from fastkd.neighbors._voting import Means, Shares, Winners
from fastkd.neighbors._weights import Weighting, needs_distances


@public("fastkd")
class KNeighborsClassifierCV(NeighborsClassifier, ChoosesK, Explains):
    """A `KNeighborsClassifier` that chooses its own k, at about the cost of trying the largest.

    Parameters
    ----------
    $ks $cv
    scoring : str or callable, optional
        ``accuracy`` by default. These are also built in, for one output: ``balanced_accuracy``,
        ``f1_macro``, ``f1_weighted``, ``precision_macro``, ``recall_macro``, ``neg_log_loss``,
        ``neg_brier_score``; and for two classes ``roc_auc``, ``average_precision``, ``f1``,
        ``precision`` and ``recall``.
        $any_scorer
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
        scoring: str | Callable[..., float] | None = None,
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
        scoring: Any = "accuracy" if self.scoring is None else self.scoring
        state, weights = self._fit(X, y, sample_weight, groups)
        several = len(state.classes) > 1
        strata = None if several else state.classes[0].labels
        folds = self._folds(state, X, y, groups, weights, strata)
        if not _is_built_in(scoring, state.classes):
            scorer = Scorer(scoring, X, classes_at(state.classes, slice(None)), sample_weight)
            scoring, score = scorer.name, partial(self._ask_scorer, state, scorer)
        elif scoring in LOSSES + RANKINGS:
            score = partial(self._score_shares, state, scoring)
        else:
            score = partial(self._score_winners, state, scoring)
        return self._adopt(self._choose_k(state, folds, scoring, len(state.classes), score))

    def _classes_of(self, state: Fitted, fold: Fold) -> tuple[Classes, ...]:
        trained = [(output.names, output.labels[fold.train]) for output in state.classes]
        return self._weigh_classes(trained, fold.train_weights)

    def _ask_scorer(
        self, state: Fitted, scorer: Scorer, fold: Fold, ks: Indices, search: SearchFold
    ) -> Floats:
        outputs = self._classes_of(state, fold)
        votes = Winners(outputs, outputs[0].names.dtype), Shares(outputs)
        return scorer.score_fold(votes, state.learned["classes_"], self.weights, fold, ks, search)

    def _score_shares(
        self, state: Fitted, scoring: str, fold: Fold, ks: Indices, search: SearchFold
    ) -> Floats:
        (classes,), actual = self._classes_of(state, fold), state.classes[0].labels[fold.test]
        arguments = scoring, classes, actual, fold.test_weights, partial(self._each_k, ks), search
        if scoring in LOSSES:
            return -mean_losses(*arguments)
        is_plain = classes.has_equal_votes and not needs_distances(self.weights)
        positive = 1 if scoring == "roc_auc" else classes.names.tolist().index(1)
        return ranking_scores(*arguments, positive, ks if is_plain else None)

    def _score_winners(
        self, state: Fitted, scoring: str, fold: Fold, ks: Indices, search: SearchFold
    ) -> Floats:
        outputs = self._classes_of(state, fold)
        actual, weights = [output.labels[fold.test] for output in state.classes], fold.test_weights

        def predict(answer: Answer) -> list[Array]:
            return [self._each_k(ks, answer, c.running_winners, c.winners) for c in outputs]

        if scoring != "accuracy":
            predicted = np.empty((len(ks), len(fold.test)), actual[0].dtype)
            search(
                lambda rows, answer: np.copyto(predicted[:, rows], predict(answer)[0].T, "unsafe")
            )
            names, score = outputs[0].names, (CLASS_SCORES | BINARY_SCORES)[scoring]
            scores = class_scores(score, actual[0], predicted, len(names), weights)
            return scores[:, names.tolist().index(1)] if scoring in BINARY_SCORES else scores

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
class KNeighborsRegressorCV(NeighborsRegressor, ChoosesK, PredictsQuantiles):
    """A `KNeighborsRegressor` that chooses its own k, at about the cost of trying the largest.

    Parameters
    ----------
    $ks $cv
    scoring : str or callable, optional
        ``r2`` (the default), ``neg_mean_squared_error``, ``neg_root_mean_squared_error`` and
        ``neg_mean_absolute_error`` are built in.
        $any_scorer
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
        scoring: str | Callable[..., float] | None = None,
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
        scoring: Any = "r2" if self.scoring is None else self.scoring
        state = self._fit(X, y, sample_weight, groups)
        assert state.responses is not None
        values, weights = state.responses
        folds = self._folds(state, X, y, groups, weights, None)
        if not (isinstance(scoring, str) and scoring in ERROR_SCORES):
            scorer, width = Scorer(scoring, X, values, sample_weight), state.responses.n_outputs
            ask = partial(self._ask_scorer, values, scorer)
            return self._adopt(self._choose_k(state, folds, scorer.name, width, ask))

        error_score = ERROR_SCORES[scoring]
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

    def _ask_scorer(
        self, values: Floats, scorer: Scorer, fold: Fold, ks: Indices, search: SearchFold
    ) -> Floats:
        vote = Means(Responses(values[fold.train], fold.train_weights))
        return scorer.score_fold((vote,), None, self.weights, fold, ks, search)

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


def _is_built_in(scoring: Any, outputs: tuple[Classes, ...]) -> bool:
    """Whether a score needs no scorer. scikit-learn's scorers judge, or refuse, all other cases."""
    if not isinstance(scoring, str) or len(outputs) > 1:
        return bool(scoring == "accuracy")
    names = outputs[0].names
    if scoring in BINARY_SCORES or scoring in RANKINGS:
        return len(names) == 2 and (scoring == "roc_auc" or 1 in names.tolist())
    return scoring in CLASS_SCORES or scoring in LOSSES
