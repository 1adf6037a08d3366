"""``outlier_label``: what a radius classifier predicts for a query that has no neighbour."""

from typing import Any

import numpy as np

from fastkd._calls import warn
from fastkd._input.arrays import Array, Indices
from fastkd.neighbors._fitted import Fitted


def label_outliers(state: Fitted, vote: Any, out: Any, rows: Indices) -> None:
    """Fill in the ``rows`` of ``out`` whose queries have no neighbour, or raise."""
    labels = state.learned["outlier_label_"]
    if labels is None:
        raise ValueError(
            f"No neighbors found for test samples {rows}, so they have no class. "
            "Use a larger radius, give an outlier_label, or remove them."
        )
    for classes, label, output in zip(state.classes, labels, vote.each_output(out), strict=True):
        is_label = classes.names == label
        if not is_label.any():
            warn(
                f"Outlier label {label} is not in training classes. "
                "All class probabilities of outliers will be assigned with 0."
            )
        output[rows] = label if output.ndim == 1 else is_label


def prediction_dtype(state: Fitted) -> np.dtype[Any]:
    """The dtype of ``y``, or a wider one that also holds the labels of outliers."""
    dtype = state.classes[0].names.dtype
    if not (outlier_labels := state.learned.get("outlier_label_")):
        return dtype
    for given in map(np.asarray, outlier_labels):
        with np.errstate(invalid="ignore"):
            if dtype.kind != "O" and given.astype(dtype) != given:
                dtype = np.promote_types(dtype, given.dtype)
    # Integers may have been promoted to floats, which round the largest.
    names = [output.names for output in state.classes] if dtype.kind == "f" else []
    return np.dtype(object) if any(n.astype(dtype).tolist() != n.tolist() for n in names) else dtype


def require_like(label: Any, classes: Array) -> None:
    """Raise unless ``label`` is one value, of a kind that an array of ``classes`` could hold."""
    if np.ndim(label):
        raise TypeError(f"An outlier_label is supposed to be a scalar, got {label}")
    kinds = {np.asarray(label).dtype.kind, classes.dtype.kind}
    if classes.dtype.kind != "O" and len(kinds) > 1 and kinds - set("biuf") and kinds - set("UT"):
        raise TypeError(
            f"The dtype of outlier_label {label!r} is inconsistent with classes {classes} in y."
        )
