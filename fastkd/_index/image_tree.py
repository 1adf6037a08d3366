"""A kd-tree of an index's images, for the sums that need boxes and not only searches."""

from typing import NamedTuple

import numpy as np

from fastkd import _core
from fastkd._index.engines.scan import Scan
from fastkd._index.engines.tree import Tree
from fastkd._index.index import Index
from fastkd._index.metrics.metric import Metric
from fastkd._input.arrays import Floats, Points, as_points, require_finite

_NORMS = (_core.L1, _core.L2, _core.LINF, _core.LP)


class ImageTree(NamedTuple):
    """A ``tree`` in which the kernel of the ``metric`` measures the rows."""

    tree: Tree
    metric: Metric

    @classmethod
    def of(cls, index: Index) -> "ImageTree | None":
        """The tree for an index whose kernel is a Minkowski norm, and not its square."""
        engine, kernel = index.engine, index.metric.kernel
        if index.hidden is not None or kernel.squared or kernel.norm not in _NORMS:
            return None
        if isinstance(engine, Scan):
            engine = Index(index.rows(), index.metric, "kd_tree").engine
        return cls(engine, index.metric) if isinstance(engine, Tree) else None

    def images(self, queries: object) -> Points:
        """The images of some dense queries."""
        points, transform = as_points(queries, "X"), self.metric.transform
        require_finite(points, "X")
        return transform.of_queries(points, 1) if transform else points

    def kernel_radii(self, radii: Floats) -> Floats:
        """For each of the metric's ``radii``, the kernel's that holds the same rows."""
        report = self.metric.definition.report
        return np.asarray(report.kernel_radius(radii, self.metric.n_columns)) if report else radii
