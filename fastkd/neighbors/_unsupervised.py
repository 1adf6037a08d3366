"""Neighbours for their own sake, as arrays or as a graph."""

from __future__ import annotations

from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import documented, public
from fastkd._input.arrays import Array
from fastkd.neighbors._indexing import NeighborsBase, graph_has_distances
from fastkd.neighbors._nearest import KNeighborsBase
from fastkd.neighbors._radius import RadiusBase
from fastkd.neighbors._roles import Transformer, input_names, numbered_names
from fastkd.neighbors._updating import Updating


@documented
class Unsupervised(NeighborsBase):
    """An estimator that learns nothing but the rows."""

    # scikit-learn's class takes no groups, so those routed to a splitter must not raise here.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    @keeping_denormals
    def fit(self, X: Any, y: object = None, *, groups: ArrayLike | None = None) -> Self:
        """Index the training rows.

        Parameters
        ----------
        $X_fit $y_ignored $groups

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import NearestNeighbors
        >>> NearestNeighbors(p=1).fit([[0, 0], [3, 4]]).effective_metric_
        'manhattan'
        """
        return self._adopt(self._fit_index(X, self._training_table(X), groups=groups))


@public("fastkd")
class NearestNeighbors(Unsupervised, KNeighborsBase, RadiusBase, Updating):
    """Find the k nearest rows, or the rows within a radius, under any supported metric.

    Parameters
    ----------
    $n_neighbors $radius $search $verbose

    Attributes
    ----------
    $fitted

    Notes
    -----
    $when_parameters_apply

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


@documented
class GraphTransformer(Transformer, Unsupervised):
    """A transformer whose result has a column for each training row."""

    mode: str

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the columns of the graph.

        Parameters
        ----------
        $input_features

        Returns
        -------
        ndarray of str
            A name for each training row.

        Examples
        --------
        >>> from fastkd import KNeighborsTransformer
        >>> KNeighborsTransformer().fit([[0], [5]]).get_feature_names_out().tolist()
        ['kneighborstransformer0', 'kneighborstransformer1']
        """
        state = self._fitted()
        input_names(state, input_features)
        return numbered_names(type(self).__name__.lower(), state.index.n_rows)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        graph_has_distances(self.mode)


@public("fastkd")
class KNeighborsTransformer(GraphTransformer, KNeighborsBase):
    """Turn rows into a sparse graph of their nearest training rows, for ``metric="precomputed"``.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether the graph holds distances or ones.
    n_neighbors : int, default=5
        A graph of distances has one more, since a training row's first neighbour is itself.
    $search $verbose

    Attributes
    ----------
    $fitted

    Notes
    -----
    $when_parameters_apply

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

    def transform(self, X: Any) -> Any:
        """Give the graph from the queries to their nearest training rows, which needs SciPy.

        Parameters
        ----------
        $X_query

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit_)
            A row's entries are stored nearest first.

        Examples
        --------
        >>> from fastkd import KNeighborsTransformer
        >>> model = KNeighborsTransformer(n_neighbors=1, mode="connectivity").fit([[0], [5]])
        >>> model.transform([[4]]).toarray()
        array([[0., 1.]])
        """
        k = self.n_neighbors + graph_has_distances(self.mode)
        return self.kneighbors_graph(X, k, self.mode)


@public("fastkd")
class RadiusNeighborsTransformer(GraphTransformer, RadiusBase):
    """Turn rows into a sparse graph of the training rows within a radius.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether the graph holds distances or ones.
    $radius $search $verbose

    Attributes
    ----------
    $fitted

    Notes
    -----
    $when_parameters_apply

    Examples
    --------
    >>> from fastkd import RadiusNeighborsTransformer
    >>> transformer = RadiusNeighborsTransformer(radius=2).fit([[0], [1], [5]])
    >>> transformer.transform([[2]]).toarray().tolist()
    [[2.0, 1.0, 0.0]]
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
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
        self.mode = mode
        self.radius = radius

    def transform(self, X: Any) -> Any:
        """Give the graph from the queries to the training rows within the radius. It needs SciPy.

        Parameters
        ----------
        $X_query

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit_)
            In a graph of distances, a row's entries are stored nearest first.

        Examples
        --------
        >>> from fastkd import RadiusNeighborsTransformer
        >>> model = RadiusNeighborsTransformer(mode="connectivity").fit([[0], [5]])
        >>> model.transform([[4]]).toarray()
        array([[0., 1.]])
        """
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
