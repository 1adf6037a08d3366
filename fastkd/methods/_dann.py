"""Discriminant adaptive nearest neighbours (Hastie and Tibshirani, 1996)."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import public
from fastkd._index.engines.tree import Tree
from fastkd._index.index import Index
from fastkd._index.kernels import quadratic
from fastkd._index.metrics.metric import Metric
from fastkd._index.request import Answer, Request, Searcher
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Floats, Indices
from fastkd._input.columns import Columns
from fastkd._input.parameters import require_choice, require_count, require_integer, require_real
from fastkd._input.table import Table
from fastkd.methods._adaptive import AdaptiveClassifier
from fastkd.methods._locality import LocalScatter, feature_deviations, neighborhood_size
from fastkd.neighbors._fitted import Fitted

# The least within-class variance, as a share of the feature's variance over all the rows.
_VARIANCE_FLOOR = 1e-4


@public("fastkd")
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
    $n_jobs $verbose

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    neighborhood_size_ : int
        The size that is used.
    $features_in

    Notes
    -----
    $markers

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

    @keeping_denormals
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Index the training rows. The metrics are learned later, query by query.

        Parameters
        ----------
        $X_dense $y_labels

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import DANNClassifier
        >>> DANNClassifier(1).fit([[0], [1], [8], [9]], [0, 0, 1, 1]).neighborhood_size_
        4
        """
        table = Table(X).require_rows()
        columns, points = Columns.of(table), table.read_finite(to_index=True)
        classes = self._fit_classes(y, len(points))
        learned = {
            "classes_": classes.names,
            "neighborhood_size_": neighborhood_size(self.neighborhood_size, len(points)),
            "deviations": feature_deviations(points),
        }
        workers = worker_count(self.n_jobs)
        index = Index(points, Metric.learn(points, standardize=self.standardize), workers=workers)
        return self._adopt(_with_tree(Fitted(columns, learned, index, (classes,)), workers))

    def _check_parameters(self, n_rows: int) -> None:
        require_count(self.n_neighbors, "n_neighbors", n_rows, "n_samples")
        require_choice(self.within, "within", ("diagonal", "full"))
        require_integer(self.n_iter, "n_iter")
        if not 0 < require_real(self.epsilon, "epsilon") < math.inf:
            raise ValueError(f"epsilon must be positive and finite, got {self.epsilon!r}")

    def _derive(self, state: Fitted) -> Fitted:
        return super()._derive(state if state.derived else _with_tree(state, workers=1))

    def _searcher(self, state: Fitted, queries: Table) -> tuple[Searcher, int]:
        queries.require_dense()
        (scatter, tree), size = state.derived, state.learned["neighborhood_size_"]
        searcher = _LocalMetrics(
            state.index, tree, scatter, size, self.epsilon, self.within, self.n_iter
        )
        matrices = 32 * queries.shape[1] ** 2 if self.within == "full" else 0
        return searcher, scatter.bytes_a_query(size + self.n_neighbors) + 16 * size + matrices


def _with_tree(state: Fitted, workers: int) -> Fitted:
    """``state`` with the rescaled rows, and the tree that answers quadratic forms on them."""
    neighborhood_size(state.learned["neighborhood_size_"], state.index.n_rows)
    scatter = LocalScatter(state.index.rows(), state.classes[0], state.learned["deviations"])
    return state._replace(derived=(scatter, Tree(scatter.points, workers)))


class _LocalMetrics(NamedTuple):
    """A searcher that learns each query's metric from ``size`` rows around it."""

    euclidean: Index
    tree: Tree
    scatter: LocalScatter
    size: int
    epsilon: float
    within: str
    n_iter: int

    @property
    def n_rows(self) -> int:
        return self.tree.n_rows

    def search(self, request: Request) -> Answer:
        answer = self.euclidean.search(request.replace(k=self.size))
        queries = self.scatter.rescale(request.queries)
        for k in [self.size] * (self.n_iter - 1) + [request.k]:
            kernel = quadratic(self._forms(answer.distances, answer.indices))
            answer = self.tree.search(request.replace(queries=queries, k=k, kernel=kernel))
            np.sqrt(answer.distances, out=answer.distances)
        return answer

    def _forms(self, distances: Floats, neighbors: Indices) -> Floats:
        """Each query's metric, as axis weights followed by directions."""
        deviations = self.scatter.deviations
        if self.within == "diagonal":
            between, within = self.scatter.around(distances, neighbors, 1)
            inverse = 1 / np.maximum(within, _VARIANCE_FLOOR * deviations**2)
            return np.concatenate([self.epsilon * inverse, between * inverse], axis=1)

        between, within = self.scatter.around(distances, neighbors, len(deviations))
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
