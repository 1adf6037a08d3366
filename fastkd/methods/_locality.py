"""How the classes lie around a point: the statistics behind DANN and its subspace."""

from typing import NamedTuple

import numpy as np

from fastkd._core import scatter
from fastkd._index.metrics.markers import measurements
from fastkd._input.arrays import Floats, Indices, Points
from fastkd._input.parameters import require_count
from fastkd.neighbors._targets import Classes

_SMALLEST_DEFAULT, _LARGEST_DEFAULT = 50, 200
# Coordinates are clipped here, in standard deviations, so that no weighted square overflows.
_FAR = 1e100


def neighborhood_size(requested: int | None, n_rows: int) -> int:
    """The number of rows in a neighbourhood: a fifth of them by default, within limits."""
    if requested is None:
        return min(max(_SMALLEST_DEFAULT, n_rows // 5), _LARGEST_DEFAULT, n_rows)
    return require_count(requested, "neighborhood_size", n_rows, "n_samples")


class Scatter(NamedTuple):
    """For each neighbourhood, B is ``between.T @ between``, and ``within`` is W or its diagonal."""

    between: Floats
    within: Floats


class LocalScatter:
    """Labelled rows, with each feature divided by a power of two near its standard deviation.

    That is exact, so equal offsets stay equal, and it brings data of any scale into range.
    """

    def __init__(self, X: Points, classes: Classes, deviations: Floats) -> None:
        labels, n_classes = classes.labels, len(classes.names)
        # The kernel trusts the labels, which may come from a damaged pickle.
        if labels.shape != X.shape[:1] or labels.min() < 0 or labels.max() >= n_classes:
            raise ValueError("The labels do not match the rows and classes")
        self._labels, self._n_classes = labels, n_classes
        #: In the data's own units, a feature's deviation is ``deviations * 2**exponents``.
        self.deviations, self.exponents = np.frexp(deviations)
        self.points = self.rescale(X)

    def rescale(self, X: Points) -> Floats:
        """``X`` in the units of ``points``."""
        with np.errstate(over="ignore", under="ignore"):
            scaled: Floats = np.ldexp(X, -self.exponents, dtype=np.float64)
        return scaled.clip(-_FAR, _FAR, out=scaled)

    def around(self, distances: Floats, neighbors: Indices, within_rows: int) -> Scatter:
        """The scatter of each row of ``neighbors``, weighted by the tricube of its ``distances``.

        ``within_rows`` is 0 to skip W, 1 for its diagonal, or the number of features for its lower
        triangle.
        """
        if neighbors.max() >= len(self.points):
            raise ValueError("A neighbourhood has fewer rows than neighborhood_size")
        n_queries, size = neighbors.shape
        dims = self.points.shape[1]
        between = np.zeros((n_queries, min(size, self._n_classes), dims))
        within = np.zeros((n_queries, within_rows, dims))
        classes_met = scatter.scatter(
            self.points, self._labels, self._n_classes, neighbors, distances, between, within
        )
        return Scatter(between[:, :classes_met], within)

    def bytes_a_query(self, size: int) -> int:
        """The size of a neighbourhood's rows. Its B takes less, but this keeps chunks short."""
        return 8 * size * len(self.exponents)


def feature_deviations(points: Points) -> Floats:
    """Each standard deviation (ddof=1) without no-data markers; 1 if the values are all equal."""
    return np.array(list(map(_deviation, measurements(points, "the features' scales"))))


def _deviation(values: Floats) -> float:
    halves = values / 2
    offsets = halves - halves[0]
    largest = float(np.abs(offsets).max())
    return float(np.std(offsets / largest, ddof=1)) * largest * 2 if largest else 1.0
