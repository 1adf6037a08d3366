"""scikit-learn's ``KDTree`` and ``BallTree``, each an empty Python subclass of a compiled class.

They are answered by ``fastkd.neighbors.KDTree``, which has the same methods.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from sklearn.neighbors import BallTree, KDTree

from fastkd.accel import _deferred
from fastkd.accel._deferred import needing_nodes, or_original
from fastkd.accel._patching import insert_base
from fastkd.neighbors import KDTree as OurTree
from fastkd.neighbors._fitted import Fitted

_NEEDING_NODES = (
    "__getstate__",
    "get_arrays",
    "get_n_calls",
    "get_tree_stats",
    "idx_array",
    "node_bounds",
    "node_data",
    "reset_n_calls",
)


def _kernel_density(
    tree: OurTree, X: Any, h: float, kernel: str = "gaussian", *args: Any, **kwargs: Any
) -> Any:
    if kernel == "cosine":
        raise ValueError("scikit-learn scales the cosine kernel differently")
    return tree.kernel_density(X, h, kernel, *args, **kwargs)


def _two_point_correlation(tree: OurTree, X: Any, r: Any, dualtree: bool = False) -> Any:
    # scikit-learn gives the counts in ascending order, whatever the order of the radii.
    return np.sort(tree.two_point_correlation(X, r))


_SEARCH_METHODS: dict[str, Callable[..., Any]] = {
    "query": OurTree.query,
    "query_radius": OurTree.query_radius,
    "kernel_density": _kernel_density,
    "two_point_correlation": _two_point_correlation,
}


def _searches_for(compiled: Any) -> type:
    """A class with the methods of a ``compiled`` tree, to stand before it among the bases."""

    class Searches:
        __slots__ = ()

        def __init__(
            self,
            data: Any,
            leaf_size: int = 40,
            metric: Any = "minkowski",
            sample_weight: Any = None,
            **kwargs: Any,
        ) -> None:
            _deferred.forget(self)
            # The compiled dual-tree methods give a DistanceMetric to the tree that they make of
            # their queries, and go straight to its nodes.
            is_plain = isinstance(metric, str) and isinstance(leaf_size, int | np.integer)
            if not (_deferred.is_installed and is_plain and leaf_size > 0):
                compiled.__init__(self, data, leaf_size, metric, sample_weight, **kwargs)
                return

            def build_original(tree: Any) -> None:
                rows, *metric_and_weights = _contents(tree)
                compiled.__init__(tree, rows, leaf_size, *metric_and_weights)

            compiled.__init__(self, data, _deferred.ONE_LEAF, metric, sample_weight, **kwargs)
            _deferred.defer(self, leaf_size, build_original, _build)

        def __setstate__(self, state: Any) -> None:
            _deferred.forget(self)
            compiled.__setstate__(self, state)

    for name in _NEEDING_NODES:
        setattr(Searches, name, needing_nodes(getattr(compiled, name)))
    for name, method in _SEARCH_METHODS.items():
        setattr(Searches, name, or_original(getattr(compiled, name))(_asking_our_tree(method)))
    return Searches


def _asking_our_tree(method: Callable[..., Any]) -> Callable[..., Any]:
    def ask(tree: Any, /, X: Any, *args: Any, **kwargs: Any) -> Any:
        queries = np.asarray(X)
        if queries.ndim != 2 or queries.dtype.kind not in "biuf":
            raise TypeError("the queries are not a dense matrix of real numbers")
        return method(our_tree(tree, len(queries)), queries, *args, **kwargs)

    return ask


def our_tree(tree: Any, n_queries: int) -> OurTree:
    """What answers for a tree, or a refusal."""
    ours: OurTree = _deferred.searcher_of(tree, n_queries, _build)
    return ours


def _build(tree: Any) -> OurTree:
    rows, metric, weights = _contents(tree)
    ours = OurTree(rows, metric=metric, sample_weight=weights)
    require_kernel(ours._fitted())
    return ours


def require_kernel(state: Fitted) -> Fitted:
    """``state``, unless the table of metrics could only offer to call the original's metric."""
    if state.index.metric.definition.engine == "function":
        raise ValueError("fastkd has no kernel for this metric")
    return state


def _contents(tree: Any) -> tuple[Any, Any, Any]:
    """A tree's rows, ``DistanceMetric`` and weights, which only its pickled state shows."""
    state = _COMPILED[KDTree if isinstance(tree, KDTree) else BallTree].__getstate__(tree)
    return state[0], state[11], state[12]


_COMPILED = {kind: kind.__base__ for kind in (KDTree, BallTree)}
_SEARCHES = {kind: _searches_for(compiled) for kind, compiled in _COMPILED.items()}


def patch(undo: ExitStack) -> None:
    """Accelerate both classes, until ``undo`` is closed."""
    for kind, searches in _SEARCHES.items():
        insert_base(undo, kind, searches)
