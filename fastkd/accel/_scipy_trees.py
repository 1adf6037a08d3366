"""SciPy's ``KDTree`` and ``cKDTree``, answered by ``fastkd.KDTree``.

``KDTree`` is a Python class that passes every call on to the compiled ``cKDTree``, so it only needs
``Searches`` in between. A compiled class cannot be changed, so its name is given to a subclass.
"""

import operator
import sys
from abc import ABCMeta
from contextlib import ExitStack
from typing import Any

import numpy as np
from scipy.spatial._ckdtree import cKDTree as Compiled
from scipy.spatial._kdtree import KDTree as SciPyKDTree

from fastkd.accel import _deferred, _scipy_one_leaf
from fastkd.accel._deferred import needing_nodes, or_original
from fastkd.accel._patching import insert_base
from fastkd.spatial import KDTree


class Searches:
    """The methods of the compiled class. They take its arguments, with its defaults."""

    __slots__ = ()

    def __init__(
        self,
        data: Any,
        leafsize: int = 16,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: Any = None,
    ) -> None:
        _deferred.forget(self)
        if not (_deferred.is_installed and isinstance(leafsize, int | np.integer) and leafsize > 0):
            options = leafsize, compact_nodes, copy_data, balanced_tree
            Compiled.__init__(self, data, *options, boxsize)
            return

        def build_original(tree: Any) -> None:
            rows, box = _rows_and_box(tree)
            Compiled.__init__(tree, rows, leafsize, compact_nodes, False, balanced_tree, box)

        _scipy_one_leaf.initialize(self, data, copy_data, boxsize)
        _deferred.defer(self, int(leafsize), build_original, _build)

    def __setstate__(self, state: Any) -> None:
        _deferred.forget(self)
        Compiled.__setstate__(self, state)

    @property
    def leafsize(self) -> Any:
        return _deferred.companion_of(self).leaf_size or Compiled.leafsize.__get__(self)

    tree = needing_nodes(Compiled.tree)
    size = needing_nodes(Compiled.size)
    indices = needing_nodes(Compiled.indices)
    _build_weights = needing_nodes(Compiled._build_weights)
    __getstate__ = needing_nodes(Compiled.__getstate__)

    @or_original(Compiled.query)
    def query(
        self,
        x: Any,
        k: Any = 1,
        eps: float = 0,
        p: float = 2,
        distance_upper_bound: float = np.inf,
        workers: int | None = None,
    ) -> Any:
        _require_exact(eps)
        ours, x = _for_queries(self, x)
        distances, indices = ours.query(x, k, 0, p, distance_upper_bound, _threads(workers))
        return distances, indices if isinstance(indices, np.ndarray) else int(indices)

    @or_original(Compiled.query_ball_point)
    def query_ball_point(
        self,
        x: Any,
        r: Any,
        p: float = 2,
        eps: float = 0,
        workers: int | None = None,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        _require_exact(eps)
        ours, x = _for_queries(self, x)
        return ours.query_ball_point(x, _radii(r), p, 0, _threads(workers), None, return_length)

    @or_original(Compiled.query_pairs)
    def query_pairs(self, r: float, p: float = 2, eps: float = 0, output_type: str = "set") -> Any:
        _require_exact(eps)
        return _whole(self).query_pairs(_radii(r), p, 0, output_type)

    @or_original(Compiled.query_ball_tree)
    def query_ball_tree(self, other: Any, r: float, p: float = 2, eps: float = 0) -> Any:
        _require_exact(eps)
        left, right = _both(self, other)
        return left.query_ball_tree(right, _radii(r), p)

    @or_original(Compiled.count_neighbors)
    def count_neighbors(
        self, other: Any, r: Any, p: float = 2, weights: Any = None, cumulative: bool = True
    ) -> Any:
        left, right = _both(self, other)
        return left.count_neighbors(right, _radii(r), p, weights, cumulative)

    @or_original(Compiled.sparse_distance_matrix)
    def sparse_distance_matrix(
        self, other: Any, max_distance: float, p: float = 2, output_type: str = "dok_matrix"
    ) -> Any:
        left, right = _both(self, other)
        return left.sparse_distance_matrix(right, _radii(max_distance), p, output_type)


class cKDTree(Searches, Compiled, metaclass=ABCMeta):  # type: ignore[misc]
    __doc__ = Compiled.__doc__
    # Pickles then name whichever class is ``scipy.spatial.cKDTree`` where they are loaded.
    __module__ = "scipy.spatial"

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        return issubclass(other, Compiled) if cls is cKDTree else NotImplemented

    def __reduce_ex__(self, protocol: Any) -> Any:
        if type(self) is cKDTree and not _deferred.is_installed:  # so the name is SciPy's again
            return Compiled.__new__, (Compiled,), self.__getstate__()
        return super().__reduce_ex__(protocol)


def patch(undo: ExitStack) -> None:
    """Accelerate both classes, until ``undo`` is closed."""
    insert_base(undo, SciPyKDTree, Searches)
    _rebind(Compiled, cKDTree)
    undo.callback(_rebind, cKDTree, Compiled)


def _rebind(old: type, new: type) -> None:
    """Change the name ``cKDTree`` in each module of SciPy that has imported it so far."""
    for name in [name for name in list(sys.modules) if name.startswith("scipy.")]:
        names = getattr(sys.modules[name], "__dict__", {})
        if names.get("cKDTree") is old and name != Compiled.__module__:
            names["cKDTree"] = new


def _rows_and_box(tree: Any) -> tuple[Any, Any]:
    """What the compiled class searches, even if a subclass shows something else."""
    return Compiled.data.__get__(tree), Compiled.boxsize.__get__(tree)


def _build(tree: Any) -> KDTree:
    rows, box = _rows_and_box(tree)
    return KDTree(rows, boxsize=box)


def _for_queries(tree: Any, x: Any) -> tuple[KDTree, Any]:
    x = np.asarray(x)
    if x.dtype.kind not in "biuf" or not x.ndim:
        raise TypeError("the queries are not an array of real numbers")
    return _deferred.searcher_of(tree, x.size // (x.shape[-1] or 1), _build), x


def _whole(tree: Any) -> KDTree:
    """Our tree, for a search in which every row is a query."""
    ours: KDTree = _deferred.searcher_of(tree, tree.n, _build)
    return ours


def _both(tree: Any, other: Any) -> tuple[KDTree, KDTree]:
    if not isinstance(other, Compiled):
        raise TypeError("the other tree is not SciPy's")
    if not np.array_equal(tree.boxsize, other.boxsize):
        raise ValueError("the trees have different periodic boxes")
    # An instance of the compiled class itself has no __dict__ to keep a companion in.
    return _whole(tree), _whole(other) if isinstance(other, Searches) else _build(other)


def _require_exact(eps: float) -> None:
    if eps:
        raise ValueError("with eps, the answer depends on the original's nodes")


def _radii(r: Any) -> Any:
    if r < 0 if isinstance(r, float | int) else np.less(r, 0).any():
        raise ValueError("SciPy may square a negative radius")
    return r


def _threads(workers: int | None) -> int:
    count = 1 if workers is None else operator.index(workers)
    if count < -1:
        raise ValueError("SciPy takes no negative workers but -1")
    return count
