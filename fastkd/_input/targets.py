"""Reading ``y`` and ``sample_weight``. Labels of any type become numbers from 0."""

import math
from typing import Any

import numpy as np

from fastkd._calls import warn
from fastkd._compat import DataConversionWarning
from fastkd._input.arrays import EXACT_INTEGERS, Array, Floats, as_points, is_sparse, require_finite
from fastkd._input.labels import number_labels, require_present


def as_targets(y: Any, n_rows: int) -> Array:
    """``y`` as an array with one entry or one row for each of ``n_rows``."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None")
    if np.ma.is_masked(y):
        raise ValueError("Input y has masked entries")
    targets: Array = y.toarray() if is_sparse(y) else np.asarray(y)
    if targets.dtype.kind == "U" and isinstance(y, list | tuple) and "nan" in targets:
        targets = np.array(y, object)  # NumPy spells out a NaN that it finds among strings
    became_floats = targets.dtype.kind == "f" and not hasattr(y, "dtype")
    if became_floats and (abs(targets) >= EXACT_INTEGERS).any():
        targets = np.array(y, object)  # NumPy rounds integers that no one integer dtype holds
    if targets.dtype.kind == "c":
        raise ValueError("Complex data not supported in y")
    if targets.ndim not in (1, 2) or 0 in targets.shape[1:]:
        raise ValueError(f"y should be a 1d array or one column an output, got {targets.shape}")
    _require_length(targets, n_rows, "y")
    return targets


def as_responses(y: Any, n_rows: int) -> Floats:
    """A private float64 copy of a regressor's targets."""
    responses = as_points(as_targets(y, n_rows), "y").astype(np.float64)
    require_finite(responses, "y")
    return responses


def as_labels(y: Any, n_rows: int, *, several_outputs: bool = False) -> Array:
    """A classifier's targets: one-dimensional, or two if ``several_outputs`` are allowed."""
    labels = as_targets(y, n_rows)
    if labels.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warn(message, DataConversionWarning)
        return labels[:, 0]
    if labels.ndim == 2 and not several_outputs:
        raise ValueError(f"y should be a 1d array, got an array of shape {labels.shape} instead")
    return labels


def encode_labels(labels: Array) -> tuple[Array, Array]:
    """The sorted classes of a one-dimensional array, and each label's position among them."""
    return _in_sorted_order(*number_labels(labels))


def encode_outputs(y: Any, n_rows: int) -> list[tuple[Array, Array]]:
    """``encode_labels`` for each output of a classifier's targets."""
    if hasattr(y, "factorize") and y.dtype.kind == "O":
        # pandas numbers its strings and categories without making an object of each.
        _require_length(y, n_rows, "y")
        numbers, unique = y.factorize(use_na_sentinel=False)
        return [_in_sorted_order(np.asarray(unique), numbers)]
    labels = as_labels(y, n_rows, several_outputs=True)
    return [encode_labels(column) for column in labels.reshape(n_rows, -1).T]


def require_comparable(labels: Array, predicted: Any) -> None:
    """Raise unless ``labels`` are valid classes, of a type that a ``predicted`` one can equal."""
    given = encode_labels(labels)[0][0]
    if any(isinstance(given, text) != isinstance(predicted, text) for text in (str, bytes)):
        raise ValueError(
            f"Mix of label input types (string and number, or bytes): y has {given!r}, "
            f"but the classes are like {predicted!r}"
        )


def require_outputs(given: int, fitted: int, name: str = "y") -> None:
    """Raise unless the targets of new rows have as many outputs as the old ones."""
    if given != fitted:
        raise ValueError(f"{name} has {given} outputs, but the model was fitted on {fitted}")


def _require_length(values: Array, n_rows: int, name: str) -> None:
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
    weights = as_raw_weights(sample_weight, n_rows)
    if not weights.any():
        raise ValueError("sample_weight is zero for every row")
    return scaled_weights(weights, weight_exponent(weights))


def as_raw_weights(sample_weight: Any, n_rows: int) -> Floats:
    """A finite, non-negative weight for each row, which may share memory with the argument."""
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
    return weights


def weight_exponent(weights: Floats) -> int:
    """The exponent with which ``scaled_weights`` brings the largest weight into [1, 2)."""
    return math.frexp(weights.max())[1] - 1


def scaled_weights(weights: Floats, exponent: int) -> Floats:
    """``weights`` over two to the ``exponent``. None rounds to zero, which would hide its row."""
    return np.maximum(np.ldexp(weights, -exponent), np.minimum(weights, math.ulp(0)))


def below_two(weights: Floats) -> Floats:
    """``weights`` times the power of two that brings the largest into [1, 2).

    Only ratios matter to a vote. This keeps them exactly, and no sum of the result overflows.
    """
    _, exponent = np.frexp(weights.max(axis=-1, keepdims=True))
    scaled: Floats = np.ldexp(weights, 1 - exponent)
    return scaled


def _in_sorted_order(unique: Array, numbers: Array) -> tuple[Array, Array]:
    """Check and sort only the ``unique`` labels, which come in order of first appearance."""
    kind = unique.dtype.kind
    if kind in "iuSU":  # where different bytes are different values, so that sorting is enough
        order = unique.argsort()
        return unique.take(order), order.argsort().astype(np.int32).take(numbers)
    require_present(unique, numbers, "y")
    if kind in "fO" and _has_fractions(unique):
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete classes in y."
        )
    try:
        classes, ranks = np.unique(unique, return_inverse=True)
    except TypeError as error:
        raise TypeError(f"Unknown label type: the labels in y cannot be sorted: {error}") from error
    return classes, ranks.astype(np.int32).take(numbers)


def _has_fractions(labels: Array) -> bool:
    if labels.dtype.kind == "f":
        return bool((labels != np.floor(labels)).any())
    return any(isinstance(x, float | np.floating) and not float(x).is_integer() for x in labels)
