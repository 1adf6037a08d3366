"""Neighbours for their own sake, as arrays or as a graph."""

from typing import Any, Self

from fastkd.learn.base import Transformer, atomic, numbered_names
from fastkd.learn.nearest import KNeighborsBase
from fastkd.learn.neighbors import graph_has_distances
from fastkd.learn.radius import RadiusBase
from fastkd.learn.validation import Array


class NearestNeighbors(KNeighborsBase, RadiusBase):
    """Find the k nearest rows, or the rows within a radius, under any supported metric.

    Parameters
    ----------
    n_neighbors : int, default 5
    radius : float, default 1.0
    algorithm : {"auto", "kd_tree", "brute", "ball_tree"}, default "auto"
        All give the same answer. ``"auto"`` and ``"ball_tree"`` choose by the cost on this data.
    leaf_size : int, default 30
        Accepted and ignored.
    p : float, default 2
        The power of the Minkowski metric, at least 1.
    metric : str, default "minkowski"
        Or ``euclidean``, ``sqeuclidean``, ``manhattan``, ``chebyshev``, ``seuclidean``,
        ``mahalanobis``, ``cosine``, ``correlation``, ``hamming``, ``haversine``, ``precomputed``.
    metric_params : dict, optional
        ``w`` for ``minkowski``, ``V`` for ``seuclidean``, ``VI`` or ``V`` for ``mahalanobis``.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is one for each processor.
    standardize : bool, default False
        Divide each feature by its standard deviation in the training data.
    verbose : bool, default False
        Show a progress bar, which needs tqdm.

    Examples
    --------
    >>> from fastkd import NearestNeighbors
    >>> model = NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [6, 8]])
    >>> distances, indices = model.kneighbors([[0, 0]])
    >>> distances.tolist(), indices.tolist()
    ([[0.0, 5.0]], [[0, 1]])
    >>> model.radius_neighbors([[6, 8]], radius=5, return_distance=False)[0].tolist()
    [1, 2]
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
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
        self.radius = radius

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of ``X``: dense, sparse, or square if the metric is ``"precomputed"``."""
        self._fit_index(self._learn_features(X))
        return self


class KNeighborsTransformer(Transformer, KNeighborsBase):
    """Turn rows into a sparse graph of their nearest training rows, for ``metric="precomputed"``.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default "distance"
        Whether the graph holds distances or ones.
    n_neighbors : int, default 5
        A graph of distances has one more, since a training row's first neighbour is itself.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, standardize, verbose
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from fastkd import KNeighborsTransformer
    >>> transformer = KNeighborsTransformer(n_neighbors=1).fit([[0], [1], [5]])
    >>> transformer.transform([[2]]).toarray().tolist()
    [[2.0, 1.0, 0.0]]
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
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
        self.mode = mode
        self.n_neighbors = n_neighbors

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of ``X``: dense, sparse, or square if the metric is ``"precomputed"``."""
        self._fit_index(self._learn_features(X))
        return self

    def transform(self, X: Any) -> Any:
        """A SciPy CSR matrix of shape (n_queries, n_samples_fit_), nearest first in each row."""
        k = self.n_neighbors + graph_has_distances(self.mode)
        return self.kneighbors_graph(X, k, self.mode)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A name for each column of the graph."""
        self._input_names(input_features)
        return numbered_names(type(self).__name__.lower(), self.n_samples_fit_)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        graph_has_distances(self.mode)
