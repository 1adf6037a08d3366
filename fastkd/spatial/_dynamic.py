"""A kd-tree that takes new points and forgets old ones."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastkd import _core
from fastkd._calls import keeping_denormals
from fastkd._docstrings import public
from fastkd._index.forest import TreeForest, as_ids, distinct_ids
from fastkd._index.threads import poll
from fastkd._input.arrays import Floats, require_finite
from fastkd._input.table import Table
from fastkd.spatial._dynamic_base import DynamicBase, reporting_unknown
from fastkd.spatial._kdtree import KDTree
from fastkd.spatial._point_queries import ONE, TWO, ZERO, BoxHits, Hits, as_floats


@public("fastkd")
class DynamicKDTree(DynamicBase):
    """An index for exact search among points that come and go.

    Each point has an id. Ids count up from 0 and are never reused, and every answer is that of a
    new ``KDTree`` on the live points, with ids for row numbers. ``len(tree)`` counts those points.

    Any threads may query and update one tree. A query sees it before an update or after it, and an
    update that fails changes nothing.

    Parameters
    ----------
    data : array_like of shape (n, m)
        The first points, of which there may be none. Float32 points are stored as float32.
    boxsize : float or array_like of shape (m,), optional
        The period of each axis, or 0 for an open one. Points and queries are wrapped into the box.

    Attributes
    ----------
    boxsize : ndarray of shape (m,) or None
        The period of each axis.

    Examples
    --------
    >>> from fastkd import DynamicKDTree
    >>> tree = DynamicKDTree([[0, 0], [3, 4]])
    >>> tree.add([[6, 8], [0, 1]])
    array([2, 3])
    >>> tree.remove(0)
    >>> tree.query([0, 0], k=2)
    (array([1., 5.]), array([3, 1]))
    """

    def __init__(self, data: ArrayLike, boxsize: ArrayLike | None = None) -> None:
        self._start_from(KDTree(data, boxsize=boxsize))

    def add(self, x: ArrayLike) -> Any:
        """Add a copy of some points.

        Parameters
        ----------
        x : array_like of shape (..., m)
            The points, which must be finite.

        Returns
        -------
        int, or ndarray of shape (...)
            The id of each.

        Examples
        --------
        >>> import numpy as np
        >>> from fastkd import DynamicKDTree
        >>> tree = DynamicKDTree(np.empty((0, 2)))
        >>> int(tree.add([1, 2])), tree.add([[3, 4], [5, 6]])
        (0, array([1, 2]))
        """
        with self._writers:
            if grown := _core.quick_add(self._forest, x, self._euclidean.period, poll):
                self._forest = grown[0]
                return grown[1]
        return self._add(x)

    def remove(self, ids: ArrayLike) -> None:
        """Remove some points. If one of the ids is unknown, raise ``ValueError`` and remove none.

        Parameters
        ----------
        ids : int or array_like of int
            The ids of live points, in any order. One may be given twice.

        Examples
        --------
        >>> from fastkd import DynamicKDTree
        >>> tree = DynamicKDTree([[0], [1], [5]])
        >>> tree.remove([2, 0])
        >>> tree.ids
        array([1])
        """
        wanted = distinct_ids(as_ids(ids, "ids"))
        with self._writers, reporting_unknown(forest := TreeForest(self._forest)):
            self._forest = forest.removed(wanted)

    def points(self, ids: ArrayLike) -> Floats:
        """Look up some live points.

        Parameters
        ----------
        ids : int or array_like of int
            Their ids. An unknown one raises ``ValueError``.

        Returns
        -------
        ndarray of shape (..., m)
            The points as float64, wrapped into the box if there is one.

        Examples
        --------
        >>> from fastkd import DynamicKDTree
        >>> DynamicKDTree([[0, 0], [3, 4]]).points([1, 0])
        array([[3., 4.],
               [0., 0.]])
        """
        wanted, forest = as_ids(ids, "ids"), TreeForest(self._forest)
        order = wanted.argsort(axis=None)
        points = np.empty((wanted.size, self.m))
        with reporting_unknown(forest):
            points[order] = forest.points(wanted.take(order))
        return points.reshape(*wanted.shape, self.m)

    def query(
        self,
        x: ArrayLike,
        k: int | ArrayLike = 1,
        eps: float = 0,
        p: float = 2,
        distance_upper_bound: float = math.inf,
        workers: int | None = 1,
    ) -> tuple[Any, Any]:
        """Find the nearest live points to each query.

        Parameters
        ----------
        $x $k_ranks $eps $power $distance_upper_bound $workers

        Returns
        -------
        distances : ndarray of shape (..., k)
            Nearest first, without the last axis if ``k`` is 1. A missing neighbour's is infinite.
        ids : ndarray of shape (..., k)
            A missing neighbour's is ``n``.

        Examples
        --------
        >>> from fastkd import DynamicKDTree
        >>> DynamicKDTree([[0], [1], [5]]).query([[4]], k=2, distance_upper_bound=2)
        (array([[ 1., inf]]), array([[2, 3]]))
        """
        forest, kernel = self._forest, self._euclidean if p is TWO else self._kernel(p)
        if workers is ONE and (eps is ZERO or (type(eps) is float and not eps)):
            found = _core.quick_query(forest, x, k, kernel, distance_upper_bound, poll)
            if found is None:
                x = as_floats(x)
                found = _core.quick_query(forest, x, k, kernel, distance_upper_bound, poll)
            if found is not None:
                return found
        return self._nearest(TreeForest(forest), x, k, eps, kernel, distance_upper_bound, workers)

    def query_within(
        self, x: ArrayLike, r: ArrayLike, p: float = 2, workers: int | None = 1
    ) -> Hits:
        """Find the live points within a radius of each query, as flat arrays.

        Parameters
        ----------
        $x $r_each $power $workers

        Returns
        -------
        indptr : ndarray of shape (n_queries + 1,)
            The points near query ``i`` are at ``indptr[i]:indptr[i + 1]``. The three arrays are the
            fields of a named tuple.
        indices : ndarray
            Their ids, nearest first.
        distances : ndarray
            Their distances.

        Examples
        --------
        >>> from fastkd import DynamicKDTree
        >>> DynamicKDTree([[0], [1], [5]]).query_within([[1], [9]], r=1)
        Hits(indptr=array([0, 2, 2]), indices=array([1, 0]), distances=array([0., 1.]))
        """
        forest, kernel, x = self._forest, self._kernel(p), as_floats(x)
        if workers is ONE and (arrays := _core.quick_within(forest, x, r, kernel, poll)):
            return Hits._make(arrays)
        return self._hits(TreeForest(forest), x, r, kernel, workers)

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2,
        eps: float = 0,
        workers: int | None = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """List the ids of the live points within a radius of each query, in ascending order.

        Parameters
        ----------
        $x $r_each $power $eps_ignored $workers $return_sorted $return_length

        Returns
        -------
        list, or object array of lists
            A list for one query. With ``return_length``, the lists' lengths instead.

        Examples
        --------
        >>> from fastkd import DynamicKDTree
        >>> DynamicKDTree([[0], [1], [5]]).query_ball_point([[0], [4]], r=1).tolist()
        [[0, 1], [2]]
        """
        forest, kernel, x = self._forest, self._kernel(p), as_floats(x)
        shortcut = _core.quick_lengths if return_length else _core.quick_ball
        if workers is ONE and (found := shortcut(forest, x, r, kernel, poll)) is not None:
            return found
        return self._ball(TreeForest(forest), x, r, kernel, workers, return_length)

    def query_box(self, lower: ArrayLike, upper: ArrayLike, workers: int | None = 1) -> BoxHits:
        """List the ids of the live points inside each closed box, in ascending order.

        Parameters
        ----------
        $corners $workers

        Returns
        -------
        $box_hits

        Examples
        --------
        >>> from fastkd import DynamicKDTree
        >>> DynamicKDTree([[0, 0], [1, 3], [5, 1]]).query_box([0, 1], [9, 3]).indices
        array([1, 2])
        """
        return self._in_boxes(TreeForest(self._forest), lower, upper, workers)

    @keeping_denormals
    def _add(self, x: Any) -> Any:
        table, points, shape = self._queries(x)
        if len(points) > 1:
            matrix = table if len(shape) == 1 else Table(np.reshape(x, (-1, self.m)), "x")
            matrix.read_to_index()  # which refuses values that float64 cannot tell apart
        with table:
            require_finite(points, "x")
        with self._writers:
            first = self._forest.n_rows
            ids = np.arange(first, first + len(points)).reshape(shape)[()]
            # A tree that began empty takes its unit of time from its first points.
            unit = self._time_unit or (None if first else table.time_unit())
            self._forest, self._time_unit = TreeForest(self._forest).added(points), unit
            return ids
