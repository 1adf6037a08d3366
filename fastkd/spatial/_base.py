"""What a ``KDTree`` holds: its points, their groups, its box, and their pickle."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from fastkd import _core
from fastkd._calls import keeping_denormals
from fastkd._index import layouts
from fastkd._index.engines.tree import Tree
from fastkd._index.filters import NamedGroups
from fastkd._index.kernels import EUCLIDEAN
from fastkd._index.request import Searcher
from fastkd._index.searchers.subset import Subset
from fastkd._input.arrays import Bools, Floats, Indices, Points, require_finite, require_matrix
from fastkd._input.parameters import require_choice, require_real
from fastkd._input.table import Table
from fastkd._storage import format1, pickles
from fastkd.spatial import _periodic
from fastkd.spatial._omitting import Omitted, SkipsNaN, find_incomplete
from fastkd.spatial._point_queries import PointQueries

_CACHED = ("_searcher", "_bounds", "data")
# These are made again on loading, or on first use.
_NOT_STORED = (
    *("_core", "_euclidean", "_time_unit", "_groups", "_nan_policy", "_omitted"),
    *("leafsize", "boxsize", *_CACHED),
)


class TreeBase(PointQueries):
    """The state of a ``KDTree``. With these defaults, a small tree sets only ``_core``."""

    _core: _core.TreeCore
    _omitted: Omitted | None = None  # the rows that `_core` lacks
    leafsize = 10  # SciPy's default
    boxsize: Floats | None = None

    @property
    def n(self) -> int:
        """The number of points."""
        return self._core.shape[0] if self._omitted is None else len(self._omitted.kept)

    @property
    def m(self) -> int:
        """The number of axes."""
        return self._core.shape[1]

    @cached_property
    @keeping_denormals
    def data(self) -> Floats:
        """The points in their original order: a read-only float64 copy, made on first use."""
        points = np.asarray(self._points(), np.float64).view()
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
    @keeping_denormals
    def _bounds(self) -> tuple[Floats, Floats]:
        points = self._core.points() if self._core.shape[0] else np.zeros((1, self.m))
        return points.min(axis=0).astype(np.float64), points.max(axis=0).astype(np.float64)

    @cached_property
    def _searcher(self) -> Searcher:
        tree = Tree.around(self._core)
        if self._nan_policy == "raise":
            return tree
        return SkipsNaN(tree if self._omitted is None else Subset(tree, self._omitted.kept))

    def _points(self) -> Points:
        """A copy of all the rows, in the type in which they are stored."""
        points = self._core.points()
        return points if self._omitted is None else self._omitted.among(points)

    def _core_rows(self) -> Indices:
        """The number of each row that ``_core`` holds."""
        return np.arange(self.n) if self._omitted is None else np.flatnonzero(self._omitted.kept)

    @keeping_denormals
    def _build(
        self,
        data: Any,
        leafsize: int | None,
        boxsize: Any,
        workers: int,
        nan_policy: str,
        groups: Any = None,
        layout: layouts.Layout | None = None,
    ) -> None:
        """Become the tree of ``data``. A subclass may do so again, to replace its points."""
        require_choice(nan_policy, "nan_policy", ("raise", "omit"))
        leafsize = TreeBase.leafsize if leafsize is None else leafsize
        leafsize = int(min(require_real(leafsize, "leafsize", minimum=1), _core.MAX_ROWS))
        table = Table(data, "data").require_dense()
        points: Any = table.read_to_index()
        require_matrix(points.shape, "data")
        named = NamedGroups.read(groups, len(points))
        sizes = None if boxsize is None else _periodic.as_boxsize(boxsize, points.shape[1])
        period = _periodic.period_of(sizes)
        if layout is None:
            with table:
                core, missing = _new_tree(points, period, nan_policy, workers)
        else:
            missing = layouts.flags_from(layout, "missing", len(points))
            core = layouts.tree_from(layout, len(points) - layouts.count(missing), points.shape[1])
        self._core, self._euclidean = core, EUCLIDEAN._replace(period=period)
        self.leafsize, self.boxsize, self._time_unit = leafsize, sizes, table.time_unit()
        self._omitted = None if missing is None else Omitted(~missing, points[missing])
        self._nan_policy, self._groups = nan_policy, named
        for name in _CACHED:
            vars(self).pop(name, None)

    def __getstate__(self) -> dict[str, Any]:
        return {
            pickles.VERSION_KEY: pickles.FORMAT_VERSION,
            "data": self._points(),
            "leafsize": self.leafsize,
            "boxsize": self.boxsize,
            "time_unit": self._time_unit,
            "nan_policy": self._nan_policy,
            "groups": self._groups and self._groups.state(),
            "attributes": pickles.attributes_of(self, _NOT_STORED),
        } | layouts.entry(
            lambda: layouts.of_tree(self._core, missing=self._omitted and ~self._omitted.kept)
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = format1.upgrade_tree(state) if pickles.version_of(state) == 1 else state
        with pickles.reporting_damage():
            self._restore(state)
            self._groups = NamedGroups.from_state(state.get("groups"), self.n)
            pickles.set_attributes(self, state["attributes"], _NOT_STORED)

    def _restore(self, state: dict[str, Any]) -> None:
        """Become the tree of the points in a ``state``."""
        nan_policy, layout = state.get("nan_policy", "raise"), state.get("layout")
        data, leafsize, boxsize = state["data"], state.get("leafsize"), state["boxsize"]
        self._build(data, leafsize, boxsize, 1, nan_policy, layout=layout)
        self._time_unit = state["time_unit"]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n} points on {self.m} axes>"


def _new_tree(
    points: Points, period: Floats | None, nan_policy: str, workers: int
) -> tuple[_core.TreeCore, Bools | None]:
    """A tree of the complete rows, and flags for any others."""
    missing = find_incomplete(points, "data") if nan_policy == "omit" else None
    kept = points if missing is None else points[~missing]
    try:
        return Tree(kept if period is None else _periodic.wrap(kept, period), workers).core, missing
    except _core.NotFiniteError:
        require_finite(points, "data")
        raise
