"""What a ``KDTree`` holds: its points, its box, and their pickle."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from fastkd import _core
from fastkd._calls import keeping_denormals
from fastkd._index.engines.tree import Tree
from fastkd._index.kernels import EUCLIDEAN, Kernel, minkowski
from fastkd._input.arrays import Floats, require_finite, require_matrix
from fastkd._input.parameters import require_real
from fastkd._input.table import Table
from fastkd._storage import format1, pickles
from fastkd.spatial import _periodic

# What is built again on loading, or on first use.
_NOT_STORED = ("_core", "_euclidean", "_time_unit", "_bounds", "data", "leafsize", "boxsize")


class TreeBase:
    """The state of a ``KDTree``. With these defaults, a small tree sets only ``_core``."""

    _core: _core.TreeCore
    _euclidean = EUCLIDEAN  # with the box's period, if any
    _time_unit: str | None = None
    leafsize = 10  # SciPy's default
    boxsize: Floats | None = None

    @property
    def n(self) -> int:
        """The number of points."""
        return self._core.shape[0]

    @property
    def m(self) -> int:
        """The number of axes."""
        return self._core.shape[1]

    @cached_property
    @keeping_denormals
    def data(self) -> Floats:
        """The points in their original order: a read-only float64 copy, made on first use."""
        points = np.asarray(self._core.points(), np.float64).view()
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
        points = self._core.points() if self.n else np.zeros((1, self.m))
        return points.min(axis=0).astype(np.float64), points.max(axis=0).astype(np.float64)

    @keeping_denormals
    def _build(self, data: Any, leafsize: int | None, boxsize: Any, workers: int) -> None:
        leafsize = TreeBase.leafsize if leafsize is None else leafsize
        leafsize = int(min(require_real(leafsize, "leafsize", minimum=1), _core.MAX_ROWS))
        table = Table(data, "data").require_dense()
        points: Any = table.read_to_index()
        require_matrix(points.shape, "data")
        sizes = None if boxsize is None else _periodic.as_boxsize(boxsize, points.shape[1])
        period = _periodic.period_of(sizes)
        with table:
            try:
                tree = Tree(points if period is None else _periodic.wrap(points, period), workers)
            except _core.NotFiniteError:
                require_finite(points, "data")
                raise
        self._core, self._euclidean = tree.core, EUCLIDEAN._replace(period=period)
        self.leafsize, self.boxsize, self._time_unit = leafsize, sizes, table.time_unit()

    def _kernel(self, p: float) -> Kernel:
        if type(p) is int and p == 2:
            return self._euclidean
        kernel, period = minkowski(p), self._euclidean.period
        return kernel if period is None else kernel._replace(period=period)

    def __getstate__(self) -> dict[str, Any]:
        return {
            pickles.VERSION_KEY: pickles.FORMAT_VERSION,
            "data": self._core.points(),
            "leafsize": self.leafsize,
            "boxsize": self.boxsize,
            "time_unit": self._time_unit,
            "attributes": pickles.attributes_of(self, _NOT_STORED),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = format1.upgrade_tree(state) if pickles.version_of(state) == 1 else state
        with pickles.reporting_damage():
            self._build(state["data"], state["leafsize"], state["boxsize"], workers=1)
            self._time_unit = state["time_unit"]
            pickles.set_attributes(self, state["attributes"])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n} points on {self.m} axes>"
