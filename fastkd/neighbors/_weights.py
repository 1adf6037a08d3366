"""What each neighbour's distance makes its vote worth."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fastkd._core import tally
from fastkd._index.metrics.table import is_signed
from fastkd._input.arrays import Floats, Indices
from fastkd._input.parameters import require_choice
from fastkd._input.targets import below_two

Function: TypeAlias = Callable[[Floats], Any]
Weighting: TypeAlias = str | Function | None

_WEIGHTINGS = ("uniform", "distance", "distance_squared")


def needs_distances(weighting: Weighting) -> bool:
    """Whether votes depend on distance. Raises if ``weighting`` is not a valid ``weights``."""
    if weighting is None or (isinstance(weighting, str) and weighting == "uniform"):
        return False
    return callable(weighting) or bool(require_choice(weighting, "weights", _WEIGHTINGS))


def require_weighting_suits(weighting: Weighting, metric: object) -> None:
    """Raise a ``ValueError`` if ``weighting`` would divide by distances that may be negative."""
    if is_signed(metric) and needs_distances(weighting) and not callable(weighting):
        raise ValueError(
            f"weights={weighting!r} cannot be used with metric={metric!r}, whose distances may be "
            "negative. Use 'uniform', or a function of the distances."
        )


def distance_weights(
    distances: Floats, weighting: Weighting, indptr: Indices | None = None
) -> Floats | None:
    """Each neighbour's weight, or None if all are equal. With ``indptr`` the arrays are flat."""
    if weighting is None or weighting == "uniform":
        return None
    if callable(weighting) and indptr is None:
        return _checked(_call(weighting, distances))
    weights = np.empty(distances.shape)
    if callable(weighting):
        for positions in by_count(indptr):
            weights[positions] = _checked(_row_by_row(weighting, distances.take(positions)))
    else:
        # Relative to the nearest, a weight cannot overflow. If that one is at distance 0, the
        # exact matches get 1 and the others 0.
        squared = weighting == "distance_squared"
        tally.inverse_distances(np.ascontiguousarray(distances), indptr, squared, weights)
    return weights


def for_any_rows(weighting: Weighting) -> Weighting:
    """``weighting``, made to give each query the same weights whatever others come with it."""
    return partial(_row_by_row, weighting) if callable(weighting) else weighting


def _row_by_row(function: Function, distances: Floats) -> Floats:
    """A weights ``function`` of each row alone, for rows whose grouping the user did not choose.

    Most functions treat rows alone anyway, and calling one for each row is slow. So a few rows are
    tried alone, and the rest only if that makes a difference. Those few are the first, the last,
    and the two whose own smallest and largest distances differ most from the batch's. This catches
    a function that scales by a statistic of the batch, though not every one that mixes rows.
    """
    weights = _call(function, distances.copy())
    if len(distances) < 2:
        return weights
    tried = {0, len(distances) - 1, int(distances[:, 0].argmax()), int(distances[:, -1].argmin())}
    if all(np.array_equal(_call(function, distances[[i]]), weights[[i]]) for i in tried):
        return weights
    return np.concatenate([_call(function, row[None]) for row in distances])


def _call(function: Function, distances: Floats) -> Floats:
    if (returned := function(distances)) is None:  # which scikit-learn takes as equal weights
        return np.ones(distances.shape)
    weights = np.asarray(returned, dtype=np.float64, order="C")
    if weights.shape != distances.shape:
        raise ValueError(
            f"The weights function must return an array of its argument's shape, "
            f"{distances.shape}, not {weights.shape}"
        )
    return weights


def _checked(weights: Floats) -> Floats:
    """A function's weights, brought into range. Infinite ones take a query's whole vote."""
    if not weights.min() >= 0:
        raise ValueError("The weights function returned a negative weight or NaN")
    infinite = np.isinf(weights)
    if infinite.any():
        weights = np.where(infinite.any(axis=1, keepdims=True), infinite, weights)
    return below_two(weights)


def by_count(indptr: Any) -> Iterator[Indices]:
    """Where the neighbours are of the queries that have equally many, a row for each query."""
    counts = np.diff(indptr)
    order = np.argsort(counts, kind="stable")
    for members in np.split(order, 1 + np.flatnonzero(np.diff(counts[order]))):
        if count := counts[members[0]]:
            yield indptr[members, None] + np.arange(count)
