"""SciPy's ``KDTree`` interface: its signatures, shapes and conventions, over ``Tree``."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastkd import _core, pickling
from fastkd._index.engines.engine import (
    EUCLIDEAN,
    NO_EXCLUSION,
    Exclusion,
    Hits,
    Kernel,
    minkowski,
    require_row_limit,
)
from fastkd._index.engines.tree import Tree
from fastkd._index.threads import poll, worker_count
from fastkd._input.arrays import Floats, Indices, Points, as_matrix, as_points
from fastkd.spatial import _arguments as arguments
from fastkd.spatial import _pairs as pairs
from fastkd.spatial import _periodic as periodic


class KDTree:
    """An index for exact nearest-neighbour and radius search, in place of SciPy's.

    Distances are computed in float64 and ties go to the lowest row number, so no setting, thread
    count or CPU changes an answer. The tree owns its points, and threads may share it.

    Parameters
    ----------
    data : array_like of shape (n, m)
        The points, which must be finite. Float32 data is stored as float32.
    leafsize, compact_nodes, copy_data, balanced_tree
        Accepted for compatibility, and ignored.
    boxsize : float or array_like of shape (m,), optional
        The period of each axis, or 0 for an open one. Points and queries are wrapped into the box.
    workers : int, default 1
        Threads for the build; -1 uses every CPU. The methods that take ``workers`` count alike.

    Attributes
    ----------
    leafsize : int
        The hint as given, or 10.
    boxsize : ndarray of shape (m,) or None

    Examples
    --------
    >>> from fastkd import KDTree
    >>> tree = KDTree([[0, 0], [3, 4], [6, 8]])
    >>> tree.query([0, 0], k=2)
    (array([0., 5.]), array([0, 1]))
    >>> tree.query_ball_point([6, 8], r=5)
    [1, 2]
    """

    leafsize = 10  # SciPy's default
    boxsize: Floats | None = None
    _euclidean = EUCLIDEAN  # with the box's period, if any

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
        plain = leafsize is None and boxsize is None and workers == 1
        if plain and (core := _core.quick_build(data, poll)):
            self._core = core
        else:
            self._build(data, leafsize, boxsize, worker_count(workers))

    def _build(self, data: Any, leafsize: int | None, boxsize: Any, workers: int) -> None:
        leafsize = KDTree.leafsize if leafsize is None else int(leafsize)
        if leafsize < 1:
            raise ValueError(f"leafsize must be at least 1, got {leafsize}")
        if shape := getattr(data, "shape", None):
            require_row_limit(shape[0])  # before the conversion, which may copy
        points = as_matrix(data, "data")
        sizes = None if boxsize is None else periodic.as_boxsize(boxsize, points.shape[1])
        period = periodic.period_of(sizes)
        tree = Tree(points if period is None else periodic.wrap(points, period), workers)
        self._core, self._euclidean = tree._core, EUCLIDEAN._replace(period=period)
        self.leafsize, self.boxsize = leafsize, sizes

    @property
    def _tree(self) -> Tree:
        return Tree.around(self._core)

    @property
    def n(self) -> int:
        """The number of points."""
        return self._core.shape[0]

    @property
    def m(self) -> int:
        """The number of axes."""
        return self._core.shape[1]

    def __getstate__(self) -> dict[str, Any]:
        fields = {"data": self._core.points(), "leafsize": self.leafsize, "boxsize": self.boxsize}
        return pickling.stamp(fields)

    def __setstate__(self, state: object) -> None:
        fields = pickling.unstamp(state, "data", "leafsize", "boxsize")
        self._build(fields["data"], fields["leafsize"], fields["boxsize"], workers=1)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n} points on {self.m} axes>"

    @cached_property
    def data(self) -> Points:
        """The points in their original order: a read-only copy, made on first use."""
        points = self._core.points().view()
        points.flags.writeable = False
        return points

    @property
    def mins(self) -> Floats:
        """The smallest coordinate on each axis."""
        return self._bounds[0].copy()

    @property
    def maxes(self) -> Floats:
        """The largest coordinate on each axis."""
        return self._bounds[1].copy()

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats]:
        points = self._core.points() if self.n else np.zeros((1, self.m))
        return points.min(axis=0).astype(np.float64), points.max(axis=0).astype(np.float64)

    def query(
        self,
        x: ArrayLike,
        k: Any = 1,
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
        x : array_like of shape (..., m)
        k : int or sequence of int, default 1
            The number of neighbours, or the ranks of those wanted, starting from 1.
        eps : float, default 0
            Above 0 the search is approximate: each distance is at most ``1 + eps`` times the
            true one of its rank.
        p : float, default 2
            The Minkowski norm, from 1 to infinity.
        distance_upper_bound : float, optional
            Only rows strictly nearer than this are neighbours.
        workers : int, default 1
        mask : array_like of bool, shape (n,), optional
            ``True`` hides a row.

        Returns
        -------
        distances, indices : ndarray of shape (..., k)
            Nearest first, without the last axis if ``k`` is 1. A missing neighbour is ``(inf, n)``.
        """
        kernel = self._euclidean if p == 2 else self._kernel(p)
        if mask is None and eps == 0 and workers == 1:
            if answer := _core.quick_query(self._core, x, k, kernel, distance_upper_bound, poll):
                return answer
            x = as_points(x, "x")
            if answer := _core.quick_query(self._core, x, k, kernel, distance_upper_bound, poll):
                return answer
        ranks = arguments.as_ranks(k)
        queries, shape = self._queries(x)
        arguments.require_eps(eps)
        radius = arguments.inclusive_radius(distance_upper_bound)
        exclusion = NO_EXCLUSION if mask is None else Exclusion(arguments.as_mask(mask, self.n))
        # Every rank beyond the last row is missing alike.
        depth = int(ranks) if ranks.ndim == 0 else min(int(ranks.max()), self.n + 1)
        distances, indices = self._tree.nearest(
            queries, depth, kernel, worker_count(workers), exclusion, radius=radius, eps=eps
        )
        if ranks.ndim:
            columns = np.minimum(ranks, depth) - 1
            distances, indices = distances.take(columns, axis=1), indices.take(columns, axis=1)
        if ranks.ndim or depth > 1:
            shape += (indices.shape[1],)
        if not shape:
            return distances.item(), indices[0, 0]
        return distances.reshape(shape), indices.reshape(shape)

    def query_self(self, k: int, p: float = 2, workers: int | None = 1) -> tuple[Floats, Indices]:
        """Find each row's ``k`` nearest other rows, as ``(distances, indices)`` of shape (n, k).

        A row is left out by its number, so its duplicates are its neighbours at distance 0.

        Examples
        --------
        >>> from fastkd import KDTree
        >>> KDTree([[0], [0], [5]]).query_self(1)[1].tolist()
        [[1], [0], [0]]
        """
        count = arguments.as_ranks(k)
        if count.ndim:
            raise ValueError(f"k must be one integer, got {k!r}")
        itself = Exclusion(own_rows=np.arange(self.n))
        return self._tree.nearest(
            self._core.points(), int(count), self._kernel(p), worker_count(workers), itself
        )

    def query_within(
        self, x: ArrayLike, r: ArrayLike, p: float = 2, workers: int | None = 1
    ) -> Hits:
        """Find the rows within ``r`` (one radius, or one for each point), as flat arrays.

        Returns
        -------
        indptr, indices, distances : ndarray
            A named tuple. The rows near point ``i`` are ``indices[indptr[i]:indptr[i + 1]]``,
            nearest first.

        Examples
        --------
        >>> from fastkd import KDTree
        >>> KDTree([[0], [1], [5]]).query_within([[1], [9]], r=1)
        Hits(indptr=array([0, 2, 2]), indices=array([1, 0]), distances=array([0., 1.]))
        """
        x, kernel = as_points(x, "x"), self._kernel(p)
        if workers == 1 and (arrays := _core.quick_within(self._core, x, r, kernel, poll)):
            return Hits._make(arrays)
        queries, shape = self._queries(x)
        radii = arguments.radius_of_each(r, shape)
        return self._tree.within(queries, radii, kernel, worker_count(workers))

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
        """List the rows within ``r`` (one radius, or one for each point), in ascending order.

        The answer is exact and sorted whatever ``eps`` and ``return_sorted`` say.
        ``query_within`` is faster, since it makes no Python object for each row.

        Returns
        -------
        list, or object array of lists
            A list for one point. With ``return_length``, the lists' lengths instead.
        """
        x, kernel = as_points(x, "x"), self._kernel(p)
        shortcut = _core.quick_lengths if return_length else _core.quick_ball
        if workers == 1 and (answer := shortcut(self._core, x, r, kernel, poll)) is not None:
            return answer
        queries, shape = self._queries(x)
        radii, workers = arguments.radius_of_each(r, shape), worker_count(workers)
        if return_length:
            return self._tree.count(queries, radii, kernel, workers).reshape(shape)[()]
        return pairs.row_lists(self._tree, queries, radii, kernel, workers).reshape(shape)[()]

    def query_ball_tree(
        self, other: "KDTree", r: float, p: float = 2, eps: float = 0
    ) -> list[list[int]]:
        """For each row, list the rows of ``other`` within ``r``, exactly and in ascending order."""
        radius, kernel = arguments.as_radius(r, "r"), self._kernel(p)
        return pairs.partner_lists(self._core, self._partner(other), radius, kernel)

    def query_pairs(self, r: float, p: float = 2, eps: float = 0, output_type: str = "set") -> Any:
        """Find the pairs of rows ``i < j`` within ``r`` of each other, exactly.

        Returns
        -------
        set of tuples, or ndarray of shape (pairs, 2)
            The array, for ``output_type="ndarray"``, is sorted.
        """
        arguments.require_choice(output_type, "output_type", ("set", "ndarray"))
        radius = arguments.as_radius(r, "r")
        return pairs.close_pairs(self._core, radius, self._kernel(p), output_type)

    def count_neighbors(
        self,
        other: "KDTree",
        r: ArrayLike,
        p: float = 2,
        weights: Any = None,
        cumulative: bool = True,
    ) -> Any:
        """Count the pairs of a row here and a row of ``other`` within ``r``, without listing them.

        Parameters
        ----------
        other : KDTree
        r : float or array_like of shape (radii,)
        p : float, default 2
        weights : tuple or array_like, optional
            The weights of the rows here and of those of ``other``, either of which may be None.
            A pair counts as the product of its weights. One array serves if ``other`` is this tree.
        cumulative : bool, default True
            If false, count in the shells ``r[i - 1] < distance <= r[i]``; ``r`` must be sorted.

        Returns
        -------
        scalar, or ndarray of shape (radii,)
            Integers, unless there are weights.
        """
        partner, radii = self._partner(other), arguments.as_radii(r, "r")
        if radii.ndim > 1:
            raise ValueError(f"r must be one number or a sequence, got shape {radii.shape}")
        both = arguments.as_weight_pair(weights, self.n, other.n, other is self)
        counts = pairs.count_pairs(
            self._core, partner, radii.ravel(), self._kernel(p), both, cumulative
        )
        return counts if radii.ndim else counts[0] if both else counts.item()

    def sparse_distance_matrix(
        self, other: "KDTree", max_distance: float, p: float = 2, output_type: str = "dok_matrix"
    ) -> Any:
        """The distances up to ``max_distance`` from each row to the rows of ``other``.

        ``output_type`` is ``"dok_matrix"``, ``"coo_matrix"``, ``"dok_array"`` or ``"coo_array"``,
        which need SciPy; ``"dict"``; or ``"ndarray"``, for records with the fields i, j and v.
        """
        arguments.require_choice(output_type, "output_type", pairs.MATRIX_TYPES)
        radius = arguments.as_radius(max_distance, "max_distance")
        return pairs.distance_matrix(
            self._core, self._partner(other), radius, self._kernel(p), output_type
        )

    def _kernel(self, p: float) -> Kernel:
        if p == 2:
            return self._euclidean
        kernel, period = minkowski(p), self._euclidean.period
        return kernel if period is None else kernel._replace(period=period)

    def _queries(self, x: ArrayLike) -> tuple[Points, tuple[int, ...]]:
        """``x`` as a matrix of points inside the box, and its shape without the last axis."""
        points = as_points(x, "x")
        if (points.shape[-1] if points.ndim else 1) != self.m:
            raise ValueError(
                f"x must consist of vectors of length {self.m} but has shape {points.shape}"
            )
        queries = points.reshape(-1, self.m)
        if (period := self._euclidean.period) is not None:
            queries = periodic.wrap(queries, period)
        return queries, points.shape[:-1]

    def _partner(self, other: "KDTree") -> _core.TreeCore:
        """The points of ``other`` in this tree's box, which is the one that measures a pair."""
        if not isinstance(other, KDTree):
            kind = f"{type(other).__module__}.{type(other).__name__}"
            raise TypeError(f"other must be a fastkd.KDTree, got {kind}")
        if other.m != self.m:
            raise ValueError(f"The trees have different dimensionality: {self.m} and {other.m}")
        period = self._euclidean.period
        if period is None or np.array_equal(self.boxsize, other.boxsize):  # type: ignore[arg-type]
            return other._core
        return Tree(periodic.wrap(other._core.points(), period))._core


cKDTree = KDTree
