"""The table of metrics.

A metric is a transform of the points, a kernel that the engines compute on the transformed
points, and a map from the kernel's value to the distance that users see. A metric that is no norm
of transformed points names an engine of its own instead.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastkd import _core
from fastkd._index import kernels
from fastkd._index.kernels import Kernel
from fastkd._index.metrics import foreign, formulas
from fastkd._index.metrics.affine import (
    IDENTITY,
    Affine,
    as_parameter,
    equalize_variances,
    remove_offsets,
    weigh_axes,
    whiten,
)
from fastkd._index.metrics.moments import ColumnStatistics, MapBlocks
from fastkd._index.metrics.reports import ARC, FRACTION, HALF, Report
from fastkd._index.metrics.transforms import Transform
from fastkd._input.arrays import Array, Bools, Floats
from fastkd._input.mixed import CATEGORIES, BitTable, MixedTable
from fastkd._input.parameters import require_integer, require_real
from fastkd._input.sparse import SparseRows
from fastkd._input.table import Table


class Definition(NamedTuple):
    """A row of the table. Points are standardized, mapped affinely, and projected."""

    kernel: Kernel | None  # None stands for the p-norm
    parameters: tuple[str, ...] = ()
    learn: Callable[..., Affine] | None = (
        None  # (column statistics, **parameters) -> the affine map
    )
    projection: int = _core.FLAT  # see csrc/transform/transform.h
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
        return self.projection in (_core.UNIT, _core.CENTRED_UNIT)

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

# A name with a space is not for users. `_resolve` picks it, by the parameters that they give.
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
        projection=_core.UNIT,
        report=HALF,
        takes_sparse=True,
        is_norm=True,
    ),
    "correlation": Definition(
        kernels.SQUARED_EUCLIDEAN, projection=_core.CENTRED_UNIT, report=HALF, is_norm=True
    ),
    "inner_product": Definition(kernels.INNER_PRODUCT, takes_sparse=True),
    "hamming": Definition(
        kernels.HAMMING, ("w", "packed", "n_bits"), report=FRACTION, standardizable=False
    ),
    "haversine": Definition(
        kernels.EUCLIDEAN, projection=_core.SPHERE, report=ARC, standardizable=False, is_norm=True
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
_NAMED_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}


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
    options : dict
        Any other settings, as plain values; but for a metric that is a function, that too.
    arrays : dict of str to ndarray
        What a metric with an engine of its own has learned: see ``formulas.py``.
    has_categories : bool
        Whether some columns are stored as the numbers of their categories, which ``table`` finds.
    transform : Transform or None
        Both of those and the projection, unless the kernel works on the points as they are.
    """

    def __init__(
        self,
        name: str,
        p: float,
        n_columns: int,
        deviations: Floats | None = None,
        affine: Affine = IDENTITY,
        options: Mapping[str, Any] | None = None,
        arrays: Mapping[str, Array] | None = None,
    ) -> None:
        self.name, self.p, self.n_columns = name, p, n_columns
        self.deviations, self.affine, self.options = deviations, affine, dict(options or {})
        self.definition, self.arrays = METRICS[name], dict(arrays or {})
        self.has_categories = any(key.startswith(CATEGORIES) for key in self.arrays)
        self.kernel = self.definition.kernel or kernels.minkowski(p)
        projection = self.definition.projection
        changes = projection != _core.FLAT or any(
            part is not None for part in (deviations, *affine)
        )
        any_longitude = bool(self.options.get("any_longitude"))
        self.transform = (
            Transform(n_columns, deviations, affine, projection, any_longitude) if changes else None
        )

    @classmethod
    def learn(
        cls,
        X: Any,
        metric: str = "euclidean",
        *,
        p: float | None = 2,
        metric_params: Mapping[str, Any] | None = None,
        standardize: bool = False,
        hidden: Bools | None = None,
        map_blocks: MapBlocks = map,
        encoding: Mapping[str, Array] | None = None,
    ) -> "Metric":
        """Check a metric's parameters, and estimate from ``X`` those that are not given.

        ``X`` is ``SparseRows``, or a matrix that ``map_blocks`` reads: see ``ColumnStatistics``.
        The ``hidden`` rows take no part in any estimate. If a ``MixedTable`` read ``X``, pass its
        ``encoding``.
        """
        name, power, parameters = _resolve(metric, p, metric_params)
        definition = METRICS[name]
        if standardize and not definition.standardizable:
            raise ValueError(f"standardize=True cannot be used with metric={name!r}")
        rows = None if hidden is None else np.flatnonzero(~hidden)
        if isinstance(X, SparseRows):
            require_takes_sparse(name)
        if definition.learn_arrays:
            if standardize:
                parameters["standardize"] = True
            if encoding:
                parameters["encoding"] = encoding
            arrays = definition.learn_arrays(ColumnStatistics(X, rows, map_blocks), **parameters)
            return cls(name, power, X.shape[1], arrays=arrays)
        if not (standardize or definition.learn):
            options = (
                _packing(X.shape[1], **parameters) if definition.engine == "bits" else parameters
            )
            return cls(name, power, X.shape[1], options=options)
        if isinstance(X, SparseRows):
            return cls(name, power, X.shape[1], (X if rows is None else X[rows]).deviations())
        columns = ColumnStatistics(X, rows, map_blocks)
        deviations = columns.standardizing_divisors() if standardize else None
        affine = IDENTITY
        if definition.learn is not None:
            standardized = ColumnStatistics(X, rows, map_blocks, deviations)
            affine = definition.learn(standardized, **parameters)
        if deviations is not None and affine.centre is None and not definition.has_origin:
            affine = remove_offsets(columns, deviations)
        return cls(name, power, X.shape[1], deviations, affine)

    def table(self, X: Any, keep_sparse: bool = False) -> Table:
        """The queries ``X`` as a table that reads them as the training rows were read."""
        if self.definition.takes_missing:
            return MixedTable(X, self.arrays)
        return BitTable(X) if self.definition.engine == "bits" else Table(X, "X", keep_sparse)

    def state(self) -> dict[str, Any]:
        """Plain values, from which ``from_state`` makes an equal metric."""
        return {
            "name": self.name,
            "p": self.p,
            "n_columns": self.n_columns,
            "deviations": self.deviations,
            **self.affine._asdict(),
            "options": self.options,
            "arrays": self.arrays,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Metric":
        """The metric that ``state`` describes, checked as new input would be."""
        n_columns = state["n_columns"]

        def array(key: str, n_axes: int) -> Floats | None:
            shape = (n_columns,) * n_axes
            return None if state[key] is None else as_parameter(state[key], key, shape)

        affine = Affine(array("centre", 1), array("factors", 1), array("matrix", 2))
        deviations = array("deviations", 1)
        arrays = formulas.checked_arrays(state.get("arrays", {}), n_columns)
        return cls(
            state["name"], state["p"], n_columns, deviations, affine, state["options"], arrays
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Metric.from_state, (self.state(),)


def is_signed(metric: object) -> bool:
    """Whether an estimator's ``metric``, valid or not, has distances that may be negative."""
    return isinstance(metric, str) and metric in METRICS and METRICS[metric].signed


def training_table(
    X: Any, metric: object, p: float | None, metric_params: Mapping[str, Any] | None
) -> Table:
    """The training rows ``X`` as a table that reads them as an estimator's metric needs."""
    name, _, parameters = _resolve(metric, p, metric_params)
    if name == "gower":
        return MixedTable(X).require_rows().learn_categories(parameters.get("categorical"))
    if METRICS[name].takes_missing:
        return MixedTable(X).require_rows()
    if METRICS[name].engine == "bits" or name == "hamming":
        return BitTable(X).require_rows()
    return Table(X, "X", METRICS[name].takes_sparse and name != "precomputed").require_rows()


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


def _resolve(
    metric: object, p: float | None, metric_params: Mapping[str, Any] | None
) -> tuple[str, float, dict[str, Any]]:
    """A metric's key in the table, its power, and the arguments of its ``learn``."""
    if not isinstance(metric_params, Mapping | None):
        raise TypeError(f"metric_params must be a dict or None, got {metric_params!r}")
    if foreign.is_foreign(metric):
        if native := foreign.native_form(metric, metric_params or {}):
            return _resolve(native[0], p, native[1])
        return "a function", 2.0, {"function": metric, "arguments": dict(metric_params or {})}
    name = ALIASES.get(metric, metric) if isinstance(metric, str) else ""
    if name not in METRICS or " " in name:
        names = ", ".join(key for key in (*METRICS, *ALIASES) if " " not in key)
        raise ValueError(
            f"Metric {metric!r} not valid. The 'metric' parameter must be a function of two rows, "
            f"or one of {names}."
        )
    parameters = {key: value for key, value in (metric_params or {}).items() if value is not None}
    p = parameters.pop("p", p)
    accepted = METRICS[name].parameters
    if unknown := [key for key in parameters if key not in accepted]:
        raise ValueError(
            f"Metric {name!r} takes {' and '.join(accepted) or 'nothing'} in metric_params, "
            f"got {unknown}"
        )
    if name == "hamming":
        is_packed = parameters.get("packed") or "n_bits" in parameters
        if is_packed and "w" in parameters:
            raise ValueError("Metric 'hamming' takes no w for packed bits; unpack them first")
        if is_packed:
            return "packed hamming", 2.0, parameters
        if "w" in parameters:
            return "weighted hamming", 2.0, {"w": parameters["w"]}
        return name, 2.0, {}
    if name != "minkowski":
        return name, 2.0, parameters
    if p is None:
        raise ValueError("Metric 'minkowski' needs p, as a parameter or in metric_params")
    if (power := require_real(p, "p")) == 0:
        raise ValueError("p must be greater than 0")
    if power < 1:
        return "fractional minkowski", power, {**parameters, "p": power}
    if not parameters and power in _NAMED_POWERS:
        return _NAMED_POWERS[power], power, {}
    return name, power, {**parameters, "p": power}


def _packing(n_columns: int, packed: Any = False, n_bits: Any = None) -> dict[str, Any]:
    """The options of a metric on bits. They hold ``n_bits`` exactly if the rows are packed."""
    if not isinstance(packed, bool | np.bool_):
        raise TypeError(f"packed must be True or False, got {packed!r}")
    if not packed:
        if n_bits is not None:
            raise ValueError("n_bits describes packed rows, so it needs packed=True")
        return {}
    count = 8 * n_columns if n_bits is None else require_integer(n_bits, "n_bits")
    if count > 8 * n_columns:
        raise ValueError(f"n_bits is {count}, but a row of X has only {n_columns} bytes")
    return {"n_bits": count}
