"""The table of metrics.

A metric is a transform of the points, a kernel that the engines compute on the transformed
points, and a map from the kernel's value to the distance that users see. A metric that is no norm
of transformed points names an engine of its own instead.
"""

from collections.abc import Callable
from typing import NamedTuple

from fastkd import _core
from fastkd._index import kernels
from fastkd._index.kernels import Kernel
from fastkd._index.metrics import formulas
from fastkd._index.metrics.affine import (
    Affine,
    equalize_variances,
    weigh_axes,
    whiten,
)
from fastkd._index.metrics.reports import ARC, FRACTION, HALF, Report
from fastkd._input.arrays import Array


class Definition(NamedTuple):
    """A row of the table. Points are standardized, mapped affinely, and normalised."""

    kernel: Kernel | None  # None stands for the p-norm
    parameters: tuple[str, ...] = ()
    #: Gives the affine map, from the ``ColumnStatistics`` and those parameters.
    learn: Callable[..., Affine] | None = None
    normalisation: int = _core.UNNORMALISED  # see csrc/transform/transform.h
    report: Report | None = None
    takes_sparse: bool = False
    standardizable: bool = True
    #: Whether rows rank by a norm of the offsets between images. Then the triangle inequality holds
    #: there, and a classifier may settle votes without searching.
    is_norm: bool = False
    engine: str | None = None  # "bits", "formula" or "function"; the kernel then takes no part
    learn_arrays: Callable[..., dict[str, Array]] | None = None  # as `learn`, for such an engine
    takes_missing: bool = False

    @property
    def angular(self) -> bool:
        """Whether the images are unit vectors, or zero where there is no direction."""
        return self.normalisation in (_core.UNIT, _core.CENTRED_UNIT)

    @property
    def signed(self) -> bool:
        """Whether a distance, and so a radius, may be negative."""
        return self.kernel is kernels.INNER_PRODUCT

    @property
    def has_origin(self) -> bool:
        """Whether moving all the points alike changes their distances."""
        return self.angular or self.signed


_OWN_ENGINE = Definition(kernels.MANHATTAN, standardizable=False)
_BITS = _OWN_ENGINE._replace(engine="bits", parameters=("packed", "n_bits"))
_FORMULA = _OWN_ENGINE._replace(engine="formula")
_FUNCTION = _OWN_ENGINE._replace(engine="function", takes_sparse=True)

# A name with a space is not for users. `resolve` picks it, by the parameters that they give.
METRICS = {
    "euclidean": Definition(kernels.EUCLIDEAN, takes_sparse=True, is_norm=True),
    "sqeuclidean": Definition(kernels.SQUARED_EUCLIDEAN, takes_sparse=True, is_norm=True),
    "manhattan": Definition(kernels.MANHATTAN, takes_sparse=True, is_norm=True),
    "chebyshev": Definition(kernels.CHEBYSHEV, is_norm=True),
    "minkowski": Definition(None, ("p", "w"), weigh_axes, is_norm=True),
    "seuclidean": Definition(kernels.EUCLIDEAN, ("V",), equalize_variances, is_norm=True),
    "mahalanobis": Definition(kernels.EUCLIDEAN, ("V", "VI"), whiten, is_norm=True),
    "cosine": Definition(
        kernels.SQUARED_EUCLIDEAN,
        normalisation=_core.UNIT,
        report=HALF,
        takes_sparse=True,
        is_norm=True,
    ),
    "correlation": Definition(
        kernels.SQUARED_EUCLIDEAN, normalisation=_core.CENTRED_UNIT, report=HALF, is_norm=True
    ),
    "inner_product": Definition(kernels.INNER_PRODUCT, takes_sparse=True),
    "hamming": Definition(
        kernels.HAMMING, ("w", "packed", "n_bits"), report=FRACTION, standardizable=False
    ),
    "haversine": Definition(
        kernels.EUCLIDEAN,
        normalisation=_core.SPHERE,
        report=ARC,
        standardizable=False,
        is_norm=True,
    ),
    "jaccard": _BITS,
    "dice": _BITS,
    "rogerstanimoto": _BITS,
    "russellrao": _BITS,
    "sokalsneath": _BITS,
    "yule": _BITS,
    "packed hamming": _BITS,
    "canberra": _FORMULA,
    "braycurtis": _FORMULA,
    "weighted hamming": _FORMULA._replace(learn_arrays=formulas.weigh_differences),
    "fractional minkowski": _FORMULA._replace(
        learn_arrays=formulas.weigh_powers, standardizable=True
    ),
    "nan_euclidean": _FORMULA._replace(takes_missing=True),
    "gower": _FORMULA._replace(
        parameters=("categorical",), learn_arrays=formulas.measure_ranges, takes_missing=True
    ),
    "a function": _FUNCTION,
    "function with gaps": _FUNCTION._replace(takes_missing=True),
    # The kernel only tells the collectors that the values need no root.
    "precomputed": Definition(kernels.MANHATTAN, takes_sparse=True, standardizable=False),
}
ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
    "tanimoto": "jaccard",
    "sokalmichener": "rogerstanimoto",
}


def is_signed(metric: object) -> bool:
    """Whether an estimator's ``metric``, valid or not, has distances that may be negative."""
    return isinstance(metric, str) and metric in METRICS and METRICS[metric].signed


def takes_missing(metric: object) -> bool:
    """Whether an estimator's ``metric``, valid or not, can measure points with NaN."""
    return isinstance(metric, str) and metric in METRICS and METRICS[metric].takes_missing


def require_takes_sparse(name: str) -> None:
    """Raise a ``ValueError`` unless the metric called ``name`` works on sparse input."""
    if not METRICS[name].takes_sparse:
        valid = ", ".join(
            key for key, row in METRICS.items() if row.takes_sparse and " " not in key
        )
        raise ValueError(
            f"Metric {name!r} not valid for sparse input. Use one of {valid}, or pass dense data."
        )
