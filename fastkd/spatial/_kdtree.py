"""SciPy's ``KDTree`` interface: its signatures, shapes and conventions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastkd import _core
from fastkd._calls import keeping_denormals
from fastkd._docstrings import public
from fastkd._index.filters import filters_of
from fastkd._index.request import NEAREST, Request
from fastkd._index.threads import poll, worker_count
from fastkd._input.arrays import Floats, Indices
from fastkd.spatial import _arguments
from fastkd.spatial._pair_methods import PairMethods
from fastkd.spatial._point_queries import ONE, TWO, ZERO, BoxHits, Hits, as_floats


@public("fastkd")
class KDTree(PairMethods):
    """An index for exact nearest-neighbour and radius search, in place of SciPy's.

    Distances are computed in float64 and ties go to the lowest row number, so no setting, thread
    count or CPU changes an answer. The tree owns its points, and threads may share it.

    Parameters
    ----------
    data : array_like of shape (n, m)
        The points, which must be finite unless ``nan_policy`` says otherwise. Float32 data is
        stored as float32.
    leafsize : int, optional
        Accepted for compatibility, and ignored.
    compact_nodes, copy_data, balanced_tree : bool
        Likewise.
    boxsize : float or array_like of shape (m,), optional
        The period of each axis, or 0 for an open one. Points and queries are wrapped into the box.
        A search finds only the nearest image of a row, however large the radius.
    $workers $groups
    nan_policy : {"raise", "omit"}, default="raise"
        Under ``"omit"``, a row with a NaN keeps its number and is nobody's neighbour, and a query
        with one has no neighbours. Infinity is refused either way.

    Attributes
    ----------
    leafsize : int
        The hint as given, or 10.
    boxsize : ndarray of shape (m,) or None
        The period of each axis.

    Examples
    --------
    >>> from fastkd import KDTree
    >>> tree = KDTree([[0, 0], [3, 4], [6, 8]])
    >>> tree.query([0, 0], k=2)
    (array([0., 5.]), array([0, 1]))
    >>> tree.query_ball_point([6, 8], r=5)
    [1, 2]
    """

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int | None = None,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
        *,
        workers: int | None = 1,
        groups: ArrayLike | None = None,
        nan_policy: str = "raise",
    ) -> None:
        plain = leafsize is None and boxsize is None and workers is ONE and groups is None
        is_new = not hasattr(self, "_core")  # and so has the defaults in its other attributes
        if plain and is_new and nan_policy == "raise" and (core := _core.quick_build(data, poll)):
            self._core = core
        else:
            self._build(data, leafsize, boxsize, worker_count(workers), nan_policy, groups)

    def query(
        self,
        x: ArrayLike,
        k: int | ArrayLike = 1,
        eps: float = 0,
        p: float = 2,
        distance_upper_bound: float = math.inf,
        workers: int | None = 1,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> tuple[Any, Any]:
        """Find the nearest rows to each point.

        Parameters
        ----------
        $x $k_ranks $eps $power $distance_upper_bound $workers $filters

        Returns
        -------
        distances : ndarray of shape (..., k)
            Nearest first, without the last axis if ``k`` is 1. A missing neighbour's is infinite.
        indices : ndarray of shape (..., k)
            The numbers of the rows. A missing neighbour's is ``n``.

        Examples
        --------
        >>> from fastkd import KDTree
        >>> tree = KDTree([[0], [1], [5]])
        >>> tree.query([[4]], k=2, distance_upper_bound=2)
        (array([[ 1., inf]]), array([[2, 3]]))
        """
        kernel = self._euclidean if p is TWO else self._kernel(p)
        if (
            in_group is None
            and not_in_group is None
            and self._omitted is None
            and workers is ONE
            and (eps is ZERO or (type(eps) is float and not eps))
        ):
            found = _core.quick_query(self._core, x, k, kernel, distance_upper_bound, poll, mask)
            if found is None:
                x = as_floats(x)
                found = _core.quick_query(
                    self._core, x, k, kernel, distance_upper_bound, poll, mask
                )
            if found is not None:
                return found
        filters = filters_of(mask, in_group, not_in_group)
        return self._nearest(
            self._searcher, x, k, eps, kernel, distance_upper_bound, workers, filters
        )

    @keeping_denormals
    def query_self(
        self,
        k: int,
        p: float = 2,
        workers: int | None = 1,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> tuple[Floats, Indices]:
        """Find each row's nearest other rows.

        A row is left out by its number, so its duplicates are its neighbours at distance 0.

        Parameters
        ----------
        k : int
            The number of neighbours.
        $power $workers $filters

        Returns
        -------
        distances : ndarray of shape (n, k)
            Nearest first. A missing neighbour's is infinite.
        indices : ndarray of shape (n, k)
            The numbers of the rows. A missing neighbour's is ``n``.

        Examples
        --------
        >>> from fastkd import KDTree
        >>> KDTree([[0], [0], [5]]).query_self(1)[1].tolist()
        [[1], [0], [0]]
        """
        count = _arguments.as_ranks(k)
        if count.ndim:
            raise ValueError(f"k must be one integer, got {k!r}")
        rule = self._filter(self._searcher, filters_of(mask, in_group, not_in_group), (self.n,))
        request = Request(
            NEAREST,
            self._points(),
            int(count),
            filter=rule._replace(own_rows=np.arange(self.n)),
            kernel=self._kernel(p),
            workers=worker_count(workers),
        )
        answer = self._searcher.search(request)
        return answer.distances, answer.indices

    def query_within(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2,
        workers: int | None = 1,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> Hits:
        """Find the rows within a radius of each point, as flat arrays.

        Parameters
        ----------
        $x $r_each $power $workers $filters

        Returns
        -------
        indptr : ndarray of shape (n_queries + 1,)
            The rows near point ``i`` are at ``indptr[i]:indptr[i + 1]``. The three arrays are the
            fields of a named tuple.
        indices : ndarray
            The numbers of the rows, nearest first.
        distances : ndarray
            Their distances.

        Examples
        --------
        >>> from fastkd import KDTree
        >>> tree = KDTree([[0], [1], [5]])
        >>> tree.query_within([[1], [9]], r=1)
        Hits(indptr=array([0, 2, 2]), indices=array([1, 0]), distances=array([0., 1.]))
        """
        kernel = self._kernel(p)
        x = as_floats(x)
        plain = mask is None and in_group is None and not_in_group is None and workers is ONE
        if (
            plain
            and self._omitted is None
            and (arrays := _core.quick_within(self._core, x, r, kernel, poll))
        ):
            return Hits._make(arrays)
        filters = filters_of(mask, in_group, not_in_group)
        return self._hits(self._searcher, x, r, kernel, workers, filters)

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2,
        eps: float = 0,
        workers: int | None = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> Any:
        """List the rows within a radius of each point, in ascending order.

        ``query_within`` is faster, since it makes no Python object for each row.

        Parameters
        ----------
        $x $r_each $power $eps_ignored $workers $return_sorted $return_length $filters

        Returns
        -------
        list, or object array of lists
            A list for one point. With ``return_length``, the lists' lengths instead.

        Examples
        --------
        >>> from fastkd import KDTree
        >>> tree = KDTree([[0], [1], [5]])
        >>> tree.query_ball_point([[0], [4]], r=1).tolist()
        [[0, 1], [2]]
        """
        kernel = self._kernel(p)
        shortcut = _core.quick_lengths if return_length else _core.quick_ball
        x = as_floats(x)
        plain = mask is None and in_group is None and not_in_group is None and workers is ONE
        if (
            plain
            and self._omitted is None
            and (found := shortcut(self._core, x, r, kernel, poll)) is not None
        ):
            return found
        filters = filters_of(mask, in_group, not_in_group)
        return self._ball(self._searcher, x, r, kernel, workers, return_length, filters)

    def query_box(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        workers: int | None = 1,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> BoxHits:
        """Find the rows inside each of some boxes, edges included.

        Parameters
        ----------
        $corners $workers $filters

        Returns
        -------
        $box_hits

        Examples
        --------
        >>> from math import inf
        >>> from fastkd import KDTree
        >>> tree = KDTree([[0, 0], [1, 5], [2, 1]])
        >>> tree.query_box([[0, 0], [1, -inf]], [[2, 1], [inf, inf]])
        BoxHits(indptr=array([0, 2, 4]), indices=array([0, 2, 1, 2]))
        """
        filters = filters_of(mask, in_group, not_in_group)
        return self._in_boxes(self._searcher, lower, upper, workers, filters)
