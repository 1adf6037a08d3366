"""Reading ``y``: class labels of any type become small integers, and responses become floats."""

import warnings
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastkd._core import distinct
from fastkd._input.arrays import Floats, as_points, require_finite
from fastkd._input.sparse import is_sparse
from fastkd.learn.compat import DataConversionWarning
from fastkd.learn.validation import Array, require_length

#: Positions in a sorted array of classes.
Codes: TypeAlias = NDArray[np.int32]


def as_targets(y: Any, n_rows: int) -> Array:
    """``y`` as an array with one entry or one row for each of ``n_rows``."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None")
    if np.ma.is_masked(y):
        raise ValueError("Input y has masked entries")
    targets: Array = y.toarray() if is_sparse(y) else np.asarray(y)
    if targets.dtype.kind == "U" and isinstance(y, list | tuple) and "nan" in targets:
        targets = np.array(y, object)  # NumPy spells out a NaN that it finds among strings
    if targets.dtype.kind == "f" and not hasattr(y, "dtype") and (abs(targets) >= 2**53).any():
        targets = np.array(y, object)  # NumPy rounds integers that no one integer dtype holds
    if targets.dtype.kind == "c":
        raise ValueError("Complex data not supported in y")
    if targets.ndim not in (1, 2) or 0 in targets.shape[1:]:
        raise ValueError(f"y should be a 1d array or one column an output, got {targets.shape}")
    require_length(targets, n_rows, "y")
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
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            DataConversionWarning,
            stacklevel=5,
        )
        return labels[:, 0]
    if labels.ndim == 2 and not several_outputs:
        raise ValueError(f"y should be a 1d array, got an array of shape {labels.shape} instead")
    return labels


def encode_labels(labels: Array) -> tuple[Array, Codes]:
    """The sorted classes of a one-dimensional array, and each label's position among them."""
    numbers = np.empty(len(labels), np.int32)
    if labels.dtype.hasobject:
        first_rows = distinct.number_objects(labels.tolist(), numbers)
    else:
        raw = np.ascontiguousarray(labels).view(np.uint8).reshape(len(labels), -1)
        first_rows = distinct.number_bytes(raw, numbers)
    return _in_sorted_order(labels[first_rows], numbers)


def encode_outputs(y: Any, n_rows: int) -> list[tuple[Array, Codes]]:
    """``encode_labels`` for each output of a classifier's targets."""
    if hasattr(y, "factorize") and y.dtype.kind == "O":
        # pandas numbers its strings and categories without making an object of each.
        require_length(y, n_rows, "y")
        numbers, distinct = y.factorize(use_na_sentinel=False)
        return [_in_sorted_order(np.asarray(distinct), numbers)]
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


def _in_sorted_order(distinct: Array, numbers: Array) -> tuple[Array, Codes]:
    """Check and sort only the ``distinct`` labels, which come in order of first appearance."""
    kind = distinct.dtype.kind
    if kind in "fmMOT":
        if distinct.dtype.hasobject:
            missing = np.array([_is_missing(label) for label in distinct.tolist()])
        else:
            missing = ~np.isfinite(distinct)
        if missing.any():
            row = (numbers == missing.argmax()).argmax()
            raise ValueError(f"Input y contains NaN, infinity or no label, first in row {row}")
    if kind in "fO" and _has_fractions(distinct):
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete classes in y."
        )
    try:
        classes, codes = np.unique(distinct, return_inverse=True)
    except TypeError as error:
        raise TypeError(f"Unknown label type: the labels in y cannot be sorted: {error}") from error
    return classes, codes.astype(np.int32).take(numbers)


def _has_fractions(labels: Array) -> bool:
    if labels.dtype.kind == "f":
        return bool((labels != np.floor(labels)).any())
    return any(isinstance(x, float | np.floating) and not float(x).is_integer() for x in labels)


def _is_missing(label: Any) -> bool:
    # NaN differs from itself, and pandas.NA answers a comparison with NA.
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)
