"""Choosing k. The answer for k is a prefix of the answer for k + 1, so one search scores all."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fastkd._calls import warn
from fastkd._index.batches import search_in_chunks, search_whole
from fastkd._index.progress import Advance, progress
from fastkd._index.request import NEAREST, Answer, Request
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Array, Floats, Indices
from fastkd._input.parameters import require_integer
from fastkd._input.table import Rows, Table
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._folds import Fold, leaving_out, make_folds
from fastkd.neighbors._indexing import hidden_by
from fastkd.neighbors._nearest import KNeighborsBase
from fastkd.neighbors._voting import require_unpadded
from fastkd.neighbors._weights import Weighting, distance_weights, needs_distances

_MAX_DEFAULT_K = 50

#: Takes a slice of a fold's test rows, and their neighbours among its training rows.
UseNeighbors: TypeAlias = Callable[[slice, Answer], object]
#: Searches a fold, and passes the neighbours on, part by part and in order.
SearchFold: TypeAlias = Callable[[UseNeighbors], None]
#: The score of each of some values of k on a fold.
ScoreFold: TypeAlias = Callable[[Fold, Indices, SearchFold], Floats]


class ChoosesK(KNeighborsBase):
    """Scores each k on held-out rows, and then uses the best number of neighbours."""

    ks: Iterable[int] | None
    cv: Any
    scoring: str | Callable[..., float] | None
    weights: Weighting

    def plot(self, ax: Any = None) -> Any:
        """Draw the score against k, which needs matplotlib.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> from fastkd import KNeighborsClassifierCV
        >>> model = KNeighborsClassifierCV([1, 3]).fit([[0], [1], [8], [9]], [0, 0, 1, 1])
        >>> model.plot().get_ylabel()
        'accuracy'
        """
        learned = self._fitted().learned
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError("plot() needs matplotlib: pip install matplotlib") from error
        if ax is None:
            _, ax = pyplot.subplots()
        best = learned["n_neighbors_"]
        ax.plot(learned["ks_"], learned["cv_scores_"], marker=".")
        ax.axvline(best, color="gray", ls="--", label=f"best k = {best}")
        ax.set(xlabel="k", ylabel=learned["scoring_"])
        ax.locator_params(axis="x", integer=True)
        ax.legend()
        return ax

    def _check_parameters(self) -> None:
        super()._check_parameters()
        # An iterator can be read only once, but a model can be fitted, cloned and pickled again.
        for name in "ks", "cv":
            if isinstance(getattr(self, name), Iterator):
                setattr(self, name, list(getattr(self, name)))

    def _default_k(self, state: Fitted) -> int:
        k: int = state.learned["n_neighbors_"]
        return k

    def _folds(
        self, state: Fitted, X: Any, y: Any, groups: Any, weights: Floats | None, strata: Any
    ) -> list[Fold]:
        if self.cv is None:
            return [leaving_out(state.index.n_rows, weights, state.groups)]
        return make_folds(self.cv, X, y, groups, state.index.n_rows, weights, strata)

    def _choose_k(
        self, state: Fitted, folds: list[Fold], scoring: str, n_outputs: int, score: ScoreFold
    ) -> Fitted:
        """``state`` with the k that has the best mean ``score`` over the ``folds``."""
        limit = min(fold.n_visible() for fold in folds)
        ks = self._values_to_try(state.index.n_visible, limit)
        with progress(self.verbose, sum(len(f.test) for f in folds), "Choosing k") as advance:
            search = partial(
                self._search_fold, state, state.index.rows(), int(ks[-1]), n_outputs, advance
            )
            each_fold = [score(fold, ks, partial(search, fold)) for fold in folds]
        scores = np.stack(each_fold, axis=1).mean(axis=1)
        if np.isnan(scores).any():
            raise ValueError(f"{scoring} is undefined on a fold this small; use fewer folds")
        best = int(ks[scores.argmax()])
        if self.ks is None and 1 < best == ks[-1] < limit:
            warn(f"The best k, {best}, is the largest that was tried. Pass ks to try larger ones.")
        return state.learning(scoring_=scoring, ks_=ks, cv_scores_=scores, n_neighbors_=best)

    def _values_to_try(self, n_rows: int, limit: int) -> Indices:
        if limit < 1:
            raise ValueError(
                "Cannot choose k from one sample or group: no training row of any weight is left"
            )
        if self.ks is None:
            return np.arange(1, 1 + min(math.isqrt(n_rows), _MAX_DEFAULT_K, limit))
        if not isinstance(self.ks, Iterable):
            raise TypeError(f"ks must list the values to try, such as range(1, 31); got {self.ks}")
        ks = sorted({require_integer(k, "each of ks") for k in self.ks})
        if not ks or ks[-1] > limit:
            raise ValueError(
                f"ks must hold values from 1 to {limit}, the number of training rows that "
                f"cross-validation leaves; got {self.ks}"
            )
        return np.array(ks, np.intp)

    def _search_fold(
        self,
        state: Fitted,
        rows: Rows,
        k: int,
        n_outputs: int,
        advance: Advance | None,
        fold: Fold,
        use: UseNeighbors,
    ) -> None:
        training, test = fold.cut(rows, self.metric == "precomputed")
        index, queries = state.index, Table(test)
        if not fold.leave_out:
            encoding = index.metric.arrays if index.metric.name == "gower" else None
            index = self._index_rows(training, hidden_by(fold.train_weights), True, encoding, k)
        request = Request(
            NEAREST,
            k=k,
            filter=fold.filter(),
            distances=needs_distances(self.weights),
            workers=worker_count(self.n_jobs),
        )

        def use_whole(rows: slice, answer: Answer) -> None:
            require_unpadded(answer.indices, index.n_rows, "Choosing k")
            use(rows, answer)

        if callable(self.weights):  # which sees the whole fold, as it would in `predict`
            use_whole(slice(None), search_whole(index, queries, request, advance))
        else:
            search_in_chunks(
                index, queries, request, use_whole, width=n_outputs, in_order=True, advance=advance
            )

    def _each_k(
        self,
        ks: Indices,
        answer: Answer,
        running: Callable[..., Array | None],
        final: Callable[..., Array],
    ) -> Array:
        """The predictions, with an axis for the ``ks`` after the one for the queries.

        ``running`` makes those for every k in one pass, if it can, and ``final`` those for one.
        """
        neighbors, distances, weighting = answer.indices, answer.distances, self.weights
        # A weights function sees all k distances at once, so its weights may change with k.
        if not callable(weighting):
            every_k = running(neighbors, distance_weights(distances, weighting))
            if every_k is not None:
                return every_k if len(ks) == ks[-1] else every_k[:, ks - 1]

        def weights(k: int) -> Floats | None:
            return (
                None if distances is None else distance_weights(distances[:, :k].copy(), weighting)
            )

        return np.stack([final(neighbors[:, :k], weights(k)) for k in ks], axis=1)
