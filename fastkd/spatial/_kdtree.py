"""SciPy's ``KDTree`` interface: its signatures, shapes and conventions."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastkd import _core
from fastkd._calls import keeping_denormals
from fastkd._docstrings import public
from fastkd._index.batches import search_in_chunks
from fastkd._index.engines.tree import Tree
from fastkd._index.kernels import Kernel
from fastkd._index.request import COUNT, LIST, NEAREST, Answer, Filter, Request
from fastkd._index.threads import poll, worker_count
from fastkd._input.arrays import Floats, Indices, Points, as_array, as_points, require_finite
from fastkd._input.columns import require_time_unit
from fastkd._input.table import Table
from fastkd.spatial import _arguments, _pairs, _periodic
from fastkd.spatial._pair_methods import PairMethods

# The shortcuts are for the default values themselves, which `is` tells from 1.0 or True at no cost.
_ZERO, _ONE, _TWO = 0, 1, 2


class Hits(NamedTuple):
    """Rows within a radius: those of query ``i`` are at ``indptr[i]:indptr[i + 1]``."""

    indptr: Indices
    indices: Indices
    distances: Floats


@public("fastkd")
class KDTree(PairMethods):
    """An index for exact nearest-neighbour and radius search, in place of SciPy's.

    Distances are computed in float64 and ties go to the lowest row number, so no setting, thread
    count or CPU changes an answer. The tree owns its points, and threads may share it.

    Parameters
    ----------
    data : array_like of shape (n, m)
        The points, which must be finite. Float32 data is stored as float32.
    leafsize : int, optional
        Accepted for compatibility, and ignored.
    compact_nodes, copy_data, balanced_tree : bool
        Likewise.
    boxsize : float or array_like of shape (m,), optional
        The period of each axis, or 0 for an open one. Points and queries are wrapped into the box.
        A search finds only the nearest image of a row, however large the radius.
    $workers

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
    ) -> None:
        plain = leafsize is None and boxsize is None and workers is _ONE
        if plain and (core := _core.quick_build(data, poll)):
            self._core = core
        else:
            self._build(data, leafsize, boxsize, worker_count(workers))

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
    ) -> tuple[Any, Any]:
        """Find the nearest rows to each point.

        Parameters
        ----------
        $x
        k : int or sequence of int, default=1
            The number of neighbours, or the ranks of those wanted, starting from 1.
        eps : float, default=0
            Above 0 the ranking is approximate: each distance is at most ``1 + eps`` times the
            true one of its rank.
        $power
        distance_upper_bound : float, optional
            Only rows strictly nearer than this are neighbours.
        $workers
        mask : array_like of bool, shape (n,), optional
            ``True`` hides a row.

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
        kernel = self._euclidean if p is _TWO else self._kernel(p)
        plain = (
            mask is None and workers is _ONE and (eps is _ZERO or (type(eps) is float and not eps))
        )
        if plain:
            found = _core.quick_query(self._core, x, k, kernel, distance_upper_bound, poll)
            if found is None:
                x = _as_floats(x)
                found = _core.quick_query(self._core, x, k, kernel, distance_upper_bound, poll)
            if found is not None:
                return found
        return self._nearest(x, k, eps, kernel, distance_upper_bound, workers, mask)

    @keeping_denormals
    def query_self(self, k: int, p: float = 2, workers: int | None = 1) -> tuple[Floats, Indices]:
        """Find each row's nearest other rows.

        A row is left out by its number, so its duplicates are its neighbours at distance 0.

        Parameters
        ----------
        k : int
            The number of neighbours.
        $power $workers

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
        request = Request(
            NEAREST,
            self._core.points(),
            int(count),
            filter=Filter(own_rows=np.arange(self.n)),
            kernel=self._kernel(p),
            workers=worker_count(workers),
        )
        answer = Tree.around(self._core).search(request)
        return answer.distances, answer.indices

    def query_within(
        self, x: ArrayLike, r: ArrayLike, p: float = 2, workers: int | None = 1
    ) -> Hits:
        """Find the rows within a radius of each point, as flat arrays.

        Parameters
        ----------
        $x $r_each $power $workers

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
        x = _as_floats(x)
        if workers is _ONE and (arrays := _core.quick_within(self._core, x, r, kernel, poll)):
            return Hits._make(arrays)
        answer, _ = self._within(LIST, x, r, kernel, workers, by_row=False)
        return Hits(answer.indptr, answer.indices, answer.distances)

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
        """List the rows within a radius of each point, in ascending order.

        ``query_within`` is faster, since it makes no Python object for each row.

        Parameters
        ----------
        $x $r_each $power $eps_ignored $workers
        return_sorted : bool, optional
            Accepted for compatibility. The lists are always sorted.
        return_length : bool, default=False
            Whether to give only the lengths of the lists.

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
        x = _as_floats(x)
        if workers is _ONE and (found := shortcut(self._core, x, r, kernel, poll)) is not None:
            return found
        answer, shape = self._within(COUNT if return_length else LIST, x, r, kernel, workers, True)
        flat = answer.counts if return_length else _pairs.row_lists(answer, self.n)
        return flat.reshape(shape)[()]

    @keeping_denormals
    def _nearest(
        self, x: Any, k: Any, eps: Any, kernel: Kernel, bound: Any, workers: Any, mask: Any
    ) -> tuple[Any, Any]:
        ranks = _arguments.as_ranks(k)
        table, queries, shape = self._queries(x)
        # Every rank beyond the last row is missing alike.
        depth = int(ranks) if ranks.ndim == 0 else min(int(ranks.max()), self.n + 1)
        request = Request(
            NEAREST,
            queries,
            depth,
            _arguments.inclusive_radius(bound),
            Filter(None if mask is None else _arguments.as_mask(mask, self.n)),
            kernel,
            _arguments.as_eps(eps),
            workers=worker_count(workers),
        )
        columns = np.minimum(ranks, depth) - 1 if ranks.ndim else None
        indices, distances, *_ = self._search(table, request, columns)
        if ranks.ndim or depth > 1:
            shape += (indices.shape[1],)
        if not shape:
            return distances.item(), indices[0, 0]
        return distances.reshape(shape), indices.reshape(shape)

    @keeping_denormals
    def _within(
        self, goal: int, x: Any, r: Any, kernel: Kernel, workers: Any, by_row: bool
    ) -> tuple[Answer, tuple[int, ...]]:
        table, queries, shape = self._queries(x)
        request = Request(
            goal,
            queries,
            radius=_arguments.radius_of_each(r, shape),
            kernel=kernel,
            by_row=by_row,
            distances=not by_row,
            workers=worker_count(workers),
        )
        return self._search(table, request), shape

    def _queries(self, x: Any) -> tuple[Table, Points, tuple[int, ...]]:
        """``x`` as a table, as a matrix of points in the box, and its shape but the last axis."""
        table = Table(x, "x").require_dense()
        if self._time_unit:
            require_time_unit(table, self._time_unit)
        with table:
            points: Any = table.read()
        if (points.shape[-1] if points.ndim else 1) != (m := self.m):
            raise ValueError(
                f"x must consist of vectors of length {m} but has shape {points.shape}"
            )
        queries = points.reshape(-1, m)
        if (period := self._euclidean.period) is not None:
            queries = _periodic.wrap(queries, period)
        return table, queries, points.shape[:-1]

    def _search(self, table: Table, request: Request, columns: Indices | None = None) -> Answer:
        """The tree's answer, or only those ``columns`` of it."""
        tree = Tree.around(self._core)
        try:
            return tree.search(request) if columns is None else _columns_of(tree, request, columns)
        except _core.NotFiniteError:
            with table:
                require_finite(request.queries, "x")
            raise


def _as_floats(x: Any) -> Any:
    """Lists and arrays of plain numbers in the form that the shortcuts take; all else as it is."""
    array = as_array(x, "x") if type(x) is list or type(x) is tuple else x
    return (
        as_points(array, "x") if type(array) is np.ndarray and array.dtype.kind in "biuf" else array
    )


def _columns_of(tree: Tree, request: Request, columns: Indices) -> Answer:
    """Some ranks of a k-nearest answer, without ever holding all the others."""
    shape = (len(request.queries), len(columns))
    kept = Answer(np.empty(shape, np.intp), np.empty(shape))

    def keep(rows: slice, answer: Answer) -> None:
        kept.indices[rows] = answer.indices.take(columns, axis=1)
        kept.distances[rows] = answer.distances.take(columns, axis=1)

    if len(request.queries):
        search_in_chunks(tree, Table(request.queries), request, keep, extra_bytes=48 * request.k)
    return kept
