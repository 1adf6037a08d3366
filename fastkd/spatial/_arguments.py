"""Checks of the arguments that ``KDTree``'s methods take, apart from the points."""

import math
from typing import Any

import numpy as np

from fastkd._input.arrays import Floats, Indices, as_points, require_finite
from fastkd._input.parameters import require_real


def as_ranks(k: Any) -> Indices:
    """``k`` as an array of the same shape: one count, or a list of ranks that start from 1."""
    ranks = np.asarray(k)
    if type(k) is int and 0 < k < 2**31:
        return ranks.astype(np.intp)
    if (
        ranks.dtype.kind not in "iuf"
        or ranks.ndim > 1
        or ranks.size == 0
        or not ((ranks >= 1) & (ranks < 2.0**62) & (ranks == np.floor(ranks))).all()
    ):
        raise ValueError(f"k must be an integer or a sequence of integers, at least 1, got {k!r}")
    return ranks.astype(np.intp)


def as_radii(r: Any, name: str) -> Floats:
    """``r`` as float64, of the same shape. Nothing is within a negative radius."""
    radii = np.asarray(as_points(r, name), np.float64)
    if np.isnan(radii).any():
        raise ValueError(f"{name} must be a number, not NaN or None")
    return radii


def as_radius(r: Any, name: str) -> float:
    """``r`` as one number."""
    if type(r) is float and not math.isnan(r):
        return r
    radii = as_radii(r, name)
    if radii.size != 1:
        raise ValueError(f"{name} must be one number, got shape {radii.shape}")
    return radii.item()


def radius_of_each(r: Any, batch_shape: tuple[int, ...]) -> float | Floats:
    """One radius for all the queries, or one for each."""
    radii = as_radii(r, "r")
    if radii.size == 1:
        return radii.item()
    try:
        return np.broadcast_to(radii, batch_shape).ravel()
    except ValueError:
        raise ValueError(
            f"r must be one number or one for each query, {batch_shape}, got shape {radii.shape}"
        ) from None


def inclusive_radius(distance_upper_bound: Any) -> float:
    """The largest distance that is strictly below the bound."""
    bound = as_radius(distance_upper_bound, "distance_upper_bound")
    if bound < 0:
        raise ValueError(f"distance_upper_bound must not be negative, got {bound}")
    return bound if bound == math.inf else math.nextafter(bound, -math.inf)


def as_weight_pair(
    weights: Any, n_left: int, n_right: int, same_tree: bool
) -> tuple[Floats, Floats] | None:
    """A finite weight for each row of two trees, or None if neither has any."""
    if weights is None:
        return None
    if not isinstance(weights, tuple):
        if not same_tree:
            raise ValueError("Two different trees need a tuple of weights, one for each")
        both = _as_weights(weights, n_left)
        return both, both
    if len(weights) != 2:
        raise ValueError(f"A tuple of weights must hold two arrays, got {len(weights)} items")
    if weights[0] is None and weights[1] is None:
        return None
    return _as_weights(weights[0], n_left), _as_weights(weights[1], n_right)


def _as_weights(weights: Any, n_rows: int) -> Floats:
    if weights is None:
        return np.ones(n_rows)
    values = np.asarray(as_points(weights, "weights"), np.float64)
    if values.shape != (n_rows,):
        raise ValueError(f"weights must have one value for each of {n_rows} rows: {values.shape}")
    require_finite(values, "weights")
    return values


def as_eps(eps: Any) -> float:
    """``eps`` as a relative error."""
    if require_real(eps, "eps") == math.inf:
        raise ValueError("eps must be finite")
    return float(eps)
