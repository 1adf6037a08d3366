"""``KDTree`` and ``BallTree`` with scikit-learn's interface."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastkd import _core
from fastkd._calls import keeping_denormals
from fastkd._docstrings import documented, public
from fastkd._index.batches import search_whole
from fastkd._index.density import Smoothing
from fastkd._index.engines.tree import Tree
from fastkd._index.image_tree import ImageTree
from fastkd._index.request import COUNT, LIST, NEAREST, Request
from fastkd._index.threads import poll
from fastkd._input.arrays import Floats, Indices, as_points
from fastkd._input.parameters import require_integer
from fastkd.neighbors._indexing import FEW_NEIGHBORS
from fastkd.neighbors._tree_base import TreeBase, weighted_rows
from fastkd.spatial._pairs import count_pairs


@documented
class BinaryTree(TreeBase):
    """The methods of both trees."""

    @keeping_denormals
    def __init__(
        self,
        data: Any,
        leaf_size: int = 40,
        metric: Any = "minkowski",
        sample_weight: ArrayLike | None = None,
        **kwargs: Any,
    ) -> None:
        self._adopt(weighted_rows(data, sample_weight, metric, kwargs, leaf_size=leaf_size))

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """Find each query's nearest rows, ordered by distance and then by row number.

        Parameters
        ----------
        $X_dense_query
        k : int, default=1
            How many to find.
        return_distance : bool, default=True
            Whether to return the distances too.
        dualtree, breadth_first, sort_results : bool
            Accepted for compatibility, and ignored.

        Returns
        -------
        distances : ndarray of shape (n_queries, k)
            Only if ``return_distance``.
        indices : ndarray of shape (n_queries, k)
            The numbers of the rows.

        Examples
        --------
        >>> from fastkd.neighbors import KDTree
        >>> KDTree([[0], [1], [5]]).query([[4]], k=2)
        (array([[1., 3.]]), array([[2, 1]]))
        """
        index, k = self._state.index, require_integer(k, "k")
        if k > index.n_rows:
            raise ValueError("k must be less than or equal to the number of training points")
        is_few = type(X) is np.ndarray and X.ndim == 2 and 0 < len(X) * k <= FEW_NEIGHBORS
        tree = is_few and index.bare_tree
        found = tree and _core.quick_nearest(tree, X, k, index.metric.kernel, poll)
        found = found or self._nearest(X, k, return_distance)
        return found if return_distance else found[1]

    @keeping_denormals
    def query_radius(
        self,
        X: Any,
        r: ArrayLike,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """Find the rows whose distance from each query is at most ``r``.

        Parameters
        ----------
        $X_dense_query $r_each
        return_distance : bool, default=False
            Whether to return the distances too.
        count_only : bool, default=False
            Return only the number of rows for each query.
        sort_results : bool, default=False
            List the nearest rows first, not the lowest row numbers.

        Returns
        -------
        indices : object array of shape (n_queries,)
            An array of row numbers for each query, or their count if ``count_only``.
        distances : object array of shape (n_queries,)
            Only if ``return_distance``. They come second here, unlike in ``query``.

        Examples
        --------
        >>> from fastkd.neighbors import KDTree
        >>> indices, distances = KDTree([[0], [1], [5]]).query_radius([[4]], 3, True)
        >>> indices[0], distances[0]
        (array([1, 2]), array([3., 1.]))
        """
        if count_only and return_distance:
            raise ValueError("count_only and return_distance cannot both be true")
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True")
        queries, radii = self._queries(X), _as_radii(r)
        if len(radii) not in (1, queries.shape[0]):
            raise ValueError(f"r must be one number or one a query, got shape {radii.shape}")
        request = Request(
            COUNT if count_only else LIST,
            radius=radii if len(radii) > 1 else float(radii[0]),
            distances=bool(return_distance),
            by_row=not sort_results,
        )
        answer = search_whole(self._state.index, queries, request)
        if count_only:
            return answer.counts
        indices = _core.as_ragged(answer.indices, answer.indptr)
        return (
            (indices, _core.as_ragged(answer.distances, answer.indptr))
            if return_distance
            else indices
        )

    @keeping_denormals
    def kernel_density(
        self,
        X: Any,
        h: float,
        kernel: str = "gaussian",
        atol: float = 0,
        rtol: float = 1e-8,
        breadth_first: bool = True,
        return_log: bool = False,
    ) -> Floats:
        """Sum a kernel over the rows, times their weights, as `KernelDensity` averages it.

        Parameters
        ----------
        $X_dense_query
        h : float
            The bandwidth.
        $density_kernel
        atol : float, default=0
            A result may be off by ``atol + rtol * result``.
        rtol : float, default=1e-8
            See ``atol``.
        breadth_first : bool
            Accepted for compatibility, and ignored.
        return_log : bool, default=False
            Return logarithms, which are right even where the sums underflow.

        Returns
        -------
        ndarray of shape (n_queries,)
            The sums, which integrate to ``sum_weight`` under the Euclidean metric.

        Examples
        --------
        >>> from fastkd.neighbors import KDTree
        >>> KDTree([[0], [1], [5]]).kernel_density([[0.5], [5]], h=1, kernel="tophat").round(3)
        array([1. , 0.5])
        """
        smoothing, density = Smoothing.checked(kernel, h, atol, rtol), self._density
        smoothing = smoothing._replace(log_atol=smoothing.log_atol - density.log_weight)
        logarithms = density.logarithms(self._queries(X), smoothing) + density.log_weight
        return logarithms if return_log else np.exp(logarithms)

    @keeping_denormals
    def two_point_correlation(self, X: Any, r: ArrayLike, dualtree: bool = False) -> Indices:
        """Count the pairs of a query and a row whose distance is at most each ``r``.

        Parameters
        ----------
        $X_dense_query
        r : float or array-like of shape (n_radii,)
            The radii, in any order.
        dualtree : bool
            Accepted for compatibility, and ignored.

        Returns
        -------
        ndarray of shape (n_radii,)
            The counts, in which weights play no part.

        Examples
        --------
        >>> from fastkd.neighbors import KDTree
        >>> KDTree([[0], [1], [5]]).two_point_correlation([[0], [4]], [1, 4])
        array([3, 5])
        """
        index, queries, radii = self._state.index, self._queries(X), _as_radii(r)
        if (rows := ImageTree.of(index)) is None:
            requests = (Request(COUNT, radius=radius) for radius in radii.tolist())
            counts = [search_whole(index, queries, each).counts.sum() for each in requests]
            return np.array(counts, np.intp)
        with queries:
            others = Tree(rows.images(queries.read()))
        radii, kernel = rows.kernel_radii(radii), index.metric.kernel
        pairs = count_pairs(others.core, rows.tree.core, radii, kernel, None, True, 1)
        return np.asarray(pairs, np.intp)

    @keeping_denormals
    def _nearest(self, X: Any, k: int, distances: bool) -> tuple[Floats, Indices]:
        request = Request(NEAREST, k=k, distances=bool(distances))
        answer = search_whole(self._state.index, self._queries(X), request)
        return answer.distances, answer.indices


@public("fastkd.neighbors")
class KDTree(BinaryTree):
    """An index with the interface of scikit-learn's ``KDTree``. `fastkd.KDTree` has SciPy's.

    It takes any metric, and searches by a tree or by a scan, whichever is faster on the data.

    Parameters
    ----------
    $tree_parameters

    Attributes
    ----------
    $tree_attributes

    Examples
    --------
    >>> from fastkd.neighbors import KDTree
    >>> KDTree([[0, 0], [3, 4]], metric="manhattan").query([[3, 3]])
    (array([[1.]]), array([[1]]))
    """


@public("fastkd.neighbors")
class BallTree(BinaryTree):
    """An index with the interface of scikit-learn's ``BallTree``. It works as `KDTree` does.

    Parameters
    ----------
    $tree_parameters

    Attributes
    ----------
    $tree_attributes

    Examples
    --------
    >>> import numpy as np
    >>> from fastkd.neighbors import BallTree
    >>> towns = BallTree(np.radians([[48.9, 2.4], [52.5, 13.4]]), metric="haversine")
    >>> round(6371 * towns.query(np.radians([[51.5, -0.1]]))[0].item())
    339
    """


def _as_radii(r: ArrayLike) -> Floats:
    radii = np.atleast_1d(as_points(r, "r")).astype(np.float64)
    if radii.ndim != 1 or np.isnan(radii).any():
        raise ValueError("r must be a number or a 1-dimensional array, without NaN")
    return radii
