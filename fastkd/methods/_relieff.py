"""Choosing features by how they separate neighbouring rows (Kononenko, 1994)."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import public
from fastkd._index.batches import search_in_chunks
from fastkd._index.index import Index
from fastkd._index.metrics.markers import measurements
from fastkd._index.metrics.metric import Metric
from fastkd._index.progress import Advance, progress
from fastkd._index.request import NEAREST, Answer, Filter, Request
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Array, Floats, Indices, Points
from fastkd._input.parameters import require_count, require_integer, shuffled_rows
from fastkd._input.table import Table
from fastkd.methods._supervised import SupervisedTransformer
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._roles import input_names


@public("fastkd")
class ReliefF(SupervisedTransformer):
    """Keep the features that differ between neighbours of different classes, and not otherwise.

    Features are scaled by their range, and distance is Manhattan. For each sampled row, a feature
    loses its mean absolute difference to the nearest rows of the same class. It gains that to the
    nearest rows of each other class, weighted by that class's share of the other classes' rows.
    So it finds features that matter only together, which no test of one feature at a time can.

    Parameters
    ----------
    n_features_to_select : int, optional
        By default half of them. Of equal scores, the first feature is kept.
    n_neighbors : int, default=10
        How many rows of each class to compare with. A smaller class gives all that it has.
    n_samples : int or None, default=10_000
        The most rows to sample, or None for all. Neighbours always come from all the rows.
    random_state : int, Generator, RandomState or None, default=0
        Chooses the sample.
    $n_jobs $verbose

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Scores between -1 and 1. An irrelevant feature scores about 0, a constant one exactly 0.
    $features_in

    Notes
    -----
    $markers
    It then counts as the end of its feature's range.

    Examples
    --------
    >>> import numpy as np
    >>> from fastkd import ReliefF
    >>> X = np.random.default_rng(0).uniform(-1, 1, size=(300, 6))
    >>> ReliefF(2).fit(X, X[:, 1] * X[:, 4] > 0).get_support(indices=True).tolist()
    [1, 4]
    """

    def __init__(
        self,
        n_features_to_select: int | None = None,
        n_neighbors: int = 10,
        n_samples: int | None = 10_000,
        random_state: Any = 0,
        *,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.n_neighbors = n_neighbors
        self.n_samples = n_samples
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @keeping_denormals
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Score the features, from rows of at least two classes.

        Parameters
        ----------
        $X_dense $y_labels

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import ReliefF
        >>> X, y = [[0, 5], [1, 5], [8, 5], [9, 5]], [0, 0, 1, 1]
        >>> ReliefF().fit(X, y).feature_importances_.round(2)
        array([0.78, 0.  ])
        """
        columns, points, classes = self._read_training(X, y)
        n_rows, dims = points.shape
        require_integer(self.n_neighbors, "n_neighbors")
        wanted = self.n_features_to_select
        wanted = max(1, dims // 2) if wanted is None else wanted
        wanted = require_count(wanted, "n_features_to_select", dims, "n_features")
        limit = n_rows if self.n_samples is None else require_integer(self.n_samples, "n_samples")
        sample = np.sort(shuffled_rows(n_rows, self.random_state)[:limit])

        n_searches = len(sample) * len(classes.names)
        with progress(self.verbose, n_searches, "ReliefF", "searches") as advance:
            scores = self._scores(_within_unit_range(points), classes.labels, sample, advance)
        selected = np.sort(np.argsort(-scores, kind="stable")[:wanted])
        return self._adopt(Fitted(columns, {"feature_importances_": scores, "selected": selected}))

    def get_support(self, indices: bool = False) -> Array:
        """Tell which features are selected.

        Parameters
        ----------
        indices : bool, default=False
            Whether to give their numbers, and not a mask.

        Returns
        -------
        ndarray
            A boolean for each feature, or the ascending numbers of those selected.

        Examples
        --------
        >>> from fastkd import ReliefF
        >>> X, y = [[0, 5], [1, 5], [8, 5], [9, 5]], [0, 0, 1, 1]
        >>> ReliefF().fit(X, y).get_support()
        array([ True, False])
        """
        state = self._fitted()
        mask = np.isin(np.arange(state.columns.n_columns), state.learned["selected"])
        return np.flatnonzero(mask) if indices else mask

    @keeping_denormals
    def transform(self, X: Any) -> Array:
        """Keep the selected columns.

        Parameters
        ----------
        $X_dense

        Returns
        -------
        ndarray of shape (n_samples, n_features_to_select)
            The columns, in their original order.

        Examples
        --------
        >>> from fastkd import ReliefF
        >>> X, y = [[0, 5], [1, 5], [8, 5], [9, 5]], [0, 0, 1, 1]
        >>> ReliefF().fit(X, y).transform([[3, 7]])
        array([[3.]])
        """
        state = self._fitted()
        return self._queries(state, X).read_finite()[:, state.learned["selected"]]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the selected features.

        Parameters
        ----------
        $input_features

        Returns
        -------
        ndarray of str
            Their names, in their original order.

        Examples
        --------
        >>> from fastkd import ReliefF
        >>> X, y = [[0, 5], [1, 5], [8, 5], [9, 5]], [0, 0, 1, 1]
        >>> ReliefF().fit(X, y).get_feature_names_out(["signal", "constant"]).tolist()
        ['signal']
        """
        state = self._fitted()
        names: Array = input_names(state, input_features)[state.learned["selected"]]
        return names

    def _scores(
        self, points: Floats, labels: Array, sample: Indices, advance: Advance | None
    ) -> Floats:
        workers, sizes = worker_count(self.n_jobs), np.bincount(labels)
        scores = np.zeros(points.shape[1])

        def add(
            targets: Floats, queries: Floats, weights: Floats, rows: slice, near: Answer
        ) -> None:
            gaps = targets.take(near.indices, axis=0)
            gaps -= queries[rows, None]
            scores[:] += np.einsum("i,ikj->j", weights[rows], np.abs(gaps, out=gaps))

        for label, size in enumerate(sizes):
            members = np.flatnonzero(labels == label)
            targets = points[members]
            index = Index(targets, Metric.learn(targets, "manhattan"), workers=workers)
            is_own = labels[sample] == label
            own, others = sample[is_own], sample[~is_own]
            comparisons = [
                (own, np.full(len(own), -1.0), members.searchsorted(own), size - 1),
                (others, size / (len(labels) - sizes[labels[others]]), None, size),
            ]
            for rows, weights, own_rows, available in comparisons:
                if len(rows) and (k := min(self.n_neighbors, int(available))):
                    queries, rule = points[rows], Filter(own_rows=own_rows)
                    search_in_chunks(
                        index,
                        Table(queries),
                        Request(NEAREST, k=k, filter=rule, distances=False, workers=workers),
                        partial(add, targets, queries, weights / k),
                        extra_bytes=8 * k * points.shape[1],
                        in_order=True,
                    )
                if advance:
                    advance(len(rows))
        return scores / len(sample)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _within_unit_range(points: Points) -> Floats:
    # Halving is exact, and no difference of halves overflows.
    low, high = np.array([(m.min(), m.max()) for m in measurements(points, "the ranges")]).T / 2
    scaled: Floats = np.multiply(points, 0.5, dtype=np.float64)
    scaled.clip(low, high, out=scaled)
    scaled -= low
    scaled /= np.where(high > low, high - low, 1.0)
    return scaled
