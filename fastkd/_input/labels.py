"""Numbering labels of any type, such as classes or groups."""

from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np

from fastkd._core import distinct
from fastkd._input.arrays import Array, is_missing


def number_labels(labels: Array) -> tuple[Array, Array]:
    """The distinct labels in order of first appearance, and each label's position among them."""
    numbers = np.empty(len(labels), np.int32)
    if labels.dtype.hasobject:
        first_rows = distinct.number_objects(labels.tolist(), numbers)
    else:
        raw = np.ascontiguousarray(labels).view(np.uint8).reshape(len(labels), labels.itemsize)
        first_rows = distinct.number_bytes(raw, numbers)
    return labels[first_rows], numbers


def require_present(unique: Array, numbers: Array, name: str) -> None:
    """Raise if any of the ``unique`` labels stands for a missing one."""
    if unique.dtype.kind not in "fmMOT":
        return
    if unique.dtype.hasobject:
        missing = np.array([is_missing(label) for label in unique.tolist()])
    else:
        missing = ~np.isfinite(unique)
    if missing.any():
        row = (numbers == missing.argmax()).argmax()
        raise ValueError(f"Input {name} contains NaN, infinity or no label, first in row {row}")


def as_group_labels(given: Any, name: str) -> Array:
    """One label, or an array of them of any shape, in which equal labels have equal bytes."""
    if np.ma.is_masked(given):
        raise ValueError(f"Input {name} has masked entries")
    labels: Array = np.asarray(given)
    if labels.dtype.kind in "fSU" and not hasattr(given, "dtype"):
        return np.array(given, object)  # NumPy would spell out numbers, or round large integers
    if labels.dtype.kind == "O" and isinstance(given, Set | Mapping | Iterator):
        raise TypeError(
            f"{name} must be a label or a sequence of labels, got a {type(given).__name__}"
        )
    return np.asarray(labels + 0.0) if labels.dtype.kind == "f" else labels  # -0.0 becomes 0.0
