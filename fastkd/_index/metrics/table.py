"""The table of metrics.

A metric is a transform of the points, a kernel that the engines compute on the transformed
points, and a map from the kernel's value to the distance that users see.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastkd import _core
from fastkd._index.engines import engine
from fastkd._index.engines.engine import Kernel
from fastkd._index.metrics.affine import (
    Affine,
    as_parameter,
    equalize_variances,
    remove_offsets,
    weigh_axes,
    whiten,
)
from fastkd._index.metrics.moments import MapBlocks, Table
from fastkd._index.metrics.transforms import Transform
from fastkd._input.arrays import Floats
from fastkd._input.sparse import SparseRows

_ROUNDING_STEPS = np.arange(-8, 9)


class Report(NamedTuple):
    """How a kernel's values become distances. Both functions also get the number of columns."""

    to_distances: Callable[[Floats, int], object]  # in place
    from_radius: Callable[[Floats, int], Floats]  # the inverse, up to rounding

    def kernel_radius(self, radius: Floats, n_columns: int) -> Floats:
        """For each radius, the largest value of the kernel that is reported as within it."""
        if radius.ndim == 0:
            return np.asarray(_one_kernel_radius(self, float(radius), n_columns))
        return self.kernel_radii(radius, n_columns)

    def kernel_radii(self, radius: Floats, n_columns: int) -> Floats:
        """The same for a vector, which is never remembered."""
        with np.errstate(over="ignore"):
            estimate = np.abs(self.from_radius(radius, n_columns))
        # Non-negative floats in order are consecutive integers, so these are its neighbours.
        bits = np.asarray(estimate).view(np.int64)[..., None] + _ROUNDING_STEPS
        candidates = np.clip(bits, 0, np.float64(np.inf).view(np.int64)).view(np.float64)
        reported = candidates.copy()
        self.to_distances(reported, n_columns)
        inside = reported <= radius[..., None]
        # A map is flat beyond its greatest distance, where the last candidate is inside too.
        candidates[..., -1] = np.inf
        return np.asarray(np.where(inside, candidates, -1.0).max(axis=-1))


@functools.lru_cache
def _one_kernel_radius(report: Report, radius: float, n_columns: int) -> float:
    """Finding it takes longer than a one-row search, and callers keep to the same radius."""
    return float(report.kernel_radii(np.array([radius]), n_columns)[0])


def _chords_to_arcs(chords: Floats, _: int) -> None:
    """Replace each chord of the unit sphere by the angle that it spans."""
    chords *= 0.5
    np.arcsin(np.minimum(chords, 1.0, out=chords), out=chords)
    chords *= 2.0


# Between unit vectors, the squared chord is twice the cosine distance.
_HALF = Report(
    lambda squares, _: np.minimum(np.multiply(squares, 0.5, out=squares), 2.0, out=squares),
    lambda radius, _: 2 * radius,
)
_FRACTION = Report(
    lambda counts, n_columns: np.divide(counts, n_columns, out=counts),
    lambda radius, n_columns: radius * n_columns,
)
_ARC = Report(_chords_to_arcs, lambda radius, _: 2 * np.sin(np.minimum(radius, math.pi) / 2))


class Definition(NamedTuple):
    """A row of the table. Points are standardized, mapped affinely, and projected."""

    kernel: Kernel | None  # None stands for the p-norm
    parameters: tuple[str, ...] = ()
    learn: Callable[..., Affine] | None = None  # (table, **parameters) -> the affine map
    projection: int = _core.FLAT  # see csrc/transform.h
    report: Report | None = None
    takes_sparse: bool = False
    standardizable: bool = True

    @property
    def angular(self) -> bool:
        """Whether the images are unit vectors, or zero where there is no direction."""
        return self.projection in (_core.UNIT, _core.CENTRED_UNIT)


METRICS = {
    "euclidean": Definition(engine.EUCLIDEAN, takes_sparse=True),
    "sqeuclidean": Definition(engine.SQUARED_EUCLIDEAN, takes_sparse=True),
    "manhattan": Definition(engine.MANHATTAN),
    "chebyshev": Definition(engine.CHEBYSHEV),
    "minkowski": Definition(None, ("p", "w"), weigh_axes),
    "seuclidean": Definition(engine.EUCLIDEAN, ("V",), equalize_variances),
    "mahalanobis": Definition(engine.EUCLIDEAN, ("V", "VI"), whiten),
    "cosine": Definition(
        engine.SQUARED_EUCLIDEAN, projection=_core.UNIT, report=_HALF, takes_sparse=True
    ),
    "correlation": Definition(
        engine.SQUARED_EUCLIDEAN, projection=_core.CENTRED_UNIT, report=_HALF
    ),
    "hamming": Definition(engine.HAMMING, report=_FRACTION, standardizable=False),
    "haversine": Definition(
        engine.EUCLIDEAN, projection=_core.SPHERE, report=_ARC, standardizable=False
    ),
    # The kernel only tells the collectors that the values need no root.
    "precomputed": Definition(engine.MANHATTAN, takes_sparse=True, standardizable=False),
}
ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
}
NAMED_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}


class Metric:
    """A row of the table, with all that it has learned from the training data.

    Attributes
    ----------
    name : str
        The key in ``METRICS``. An unweighted ``minkowski`` takes its norm's name, if it has one.
    p : float
        The power, for ``minkowski``.
    deviations : ndarray or None
        What ``standardize`` divides each column by.
    affine : Affine
        The map that follows it.
    transform : Transform or None
        Both of those and the projection, unless the kernel works on the points as they are.
    """

    def __init__(
        self, name: str, p: float, n_columns: int, deviations: Floats | None, affine: Affine
    ) -> None:
        self.name, self.p, self.n_columns = name, p, n_columns
        self.deviations, self.affine = deviations, affine
        self.definition = METRICS[name]
        self.kernel = self.definition.kernel or engine.minkowski(p)
        projection = self.definition.projection
        changes = projection != _core.FLAT or any(
            part is not None for part in (deviations, *affine)
        )
        self.transform = Transform(n_columns, deviations, affine, projection) if changes else None

    @classmethod
    def learn(
        cls,
        X: Any,
        metric: str = "euclidean",
        *,
        p: float | None = 2,
        metric_params: Mapping[str, Any] | None = None,
        standardize: bool = False,
        map_blocks: MapBlocks = map,
    ) -> "Metric":
        """Check a metric's parameters, and estimate from ``X`` those that are not given.

        ``X`` is ``SparseRows``, or any matrix whose rows can be indexed. It is only read through
        ``map_blocks(function, slices_of_X)``, which returns each slice's result in order. The
        slices depend on the shape alone, so an array spread over a cluster gives the same bits as
        one in memory.
        """
        name, power, parameters = _resolve(metric, p, metric_params)
        definition = METRICS[name]
        if standardize and not definition.standardizable:
            raise ValueError(f"standardize=True cannot be used with metric={name!r}")
        if isinstance(X, SparseRows):
            require_takes_sparse(name)
            deviations = X.deviations() if standardize else None
            return cls(name, power, X.shape[1], deviations, Affine())
        table = Table(X, map_blocks)
        deviations = table.standardizing_divisors() if standardize else None
        affine = Affine()
        if definition.learn is not None:
            affine = definition.learn(Table(X, map_blocks, deviations), **parameters)
        if deviations is not None and affine.centre is None and not definition.angular:
            affine = remove_offsets(table, deviations)
        return cls(name, power, X.shape[1], deviations, affine)

    def state(self) -> dict[str, Any]:
        """Plain values, from which ``from_state`` makes an equal metric."""
        return {
            "name": self.name,
            "p": self.p,
            "n_columns": self.n_columns,
            "deviations": self.deviations,
            **self.affine._asdict(),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Metric":
        """The metric that ``state`` describes, checked as new input would be."""
        try:
            n_columns = state["n_columns"]

            def array(key: str, n_axes: int) -> Floats | None:
                if state[key] is None:
                    return None
                return as_parameter(state[key], key, (n_columns,) * n_axes)

            affine = Affine(array("centre", 1), array("factors", 1), array("matrix", 2))
            return cls(state["name"], state["p"], n_columns, array("deviations", 1), affine)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"This fastkd pickle has a damaged metric: {error!r}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Metric.from_state, (self.state(),)


def require_takes_sparse(name: str) -> None:
    """Raise a ``ValueError`` unless the metric called ``name`` works on sparse input."""
    if not METRICS[name].takes_sparse:
        valid = ", ".join(key for key, row in METRICS.items() if row.takes_sparse)
        raise ValueError(
            f"Metric {name!r} not valid for sparse input. Use one of {valid}, or pass dense data."
        )


def _resolve(
    metric: object, p: float | None, metric_params: Mapping[str, Any] | None
) -> tuple[str, float, dict[str, Any]]:
    """A metric's key in the table, its power, and the arguments of its ``learn``."""
    name = ALIASES.get(metric, metric) if isinstance(metric, str) else ""
    if name not in METRICS:
        raise ValueError(
            f"Metric {metric!r} not valid. The 'metric' parameter must be one of "
            f"{', '.join([*METRICS, *ALIASES])}. For any other distance, compute the matrix "
            "yourself and use 'precomputed'."
        )
    if not isinstance(metric_params, Mapping | None):
        raise TypeError(f"metric_params must be a dict or None, got {metric_params!r}")
    parameters = {key: value for key, value in (metric_params or {}).items() if value is not None}
    p = parameters.pop("p", p)
    accepted = METRICS[name].parameters
    if unknown := [key for key in parameters if key not in accepted]:
        raise ValueError(
            f"Metric {name!r} takes {' and '.join(accepted) or 'nothing'} in metric_params, "
            f"got {unknown}"
        )
    if name != "minkowski":
        return name, 2.0, parameters
    if p is None:
        raise ValueError("Metric 'minkowski' needs p, as a parameter or in metric_params")
    power = engine.minkowski(p).p
    if not parameters and power in NAMED_POWERS:
        return NAMED_POWERS[power], power, {}
    return name, power, {**parameters, "p": power}
