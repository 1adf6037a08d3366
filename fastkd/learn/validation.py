"""Checks of parameters, shapes and column names. The search layer checks the numbers in ``X``.

Several messages keep scikit-learn's phrases, which its checks and its users' tests match.
"""

import math
import warnings
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastkd._input.arrays import Floats, Indices, as_points, require_matrix
from fastkd._input.sparse import as_csr, is_sparse

Array: TypeAlias = NDArray[Any]
#: Anything with a two-dimensional ``shape`` that ``take_rows`` can slice.
Table: TypeAlias = Any

_NAMES_SHOWN = 5


def require_integer(value: Any, name: str, minimum: int = 1) -> int:
    """``value`` as an ``int`` of at least ``minimum``."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} does not take {type(value)} value, enter integer value")
    if value < minimum:
        raise ValueError(f"Expected {name} > {minimum - 1}. Got {value}")
    return int(value)


def require_real(value: Any, name: str, minimum: float = 0.0) -> float:
    """``value`` as a ``float`` of at least ``minimum``."""
    if type(value) is not float and not isinstance(value, Real):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    if not float(value) >= minimum:
        raise ValueError(f"{name} must be at least {minimum:g}, got {value!r}")
    return float(value)


def require_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """``value``, which must be one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def as_table(X: Any) -> Table:
    """``X`` with at least one row and one column. What can be sliced is not read or copied."""
    if not (hasattr(X, "shape") and (hasattr(X, "__getitem__") or is_sparse(X))):
        X = as_points(X, "X")
    shape = X.shape
    if len(shape) > 2:
        raise ValueError(f"Found array with dim {len(shape)}, but X must have two dimensions")
    if len(shape) < 2:
        require_matrix(shape, "X")
    if 0 in shape:
        lacking = "feature" if shape[0] else "sample"
        raise ValueError(
            f"Found array with 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required."
        )
    return X


def sliceable(X: Table) -> Table:
    """``X`` in a form whose rows are cheap to take, again and again."""
    return as_csr(X) if is_sparse(X) else X


def take_rows(X: Table, rows: slice | Indices) -> Table:
    """Some rows of ``X`` by position, in the same kind of container."""
    if isinstance(rows, slice) and rows == slice(0, X.shape[0]):
        return X
    return X.iloc[rows] if hasattr(X, "iloc") else sliceable(X)[rows]


def read_chunk(X: Table, rows: slice) -> Table:
    """Some rows of ``X``, sparse or as floats. A refusal numbers a row as ``X`` does."""
    chunk = take_rows(X, rows)
    return chunk if is_sparse(chunk) else as_points(chunk, "X", rows.start)


def require_length(values: Array, n_rows: int, name: str) -> None:
    """Raise unless ``values`` has one entry for each of ``n_rows``."""
    if len(values) != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"{n_rows} in X and {len(values)} in {name}"
        )


def as_sample_weight(sample_weight: Any, n_rows: int) -> Floats | None:
    """A private copy of the rows' weights: finite, non-negative and not all zero."""
    if sample_weight is None:
        return None
    weights = as_points(sample_weight, "sample_weight").astype(np.float64, copy=False)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected ({n_rows},)")
    weights = np.broadcast_to(weights, n_rows)
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            f"sample_weight must be finite and non-negative, but row {row} has {weights[row]}"
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row")
    # A weight that scaling rounds to zero would hide its row.
    return np.maximum(below_two(weights), np.minimum(weights, math.ulp(0)))


def below_two(weights: Floats) -> Floats:
    """``weights`` times the power of two that brings the largest into [1, 2).

    Only ratios matter to a vote. This keeps them exactly, and no sum of the result overflows.
    """
    _, exponent = np.frexp(weights.max(axis=-1, keepdims=True))
    scaled: Floats = np.ldexp(weights, 1 - exponent)
    return scaled


def feature_names(X: Table) -> Array | None:
    """A frame's column names, if they are all strings."""
    columns = getattr(X, "columns", ())
    names = columns.tolist() if hasattr(columns, "tolist") else list(columns)
    strings = sum(isinstance(name, str) for name in names)
    if 0 < strings < len(names):
        raise TypeError(
            "Feature names are only supported if all input features have string names. "
            "Convert them with X.columns = X.columns.astype(str)."
        )
    return np.array(names, dtype=object) if strings else None


def require_same_names(fitted: Array | None, given: Array | None, estimator: str) -> None:
    """Raise if a frame's columns are not those seen in ``fit``; warn if only one has names."""
    if fitted is None or given is None:
        if fitted is not None:
            message = f"X does not have valid feature names, but {estimator} was fitted with"
        elif given is not None:
            message = f"X has feature names, but {estimator} was fitted without"
        else:
            return
        warnings.warn(f"{message} feature names", UserWarning, stacklevel=5)
    elif fitted.tolist() != given.tolist():
        details = _listed("unseen at fit time", set(given) - set(fitted))
        details += _listed("seen at fit time, yet now missing", set(fitted) - set(given))
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + (details or "Feature names must be in the same order as they were in fit.\n")
        )


def _listed(heading: str, names: set[str]) -> str:
    shown = sorted(names)[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN)
    lines = "".join(f"- {name}\n" for name in shown)
    return f"Feature names {heading}:\n{lines}" if names else ""
