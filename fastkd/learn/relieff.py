"""Choosing features by how they separate neighbouring rows (Kononenko, 1994)."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from fastkd._index.progress import progress
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Floats, Indices, Points, as_matrix, require_finite
from fastkd.learn.base import Transformer, atomic
from fastkd.learn.chunks import chunk_rows, split
from fastkd.learn.markers import measurements
from fastkd.learn.parameters import require_features, require_two_classes, shuffled_rows
from fastkd.learn.targets import Codes, as_labels, encode_labels
from fastkd.learn.validation import Array, require_integer
from fastkd.search.index import Index


class ReliefF(Transformer):
    """Keep the features that differ between neighbours of different classes, and not otherwise.

    Features are scaled by their range, and distance is Manhattan. For each sampled row, a feature
    loses its mean absolute difference to the nearest rows of the same class. It gains that to the
    nearest rows of each other class, weighted by that class's share of the other classes' rows.
    So it finds features that matter only together, which no test of one feature at a time can.
    A no-data marker, such as the largest float, counts as the end of its feature's range.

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
    n_jobs, verbose
        As in `KNeighborsClassifier`.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Scores between -1 and 1. An irrelevant feature scores about 0, a constant one exactly 0.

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

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Score the features of dense rows of at least two classes."""
        points = as_matrix(self._learn_features(X), "X")
        require_finite(points, "X")
        n_rows, dims = points.shape
        classes, codes = encode_labels(as_labels(y, n_rows))
        require_two_classes(classes, type(self).__name__)
        require_integer(self.n_neighbors, "n_neighbors")
        wanted = (
            max(1, dims // 2) if self.n_features_to_select is None else self.n_features_to_select
        )
        wanted = require_features(wanted, "n_features_to_select", dims)
        n_samples = (
            n_rows if self.n_samples is None else require_integer(self.n_samples, "n_samples")
        )
        sample = np.sort(shuffled_rows(n_rows, self.random_state)[:n_samples])

        with progress(self.verbose, len(sample) * len(classes), "ReliefF", "searches") as advance:
            scores = self._scores(_within_unit_range(points), codes, sample, advance)
        self.feature_importances_ = scores
        self._selected = np.sort(np.argsort(-scores, kind="stable")[:wanted])
        return self

    def _scores(
        self, points: Floats, codes: Codes, sample: Indices, advance: Callable[[int], None]
    ) -> Floats:
        workers = worker_count(self.n_jobs)
        sizes = np.bincount(codes)
        scores = np.zeros(points.shape[1])
        for code, size in enumerate(sizes):
            members = np.flatnonzero(codes == code)
            targets = points[members]
            index = Index(targets, "manhattan", workers=workers)
            is_own = codes[sample] == code
            own, others = sample[is_own], sample[~is_own]
            comparisons = [
                (own, np.full(len(own), -1.0), members.searchsorted(own), size - 1),
                (others, size / (len(codes) - sizes[codes[others]]), None, size),
            ]
            for rows, weights, own_rows, available in comparisons:
                k = min(self.n_neighbors, int(available))
                for chunk in split(len(rows), chunk_rows(points, 8 * k * (points.shape[1] + 1))):
                    if k:
                        queries = points[rows[chunk]]
                        skip = None if own_rows is None else own_rows[chunk]
                        _, near = index.nearest(
                            queries, k, workers=workers, own_rows=skip, distances=False
                        )
                        gaps = targets.take(near, axis=0)
                        gaps -= queries[:, None]
                        scores += np.einsum("i,ikj->j", weights[chunk] / k, np.abs(gaps, out=gaps))
                    advance(chunk.stop - chunk.start)
        return scores / len(sample)

    def get_support(self, indices: bool = False) -> Array:
        """A mask of the selected features, or their ascending ``indices``."""
        self._require_fitted()
        mask = np.isin(np.arange(self.n_features_in_), self._selected)
        return np.flatnonzero(mask) if indices else mask

    def transform(self, X: Any) -> Array:
        """The selected columns of ``X``."""
        table = self._check_features(X)
        points = as_matrix(table, "X")
        require_finite(points, "X")
        return points[:, self._selected]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the selected features."""
        return self._input_names(input_features)[self._selected]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _within_unit_range(points: Points) -> Floats:
    # Halving is exact, and no difference of halves overflows.
    low, high = np.array([(m.min(), m.max()) for m in map(measurements, points.T)]).T / 2
    scaled: Floats = np.multiply(points, 0.5, dtype=np.float64)
    scaled.clip(low, high, out=scaled)
    scaled -= low
    scaled /= np.where(high > low, high - low, 1.0)
    return scaled
