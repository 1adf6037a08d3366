"""Choosing k. The answer for k is a prefix of the answer for k + 1, so one search scores all."""

import math
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, Self, TypeAlias

import numpy as np

from fastkd._index.progress import progress
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Floats, Indices
from fastkd.learn.base import atomic
from fastkd.learn.chunks import chunk_rows, split, vote_blocks
from fastkd.learn.classification import ClassWeight, NeighborsClassifier
from fastkd.learn.folds import Fold, make_folds
from fastkd.learn.nearest import KNeighborsBase, search_bytes
from fastkd.learn.regression import NeighborsRegressor
from fastkd.learn.scoring import (
    CLASS_SCORES,
    ERROR_SCORES,
    ClassTotals,
    class_totals,
    column_sums,
    units,
    weighing,
)
from fastkd.learn.validation import (
    Array,
    as_sample_weight,
    require_choice,
    require_integer,
    take_rows,
)
from fastkd.learn.voting import Responses, Weighting, distance_weights, needs_distances

MAX_DEFAULT_K = 50

#: Some of a fold's test rows, their distances and their neighbours among its training rows.
Block: TypeAlias = tuple[slice, Floats, Indices]
#: The score of each k on a fold, given all its blocks.
ScoreFold: TypeAlias = Callable[[Fold, Iterable[Block]], Floats]


class ChoosesK(KNeighborsBase):
    """Scores each k on held-out rows, then consults the best number of neighbours."""

    ks: Iterable[int] | None
    cv: Any
    scoring: str | None
    weights: Weighting

    def plot(self, ax: Any = None) -> Any:
        """Draw the score against k on matplotlib axes, by default new ones, and return those."""
        self._require_fitted()
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError("plot() needs matplotlib: pip install matplotlib") from error
        if ax is None:
            _, ax = pyplot.subplots()
        ax.plot(self.ks_, self.cv_scores_, marker=".")
        ax.axvline(self.n_neighbors_, color="gray", ls="--", label=f"best k = {self.n_neighbors_}")
        ax.set(xlabel="k", ylabel=self.scoring_)
        ax.locator_params(axis="x", integer=True)
        ax.legend()
        return ax

    def _own_k(self) -> int:
        return self.n_neighbors_

    def _choose_k(self, folds: list[Fold], scoring: str, n_outputs: int, score: ScoreFold) -> None:
        self.scoring_ = scoring
        self.ks_ = self._candidates(min(fold.n_candidates() for fold in folds))
        data = self._index.data()

        def search(fold: Fold, advance: Callable[[int], None]) -> Iterable[Block]:
            training, queries = fold.cut(data, self.metric == "precomputed")
            index = self._index if fold.leave_out else self._new_index(training, fold.train_weights)
            k = int(self.ks_[-1])
            weighted = needs_distances(self.weights)
            # The chunks do not depend on n_jobs, so neither does the rounding of sums over them.
            for rows in split(queries.shape[0], chunk_rows(queries, search_bytes(k, weighted))):
                chunk = take_rows(queries, rows)
                distances, neighbors = index.nearest(
                    chunk,
                    k,
                    workers=worker_count(self.n_jobs),
                    own_rows=fold.test[rows] if fold.leave_out else None,
                    distances=weighted,
                )
                for block in vote_blocks(len(neighbors), k * n_outputs):
                    test_rows = slice(rows.start + block.start, rows.start + block.stop)
                    yield test_rows, distances[block], neighbors[block]
                advance(len(neighbors))

        with progress(self.verbose, sum(len(f.test) for f in folds), "Choosing k") as advance:
            scores = [score(fold, search(fold, advance)) for fold in folds]
        self.cv_scores_: Floats = np.stack(scores, axis=1).mean(axis=1)
        if np.isnan(self.cv_scores_).any():
            raise ValueError(f"{scoring} is undefined on a fold this small; use fewer folds")
        self.n_neighbors_ = int(self.ks_[self.cv_scores_.argmax()])

    def _candidates(self, limit: int) -> Indices:
        if limit < 1:
            raise ValueError(
                "Cannot choose k from one sample: no training row of any weight is left"
            )
        if self.ks is None:
            return np.arange(1, 1 + min(math.isqrt(self.n_samples_fit_), MAX_DEFAULT_K, limit))
        if not isinstance(self.ks, Iterable):
            raise TypeError(f"ks must list the values to try, such as range(1, 31); got {self.ks}")
        ks = sorted({require_integer(k, "each of ks") for k in self.ks})
        if not ks or ks[-1] > limit:
            raise ValueError(
                f"ks must hold values from 1 to {limit}, the number of training rows that "
                f"cross-validation leaves; got {self.ks}"
            )
        return np.array(ks, np.intp)

    def _predict_each_k(
        self, block: Block, running: Callable[..., Array | None], final: Callable[..., Array]
    ) -> Array:
        """The predictions, with an axis for ``ks_`` after the one for the queries."""
        _, distances, neighbors = block
        # A weights function sees all k distances at once, so its weights may change with k.
        if not callable(self.weights):
            every_k = running(neighbors, distance_weights(distances, self.weights))
            if every_k is not None:
                return every_k if len(self.ks_) == self.ks_[-1] else every_k[:, self.ks_ - 1]
        weighted = needs_distances(self.weights)
        each_k = [
            final(
                neighbors[:, :k],
                distance_weights(distances[:, :k].copy(), self.weights) if weighted else None,
            )
            for k in self.ks_
        ]
        return np.stack(each_k, axis=1)


class KNeighborsClassifierCV(NeighborsClassifier, ChoosesK):
    """A `KNeighborsClassifier` that chooses its own k, at about the cost of trying the largest.

    Parameters
    ----------
    ks : sequence of int, optional
        The values to try. By default 1 to sqrt(n_samples), and at most 50.
    cv : int, splitter or iterable of (train, test) indices, optional
        An integer gives stratified folds, unshuffled, as in ``GridSearchCV``. Whatever is learned
        from the data (``standardize``, ``V``, class sizes) is learned inside each fold. The default
        is leave-one-out, which learns those once, from all the rows.
    scoring : str, optional
        ``accuracy`` (the default, and the only one for several outputs), ``balanced_accuracy``,
        ``f1_macro``, ``f1_weighted``, ``precision_macro`` or ``recall_macro``.
    class_weight, class_k
    weights, algorithm, leaf_size, p, metric, metric_params, n_jobs, standardize, verbose
        As in `KNeighborsClassifier`.

    Attributes
    ----------
    ks_ : ndarray
        The values tried, ascending.
    cv_scores_ : ndarray
        The score of each: the mean over the folds, or pooled for leave-one-out.
    n_neighbors_ : int
        The smallest k with the best score.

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

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit as `KNeighborsClassifier` does, and choose k.

        ``sample_weight`` weighs the score as well as the votes. ``groups`` goes to the splitter.
        """
        scoring = require_choice(self.scoring or "accuracy", "scoring", CLASS_SCORES)
        super().fit(X, y, sample_weight)
        if self.outputs_2d_ and scoring != "accuracy":
            raise ValueError(f"With several outputs, scoring must be 'accuracy', not {scoring!r}")
        weights = as_sample_weight(sample_weight, self.n_samples_fit_)
        strata = None if self.outputs_2d_ else self._voters[0].codes
        folds = make_folds(self.cv, X, y, groups, self.n_samples_fit_, weights, strata)
        self._choose_k(folds, scoring, len(self._voters), self._score_fold)
        return self

    def _score_fold(self, fold: Fold, blocks: Iterable[Block]) -> Floats:
        codes = [voters.codes for voters in self._voters]
        electorates = self._electorates([c[fold.train] for c in codes], fold.train_weights)
        totals: Any = 0.0
        for block in blocks:
            rows = fold.test[block[0]]
            weights = None if fold.weights is None else fold.weights[rows]
            predicted = [
                self._predict_each_k(block, e.running_winners, e.winners) for e in electorates
            ]
            if self.scoring_ == "accuracy":
                right = [
                    p == c[rows, None].astype(p.dtype)
                    for p, c in zip(predicted, codes, strict=True)
                ]
                totals += column_sums(reduce(np.logical_and, right), weights)
            else:
                totals += class_totals(codes[0][rows], predicted[0], len(self.classes_), weights)
        if self.scoring_ == "accuracy":
            return np.asarray(totals / fold.test_weight())
        return CLASS_SCORES[self.scoring_](ClassTotals(*totals))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn expects an enormous class weight to win nearly every vote. Here it makes
        # k = 1 the most accurate choice, and a single vote is not swayed by its weight.
        tags.classifier_tags.poor_score = True
        return tags


class KNeighborsRegressorCV(NeighborsRegressor, ChoosesK):
    """A `KNeighborsRegressor` that chooses its own k, at about the cost of trying the largest.

    Parameters
    ----------
    ks, cv
        As in `KNeighborsClassifierCV`, but that folds are not stratified.
    scoring : str, optional
        ``r2`` (the default), ``neg_mean_squared_error``, ``neg_root_mean_squared_error`` or
        ``neg_mean_absolute_error``.
    weights, algorithm, leaf_size, p, metric, metric_params, n_jobs, standardize, verbose
        As in `KNeighborsClassifier`.

    Attributes
    ----------
    ks_, cv_scores_, n_neighbors_
        As in `KNeighborsClassifierCV`.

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

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit as `KNeighborsRegressor` does, and choose k.

        ``sample_weight`` weighs the score as well as the means. ``groups`` goes to the splitter.
        """
        scoring = require_choice(self.scoring or "r2", "scoring", ERROR_SCORES)
        super().fit(X, y, sample_weight)
        folds = make_folds(self.cv, X, y, groups, self.n_samples_fit_, self._sample_weight)
        values = weighing(*self._responses())
        degree = ERROR_SCORES[scoring].degree
        # Errors of several outputs are averaged as they are, so they must share their unit.
        unit = units(values).max() if degree else units(values)
        self._choose_k(folds, scoring, values.shape[1], partial(self._score_fold, values / unit))
        with np.errstate(over="ignore", under="ignore"):
            for _ in range(degree):
                self.cv_scores_ *= unit
        return self

    def _score_fold(self, values: Floats, fold: Fold, blocks: Iterable[Block]) -> Floats:
        loss, score, _ = ERROR_SCORES[self.scoring_]
        responses = Responses(values[fold.train], fold.train_weights)
        actual = values[fold.test]
        weights = fold.test_weights
        totals: Any = 0.0
        for block in blocks:
            rows = block[0]
            errors = self._predict_each_k(block, responses.running_means, responses.means)
            errors -= actual[rows, None]
            totals += column_sums(loss(errors), None if weights is None else weights[rows])
        scores: Floats = score(totals / fold.test_weight(), actual, weights).mean(axis=-1)
        return scores
