"""Discriminant adaptive nearest neighbours (Hastie and Tibshirani, 1996)."""

import math
from typing import Any, Self

import numpy as np

from fastkd._index.engines.engine import quadratic
from fastkd._index.engines.tree import Tree
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Floats, Indices, as_matrix
from fastkd.learn.adaptive import AdaptiveClassifier
from fastkd.learn.base import atomic
from fastkd.learn.locality import Locality, neighborhood_size
from fastkd.learn.parameters import require_rows
from fastkd.learn.validation import Table, require_choice, require_integer, require_real
from fastkd.search.index import Index

# The least within-class variance, as a share of the feature's variance over all the rows.
_VARIANCE_FLOOR = 1e-4


class DANNClassifier(AdaptiveClassifier):
    """Vote in a neighbourhood that is stretched along the class boundary near each query.

    The rows nearest a query, under tricube weights, give a between-class scatter B and a
    within-class scatter W. The voters are the rows of the whole training set that are nearest
    under the quadratic form ``inv(W) @ B @ inv(W) + epsilon * inv(W)``, found exactly.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows vote.
    neighborhood_size : int, optional
        How many Euclidean-nearest rows B and W are estimated from. By default a fifth of the
        rows, but at least 50 and at most 200.
    epsilon : float, default=1.0
        Positive. The smaller it is, the further a neighbourhood stretches, and the slower the
        search.
    within : {"diagonal", "full"}, default="diagonal"
        How much of W to keep. On standardised features, its diagonal or its eigenvalues are
        raised to at least 1e-4.
    n_iter : int, default=1
        How often to estimate the metric, each time from the rows nearest under the last one.
    standardize : bool, default=False
        Find the first neighbourhood on standardised features. Nothing else depends on the
        features' units, so choose this if they differ.
    n_jobs, verbose
        As in `KNeighborsClassifier`.

    Attributes
    ----------
    classes_ : ndarray
    neighborhood_size_ : int

    Examples
    --------
    Only the first of eight features matters:

    >>> import numpy as np
    >>> from fastkd import DANNClassifier, KNeighborsClassifier
    >>> X = np.random.default_rng(0).normal(size=(1200, 8))
    >>> y = X[:, 0] > 0
    >>> for model in KNeighborsClassifier(), DANNClassifier():
    ...     print(model.fit(X[:200], y[:200]).score(X[200:], y[200:]))
    0.845
    0.941
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        neighborhood_size: int | None = None,
        epsilon: float = 1.0,
        within: str = "diagonal",
        n_iter: int = 1,
        *,
        standardize: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.neighborhood_size = neighborhood_size
        self.epsilon = epsilon
        self.within = within
        self.n_iter = n_iter
        self.standardize = standardize
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Index the training rows, which must be dense. The metrics are learned query by query."""
        points = as_matrix(self._learn_features(X), "X")
        self._fit_labels(y, len(points))
        self._check_parameters()
        self.neighborhood_size_ = neighborhood_size(self.neighborhood_size, len(points))
        workers = worker_count(self.n_jobs)
        self._index = Index(points, standardize=self.standardize, workers=workers)
        self._build(workers)
        return self

    def _check_parameters(self) -> None:
        require_rows(self.n_neighbors, "n_neighbors", len(self._codes))
        require_choice(self.within, "within", ("diagonal", "full"))
        require_integer(self.n_iter, "n_iter")
        if not 0 < require_real(self.epsilon, "epsilon") < math.inf:
            raise ValueError(f"epsilon must be positive and finite, got {self.epsilon!r}")

    def _build(self, workers: int) -> None:
        self._locality = Locality(self._index.data(), self._codes, len(self.classes_))
        self._tree = Tree(self._locality.points, workers=workers)

    def _bytes_a_query(self) -> int:
        matrices = 32 * self.n_features_in_**2 if self.within == "full" else 0
        return self._locality.bytes_a_query(self.neighborhood_size_ + self.n_neighbors) + matrices

    def _neighbors(self, X: Table, first_row: int, workers: int) -> tuple[Indices, None]:
        size = self.neighborhood_size_
        distances, neighbors = self._index.nearest(X, size, workers=workers, first_row=first_row)
        queries = self._locality.rescale(as_matrix(X, "X"))
        for k in [size] * (self.n_iter - 1) + [self.n_neighbors]:
            kernel = quadratic(self._forms(distances, neighbors))
            squares, neighbors = self._tree.nearest(queries, k, kernel, workers)
            distances = np.sqrt(squares)
        return neighbors, None

    def _forms(self, distances: Floats, neighbors: Indices) -> Floats:
        """Each query's metric, as axis weights followed by directions."""
        deviations = self._locality.deviations
        if self.within == "diagonal":
            between, within = self._locality.scatter(distances, neighbors, 1)
            inverse = 1 / np.maximum(within, _VARIANCE_FLOOR * deviations**2)
            return np.concatenate([self.epsilon * inverse, between * inverse], axis=1)

        between, within = self._locality.scatter(distances, neighbors, len(deviations))
        variances, vectors = np.linalg.eigh(within / np.outer(deviations, deviations))
        inverses = 1 / np.maximum(variances, _VARIANCE_FLOOR)[:, :, None]
        axes = vectors.transpose(0, 2, 1) / deviations
        # einsum, unlike a matrix product, rounds a query's numbers the same way in any batch.
        along_axes = np.einsum("qcj,qaj->qca", between, axes)
        discriminants = np.einsum("qca,qaj->qcj", along_axes, inverses * axes)
        # The tree prunes by axis weights alone, so they take what inv(W) has in every direction.
        least = inverses[:, -1:]
        weights = self.epsilon * least / deviations**2
        rest = np.sqrt(self.epsilon * (inverses - least)[:, :-1]) * axes[:, :-1]
        return np.concatenate([weights, rest, discriminants], axis=1)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in ("_locality", "_tree")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_index" in state:
            require_rows(self.neighborhood_size_, "neighborhood_size", self._index.n_rows)
            self._build(workers=1)
