"""From an estimator's ``metric``, ``p`` and ``metric_params`` to a row of the table."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastkd._index.metrics import foreign
from fastkd._index.metrics.table import ALIASES, METRICS
from fastkd._input.parameters import require_integer, require_real

_NAMED_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}


def resolve(
    metric: object, p: float | None, metric_params: Mapping[str, Any] | None
) -> tuple[str, float, dict[str, Any]]:
    """A metric's key in the table, its power, and the arguments of its ``learn``."""
    if metric_params is None and type(metric) is str and type(p) is int:
        name, power, parameters = _resolve_plain(metric, p)
        return name, power, dict(parameters)
    return _resolve(metric, p, metric_params)


@functools.lru_cache
def _resolve_plain(metric: str, p: int) -> tuple[str, float, dict[str, Any]]:
    """The usual case is remembered, since resolving it takes as long as building a small tree."""
    return _resolve(metric, p, None)


def _resolve(
    metric: object, p: float | None, metric_params: Mapping[str, Any] | None
) -> tuple[str, float, dict[str, Any]]:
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


def packing(n_columns: int, packed: Any = False, n_bits: Any = None) -> dict[str, Any]:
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
