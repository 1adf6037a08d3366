"""What a ``DynamicKDTree`` holds: a forest of its points, its box, and their pickle."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastkd._calls import keeping_denormals
from fastkd._core import ForestCore
from fastkd._index import layouts
from fastkd._index.forest import TreeForest, restore_ids
from fastkd._index.writers import writers_lock
from fastkd._input.arrays import Floats, Indices
from fastkd._storage import pickles
from fastkd.spatial._base import TreeBase
from fastkd.spatial._point_queries import PointQueries

_NOT_STORED = (
    "_forest",
    "_writers",
    "_euclidean",
    "_time_unit",
    "_groups",
    "_nan_policy",
    "boxsize",
)


class DynamicBase(PointQueries):
    """The state of a ``DynamicKDTree``.

    ``_forest`` is immutable. A query reads it once. An update replaces it, holding ``_writers``.
    """

    _forest: ForestCore
    boxsize: Floats | None

    @property
    def n(self) -> int:
        """The number of ids issued so far, which is also the id of a missing neighbour."""
        return self._forest.n_rows

    @property
    def m(self) -> int:
        """The number of axes."""
        return self._forest.dims

    @property
    def ids(self) -> Indices:
        """The ids of the live points, in ascending order."""
        return TreeForest(self._forest).ids()

    def __len__(self) -> int:
        return self._forest.n_live

    def _start_from(self, tree: TreeBase, ids: Indices | None = None, n_ids: int = 0) -> None:
        self._forest, self._writers = TreeForest.of(tree._core, ids, n_ids).core, writers_lock()
        self._euclidean, self._time_unit = tree._euclidean, tree._time_unit
        self.boxsize = tree.boxsize

    @keeping_denormals
    def __getstate__(self) -> dict[str, Any]:
        forest = TreeForest(self._forest)
        points, ids, _ = contents = forest.contents()
        return {
            pickles.VERSION_KEY: pickles.FORMAT_VERSION,
            "data": points,
            "ids": ids,
            "n": forest.n_rows,
            "boxsize": self.boxsize,
            "time_unit": self._time_unit,
            "attributes": pickles.attributes_of(self, _NOT_STORED),
        } | layouts.entry(lambda: layouts.of_tree(forest.whole(contents).content))

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickles.version_of(state)
        with pickles.reporting_damage():
            tree = TreeBase()
            tree._restore(state)
            self._start_from(
                tree, restore_ids(state["ids"], tree._core.shape[0], state["n"]), state["n"]
            )
            pickles.set_attributes(self, state["attributes"], _NOT_STORED)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} points on {self.m} axes>"


@contextmanager
def reporting_unknown(forest: TreeForest) -> Iterator[None]:
    """Explain the ``KeyError`` of an id that no live point has."""
    try:
        yield
    except KeyError as error:
        (unknown,) = error.args
        cause = "was removed" if 0 <= unknown < forest.n_rows else "has not been issued"
        raise ValueError(f"No point has the id {unknown}, which {cause}") from None
