"""Another library's compiled tree, with a searcher of ours beside it.

Building the original tree can take longer than all of fastkd's work, so it is deferred: the
constructor runs with a leaf size that puts every row in one leaf. That is quick, it checks the
arguments as ever, and it leaves a valid tree for any C code that is handed the object. It runs
again, with the true leaf size, when something needs the original's nodes.
"""

import contextlib
import sys
import threading
import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any

from fastkd.accel import _report

#: What fastkd raises for input that it does not take. The original then answers, or raises.
REFUSALS = (ValueError, TypeError, OverflowError)
#: No tree splits a leaf of this size, and doubling it does not overflow.
ONE_LEAF = sys.maxsize // 4
# A searcher costs about as much to build as the original takes for one query in so many rows.
_ROWS_A_QUERY = 32
_COMPANION = "_fastkd_companion"

is_installed = False
_trees: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class Companion:
    """What fastkd keeps for one tree, in its ``__dict__``."""

    def __init__(self) -> None:
        self.searcher: Any = None
        self.refusal: str | None = None  # why there will be no searcher
        self.n_queries = 0  # that were asked while there was none
        self.build_original: Callable[[Any], None] | None = None  # gets the tree
        self.leaf_size: int | None = None  # that was asked for, if the build was deferred
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        # A subclass may pickle its whole __dict__, which must load where fastkd is absent.
        return type(None), ()


def companion_of(tree: Any) -> Companion:
    """The tree's companion. One that was unpickled, or built before ``install``, gets it now."""
    companion: Companion | None = vars(tree).get(_COMPANION)
    if companion is None:
        companion = Companion()
        if is_installed:
            vars(tree)[_COMPANION], _trees[id(tree)] = companion, tree
    return companion


def forget(tree: Any) -> None:
    """Drop the companion of a tree that is about to get other rows."""
    vars(tree).pop(_COMPANION, None)


def defer(
    tree: Any, leaf_size: int, build_original: Callable[[Any], None], build: Callable[[Any], Any]
) -> None:
    """Give a tree that has one leaf the searcher ``build(tree)``, or failing that its own nodes."""
    companion = companion_of(tree)
    companion.leaf_size, companion.build_original = leaf_size, build_original
    if not _try_to_build(companion, tree, build):
        complete(tree)


def searcher_of(tree: Any, n_queries: int, build: Callable[[Any], Any]) -> Any:
    """The tree's searcher, or a refusal. A whole tree gets one when enough queries have come."""
    companion = companion_of(tree)
    if companion.searcher is None and companion.refusal is None:
        companion.n_queries += n_queries
        if not is_installed or companion.n_queries * _ROWS_A_QUERY < len(tree.data):
            raise ValueError("its own tree is built, and has had few queries")
        _try_to_build(companion, tree, build)
    if companion.searcher is None:
        raise ValueError(companion.refusal)
    return companion.searcher


def _try_to_build(companion: Companion, tree: Any, build: Callable[[Any], Any]) -> bool:
    try:
        companion.searcher = build(tree)
    except REFUSALS as error:
        companion.refusal = str(error)
    return companion.searcher is not None


def complete(tree: object) -> None:
    """Build the original's nodes, if this is a tree that has deferred them."""
    if companion := getattr(tree, _COMPANION, None):
        with companion.lock:
            if companion.build_original:
                companion.build_original(tree)
                companion.build_original = None


def release_all() -> None:
    """Leave every tree as if fastkd had never seen it."""
    for tree in list(_trees.values()):
        # If the caller has since written NaN into the rows, the one leaf must do.
        with contextlib.suppress(ValueError):
            complete(tree)
        forget(tree)
    _trees.clear()


def or_original(original: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Decorate a method, so that ``original`` runs in its place on whatever it refuses."""

    def decorate(accelerated: Callable[..., Any]) -> Any:
        @wraps(original)
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            try:
                result = accelerated(self, *args, **kwargs)
            except REFUSALS as error:
                _report.record(self, original.__name__, error)
            else:
                _report.record(self, original.__name__)
                return result
            for argument in (self, *args, *kwargs.values()):
                complete(argument)
            return original(self, *args, **kwargs)

        return method

    return decorate


def refuse(*args: Any, **kwargs: Any) -> None:
    """For ``or_original``: a search that is left to the original, and is reported as such."""
    raise ValueError("it is not accelerated")


def needing_nodes(original: Any) -> Any:
    """A compiled method or attribute, which first builds the nodes that it reads."""

    def get(tree: Any) -> Any:
        complete(tree)
        return original.__get__(tree)

    if not callable(original):
        return property(get, original.__set__, doc=original.__doc__)
    return wraps(original)(lambda tree, *args, **kwargs: get(tree)(*args, **kwargs))
