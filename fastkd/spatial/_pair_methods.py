"""The methods of ``KDTree`` that find the pairs of rows within a radius."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._core import TreeCore
from fastkd._docstrings import documented
from fastkd._index.engines.tree import Tree
from fastkd._index.threads import worker_count
from fastkd._input.parameters import require_choice
from fastkd.spatial import _arguments, _pairs, _periodic
from fastkd.spatial._base import TreeBase
from fastkd.spatial._omitting import renumber_lists

if TYPE_CHECKING:
    from fastkd.spatial._kdtree import KDTree


@documented
class PairMethods(TreeBase):
    """Questions about two trees, which compare box with box."""

    @keeping_denormals
    def query_ball_tree(
        self, other: KDTree, r: float, p: float = 2, eps: float = 0, *, workers: int | None = 1
    ) -> list[list[int]]:
        """For each row, list the rows of another tree within a radius.

        Parameters
        ----------
        $other $r_one $power $eps_ignored $workers

        Returns
        -------
        list of lists
            For each row of this tree, the ascending rows of ``other``.

        Examples
        --------
        >>> from fastkd import KDTree
        >>> KDTree([[0], [5]]).query_ball_tree(KDTree([[4], [6]]), r=1)
        [[], [0, 1]]
        """
        radius, kernel = _arguments.as_radius(r, "r"), self._kernel(p)
        lists = _pairs.partner_lists(
            self._core, self._in_this_box(other), radius, kernel, worker_count(workers)
        )
        if self._omitted or other._omitted:
            return renumber_lists(lists, self._core_rows(), other._core_rows(), self.n)
        return lists

    @keeping_denormals
    def query_pairs(
        self,
        r: float,
        p: float = 2,
        eps: float = 0,
        output_type: str = "set",
        *,
        workers: int | None = 1,
    ) -> Any:
        """Find the pairs of rows ``i < j`` within a radius of each other.

        Parameters
        ----------
        $r_one $power $eps_ignored
        output_type : {"set", "ndarray"}, default="set"
            The array is much faster to make.
        $workers

        Returns
        -------
        set of tuples, or ndarray of shape (n_pairs, 2)
            The pairs. The array is sorted.

        Examples
        --------
        >>> from fastkd import KDTree
        >>> tree = KDTree([[0], [1], [5]])
        >>> tree.query_pairs(r=1)
        {(0, 1)}
        """
        require_choice(output_type, "output_type", ("set", "ndarray"))
        radius, kernel, threads = (
            _arguments.as_radius(r, "r"),
            self._kernel(p),
            worker_count(workers),
        )
        if not self._omitted:
            return _pairs.close_pairs(self._core, radius, kernel, output_type, threads)
        pairs = self._core_rows()[
            _pairs.close_pairs(self._core, radius, kernel, "ndarray", threads)
        ]
        return pairs if output_type == "ndarray" else set(zip(*pairs.T.tolist()))

    @keeping_denormals
    def count_neighbors(
        self,
        other: KDTree,
        r: ArrayLike,
        p: float = 2,
        weights: Any = None,
        cumulative: bool = True,
        *,
        workers: int | None = 1,
    ) -> Any:
        """Count the pairs of a row here and a row of another tree, without listing them.

        Parameters
        ----------
        $other
        r : float or array_like of shape (n_radii,)
            The inclusive radius, or several.
        $power
        weights : tuple or array_like, optional
            The weights of the rows here and of those of ``other``, either of which may be None.
            A pair counts as the product of its weights. One array serves if ``other`` is this tree.
        cumulative : bool, default=True
            If false, count in the shells ``r[i - 1] < distance <= r[i]``; ``r`` must be sorted.
        $workers

        Returns
        -------
        scalar, or ndarray of shape (n_radii,)
            Integers, unless there are weights.

        Examples
        --------
        >>> from fastkd import KDTree
        >>> tree = KDTree([[0], [1], [5]])
        >>> tree.count_neighbors(tree, [0, 1, 5])
        array([3, 5, 9])
        """
        right, radii = self._in_this_box(other), _arguments.as_radii(r, "r")
        if radii.ndim > 1:
            raise ValueError(f"r must be one number or a sequence, got shape {radii.shape}")
        both = _arguments.as_weight_pair(weights, self.n, other.n, other is self)
        if both and (self._omitted or other._omitted):
            both = both[0][self._core_rows()], both[1][other._core_rows()]
        counts = _pairs.count_pairs(
            self._core,
            right,
            radii.ravel(),
            self._kernel(p),
            both,
            cumulative,
            worker_count(workers),
        )
        return counts if radii.ndim else counts[0] if both else counts.item()

    @keeping_denormals
    def sparse_distance_matrix(
        self,
        other: KDTree,
        max_distance: float,
        p: float = 2,
        output_type: str = "dok_matrix",
        *,
        workers: int | None = 1,
    ) -> Any:
        """Give the distances, up to a limit, from each row to the rows of another tree.

        Parameters
        ----------
        $other
        max_distance : float
            The inclusive limit.
        $power
        output_type : str, default="dok_matrix"
            Or ``"coo_matrix"``, ``"dok_array"`` or ``"coo_array"``, which like it need SciPy;
            ``"dict"``; or ``"ndarray"``, for records with the fields i, j and v.
        $workers

        Returns
        -------
        sparse matrix, dict or ndarray
            An entry for each pair, even one at distance 0.

        Examples
        --------
        >>> from fastkd import KDTree
        >>> tree = KDTree([[0], [1], [5]])
        >>> tree.sparse_distance_matrix(KDTree([[3]]), 2, output_type="dict")
        {(1, 0): 2.0, (2, 0): 2.0}
        """
        require_choice(output_type, "output_type", _pairs.MATRIX_TYPES)
        radius = _arguments.as_radius(max_distance, "max_distance")
        right, omits = self._in_this_box(other), self._omitted or other._omitted
        return _pairs.distance_matrix(
            self._core,
            right,
            radius,
            self._kernel(p),
            output_type,
            worker_count(workers),
            (self.n, other.n),
            (self._core_rows(), other._core_rows()) if omits else None,
        )

    def _in_this_box(self, other: TreeBase) -> TreeCore:
        """The points of ``other`` in this tree's box, which is the one that measures a pair."""
        if other is self:
            return self._core
        if not isinstance(other, TreeBase):
            kind = f"{type(other).__module__}.{type(other).__name__}"
            raise TypeError(f"other must be a fastkd.KDTree, got {kind}")
        if other.m != self.m:
            raise ValueError(f"The trees have different dimensionality: {self.m} and {other.m}")
        if len({self._time_unit, other._time_unit} - {None}) > 1:
            raise ValueError(f"The trees hold {self._time_unit} and {other._time_unit}")
        period = self._euclidean.period
        if period is None or np.array_equal(self.boxsize, other.boxsize):  # type: ignore[arg-type]
            return other._core
        return Tree(_periodic.wrap(other._core.points(), period)).core
