"""What the metrics of the formula engine learn: plain arrays, by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastkd._index.metrics.affine import as_weights
from fastkd._index.metrics.moments import ColumnStatistics
from fastkd._input.arrays import Array, Floats, as_points
from fastkd._input.mixed import CATEGORIES, listed_columns


def weigh_differences(columns: ColumnStatistics, w: Any) -> dict[str, Array]:
    """The weights of ``hamming``."""
    weights = as_weights(w, "w", columns.n_columns)
    if not weights.any():
        raise ValueError("w must have a positive entry")
    # A power of two changes no ratio, and keeps the sum finite.
    return {"weights": np.ldexp(weights, -np.frexp(weights.max())[1])}


def weigh_powers(
    columns: ColumnStatistics, p: float, w: Any = None, standardize: bool = False
) -> dict[str, Array]:
    """The weights of ``minkowski`` for p < 1, into which standardizing is folded."""
    weights = np.ones(columns.n_columns) if w is None else as_weights(w, "w", columns.n_columns)
    return {"weights": weights / columns.standardizing_divisors() ** p if standardize else weights}


def measure_ranges(
    columns: ColumnStatistics, categorical: Any = (), encoding: Mapping[str, Array] | None = None
) -> dict[str, Array]:
    """The ranges of ``gower``, beside the ``encoding`` by which a ``MixedTable`` read the rows."""
    arrays = dict(encoding or {"categorical": listed_columns(categorical, columns.n_columns, [])})
    extremes = np.array(list(columns.of_each_block(_extremes)))
    with np.errstate(over="ignore"):
        ranges = np.fmax.reduce(extremes[:, 1]) - np.fmin.reduce(extremes[:, 0])
    ranges[arrays["categorical"] | np.isnan(ranges)] = 0
    if np.isinf(ranges).any():
        raise ValueError(f"The range of column {ranges.argmax()} of X overflows float64")
    return arrays | {"ranges": ranges}


def checked_arrays(stored: Mapping[str, Any], n_columns: int) -> dict[str, Array]:
    """Any of the arrays above, from a stored state, checked as new input would be."""
    arrays = {name: np.array(values) for name, values in stored.items()}
    for name, values in arrays.items():
        if not name.startswith(CATEGORIES):
            checked = as_weights(values, name, n_columns)
            arrays[name] = checked > 0 if name == "categorical" else checked
    return arrays


def _extremes(block: Any) -> Floats:
    """Each column's least and greatest finite value, or NaN. Infinity is refused later."""
    values = np.where(np.isfinite(points := as_points(block, "X")), points, np.nan)
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)], np.float64)
