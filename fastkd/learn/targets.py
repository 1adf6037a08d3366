"""Reading ``y``: class labels of any type become small integers, and responses become floats."""

import warnings
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastkd.learn.compat import DataConversionWarning
from fastkd.learn.validation import Array, require_length
from fastkd.search.arrays import Floats
from fastkd.search.sparse import is_sparse

#: Positions in a sorted array of classes.
Codes: TypeAlias = NDArray[np.int32]


def as_targets(y: Any, n_rows: int) -> Array:
    """``y`` as an array with one entry or one row for each of ``n_rows``."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None")
    if np.ma.is_masked(y):
        raise ValueError("Input y has masked entries")
    targets: Array = y.toarray() if is_sparse(y) else np.asarray(y)
    if targets.dtype.kind == "c":
        raise ValueError("Complex data not supported in y")
    if targets.ndim not in (1, 2) or 0 in targets.shape[1:]:
        raise ValueError(f"y should be a 1d array or one column an output, got {targets.shape}")
    require_length(targets, n_rows, "y")
    return targets


def as_responses(y: Any, n_rows: int) -> Floats:
    """A private float64 copy of a regressor's targets."""
    targets = as_targets(y, n_rows)
    try:
        responses = np.array(targets, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"A regressor's y must hold numbers, none missing: {error}") from error
    _require_finite(responses)
    return responses


def as_labels(y: Any, n_rows: int, *, several_outputs: bool = False) -> Array:
    """A classifier's targets: one-dimensional, or two if ``several_outputs`` are allowed."""
    labels = as_targets(y, n_rows)
    if labels.shape[1:] == (1,):
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            DataConversionWarning,
            stacklevel=4,
        )
        return labels[:, 0]
    if labels.ndim == 2 and not several_outputs:
        raise ValueError(f"y should be a 1d array, got an array of shape {labels.shape} instead")
    return labels


def encode_labels(labels: Array) -> tuple[Array, Codes]:
    """The sorted classes of a one-dimensional array, and each label's position among them."""
    kind = labels.dtype.kind
    if kind == "f":
        _require_finite(labels)
        if (labels != np.floor(labels)).any():
            raise ValueError(_CONTINUOUS)
    if kind in "biuf" and labels.min().item() >= -(2**31) and labels.max().item() < 2**31:
        lowest = int(labels.min())
        if int(labels.max()) - lowest < max(len(labels), 2**10):
            return _encode_by_counting(labels, lowest)
    if kind in "OSTU":
        return _encode_by_hashing(labels)
    if kind in "mM" and np.isnat(labels).any():
        raise ValueError(f"Input y contains NaT, first in row {np.isnat(labels).argmax()}")
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, codes.astype(np.int32)


_CONTINUOUS = "Unknown label type: continuous. A classifier needs discrete classes in y."


def _encode_by_counting(labels: Array, lowest: int) -> tuple[Array, Codes]:
    """Whole numbers in a narrow range need no sort."""
    offsets = labels.astype(np.intp, copy=False)
    if lowest:
        offsets = offsets - lowest
    present = np.bincount(offsets) > 0
    classes = (np.flatnonzero(present) + lowest).astype(labels.dtype)
    return classes, (np.cumsum(present, dtype=np.int32) - np.int32(1)).take(offsets)


def _encode_by_hashing(labels: Array) -> tuple[Array, Codes]:
    """Strings and objects are slow to compare, so only the distinct ones are sorted."""
    items = labels.tolist()
    distinct = set(items)
    for label in distinct:
        if _is_missing(label):
            row = next(row for row, item in enumerate(items) if _is_missing(item))
            raise ValueError(f"Input y contains NaN or a missing label, first in row {row}")
        if isinstance(label, float | np.floating) and not float(label).is_integer():
            raise ValueError(_CONTINUOUS)
    try:
        ordered = sorted(distinct)
    except TypeError as error:
        raise TypeError(f"Unknown label type: the labels in y cannot be sorted: {error}") from error
    positions = {label: code for code, label in enumerate(ordered)}
    classes = np.empty(len(ordered), labels.dtype)
    for label, code in positions.items():
        classes[code] = label
    return classes, np.fromiter(map(positions.__getitem__, items), np.int32, len(items))


def _is_missing(label: Any) -> bool:
    # NaN differs from itself, and pandas.NA answers a comparison with NA.
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def _require_finite(targets: Array) -> None:
    finite = np.isfinite(targets)
    if not finite.all():
        row = np.argwhere(~finite)[0, 0]
        raise ValueError(f"Input y contains NaN or infinity, first in row {row}")
