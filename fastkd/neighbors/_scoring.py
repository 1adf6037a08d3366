"""Scores under scikit-learn's names. Greater is better."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastkd._input.arrays import Array, Floats


class ClassTotals(NamedTuple):
    """For each class, the weight of the rows that are in it, were put in it, and both."""

    actual: Array
    predicted: Array
    right: Array
    #: Positive if any row, of whatever weight, is in the class or was put in it.
    seen: Array


def column_sums(values: Array, weights: Floats | None, rows: slice) -> Floats:
    """The sum of ``values`` over its first axis, which has those ``rows`` of the ``weights``."""
    if weights is None:
        return np.asarray(values.sum(axis=0, dtype=np.int32 if values.dtype == bool else None))
    return np.asarray(np.einsum("i,i...->...", weights[rows], values))


def class_scores(
    score: Callable[[ClassTotals], Floats],
    actual: Array,
    predictions: Array,
    n_classes: int,
    weights: Floats | None,
) -> Floats:
    """The score of each row of ``predictions``, in time that is linear in the rows and classes."""
    present = np.bincount(actual, None, n_classes)
    in_class = present if weights is None else np.bincount(actual, weights, n_classes)

    def totals(predicted: Array) -> ClassTotals:
        counts, right = np.bincount(predicted, None, n_classes), predicted == actual
        return ClassTotals(
            in_class,
            counts if weights is None else np.bincount(predicted, weights, n_classes),
            np.bincount(actual, right if weights is None else right * weights, n_classes),
            present + counts,
        )

    return np.array([score(totals(predicted)) for predicted in predictions])


def _ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, 1.0)


def _mean(values: Floats, weights: Floats) -> Floats:
    mean: Floats = (values * weights).sum(axis=-1) / weights.sum(axis=-1)
    return mean


def _f1(totals: ClassTotals) -> Floats:
    return _ratio(2 * totals.right, totals.actual + totals.predicted)


CLASS_SCORES: dict[str, Callable[[ClassTotals], Floats]] = {
    "accuracy": lambda t: t.right.sum(axis=-1) / t.actual.sum(axis=-1),
    "balanced_accuracy": lambda t: _mean(_ratio(t.right, t.actual), np.sign(t.actual)),
    "f1_macro": lambda t: _mean(_f1(t), np.sign(t.seen)),
    "f1_weighted": lambda t: _mean(_f1(t), t.actual),
    "precision_macro": lambda t: _mean(_ratio(t.right, t.predicted), np.sign(t.seen)),
    "recall_macro": lambda t: _mean(_ratio(t.right, t.actual), np.sign(t.seen)),
}
#: Each class's score. Without a suffix, scikit-learn means that of the class called 1, out of two.
BINARY_SCORES: dict[str, Callable[[ClassTotals], Floats]] = {
    "f1": _f1,
    "precision": lambda t: _ratio(t.right, t.predicted),
    "recall": lambda t: _ratio(t.right, t.actual),
}


def zero_unweighted(responses: Floats, weights: Floats | None) -> Floats:
    """``responses`` with zeros in the rows of no weight, whose no-data markers must not count."""
    return responses if weights is None else np.where(weights[:, None] > 0, responses, 0.0)


def units(responses: Floats) -> Floats:
    """For each output, a power of two in units of which no square overflows or vanishes."""
    _, exponents = np.frexp([np.abs(column).max() for column in responses.T])
    powers: Floats = np.ldexp(0.5, exponents)
    return powers


def r2(mean_square: Floats, responses: Floats, weights: Floats | None) -> Floats:
    """Each output's R^2. A constant one scores 1 if predicted exactly and 0 otherwise."""
    if len(responses) < 2:
        return np.full_like(mean_square, np.nan)
    variance = np.average(np.square(responses - np.average(responses, 0, weights)), 0, weights)
    return np.where(variance > 0, 1 - _ratio(mean_square, variance), mean_square == 0)


class ErrorScore(NamedTuple):
    """A regression score: the loss of one error, and each output's score given its mean loss."""

    loss: Callable[[Floats], Floats]
    score: Callable[[Floats, Floats, Floats | None], Floats]
    #: The score grows with this power of the responses' unit.
    degree: int


ERROR_SCORES = {
    "r2": ErrorScore(np.square, r2, 0),
    "neg_mean_squared_error": ErrorScore(np.square, lambda loss, y, w: -loss, 2),
    "neg_root_mean_squared_error": ErrorScore(np.square, lambda loss, y, w: -np.sqrt(loss), 1),
    "neg_mean_absolute_error": ErrorScore(np.abs, lambda loss, y, w: -loss, 1),
}
