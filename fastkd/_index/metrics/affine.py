"""The affine maps that turn weighted, standardised and Mahalanobis distances into plain norms."""

from typing import Any, NamedTuple

import numpy as np

from fastkd._index.metrics.moments import Table
from fastkd._input.arrays import Floats, as_points, require_finite

_EPSILON = float(np.finfo(np.float64).eps)
# Rounding a matrix to float32 moves its eigenvalues by about this much.
_NEGATIVE_NOISE = 1e-6
_HARMLESS_OFFSET = 2.0**20  # deviations, which leaves ten digits


class Affine(NamedTuple):
    """``(x - centre) / deviations * factors @ matrix``, where ``None`` skips a step.

    The deviations are those of ``standardize``, which the metric holds.
    Distances do not depend on the centre. It keeps a large offset from taking the low digits.
    """

    centre: Floats | None = None
    factors: Floats | None = None
    matrix: Floats | None = None


def weigh_axes(table: Table, p: float, w: Any = None) -> Affine:
    """The map under which the ``p``-norm is ``sum(w * abs(v)**p) ** (1 / p)``."""
    if w is None:
        return Affine()
    weights = _non_negative(w, "w", table.n_columns)
    return Affine(table.origin, np.where(weights > 0, weights ** (1 / p), 0.0))


def remove_offsets(table: Table, deviations: Floats) -> Affine:
    """The map that shifts just those columns whose offset would swamp them once divided."""
    swamped = np.abs(table.origin) / _HARMLESS_OFFSET > deviations
    return Affine(np.where(swamped, table.origin, 0.0)) if swamped.any() else Affine()


def equalize_variances(table: Table, V: Any = None) -> Affine:
    """The map for ``seuclidean``. Like a pseudo-inverse, it ignores a column of no variance."""
    if V is None:
        return Affine(table.origin, _reciprocal(table.deviations(ddof=1)))
    return Affine(table.origin, _reciprocal(np.sqrt(_non_negative(V, "V", table.n_columns))))


def whiten(table: Table, V: Any = None, VI: Any = None) -> Affine:
    """The map for ``mahalanobis``, which takes the pseudo-inverse of a singular covariance."""
    if VI is not None:
        if V is not None:
            raise ValueError("Metric 'mahalanobis' takes V or VI in metric_params, not both")
        return Affine(table.origin, None, _square_root(_symmetric(VI, "VI", table.n_columns)))
    if V is None:
        units, covariance = table.covariance()
    else:
        units, covariance = np.ones(table.n_columns), _symmetric(V, "V", table.n_columns)
        _non_negative(covariance.diagonal(), "V's diagonal", table.n_columns)

    # The rank is judged on correlations, so that it does not depend on the columns' units.
    deviations = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
    varying = np.flatnonzero(deviations)
    scales = _reciprocal(deviations * units)
    correlation = covariance[np.ix_(varying, varying)]
    correlation /= deviations[varying]
    correlation /= deviations[varying, None]
    values, vectors = _eigen(correlation, "V")
    kept = values > 0
    root = vectors[:, kept] / np.sqrt(values[kept])
    if not kept.all():
        root = _blind_to(vectors[:, ~kept], root, scales[varying])
    matrix = np.zeros_like(covariance)
    matrix[varying, : root.shape[1]] = root
    return Affine(table.origin, scales, matrix)


def _blind_to(null_vectors: Floats, root: Floats, scales: Floats) -> Floats:
    """``root``, made to ignore offsets at right angles to the data, in the data's own units."""
    scales = scales[:, None] / scales.max()
    # Rounding noise in a column that takes no part would be magnified by that column's scale.
    normals = np.linalg.qr(np.where(np.abs(null_vectors) > 1e-12, null_vectors, 0.0) * scales)[0]
    blind: Floats = root - (normals / scales) @ ((normals * scales).T @ root)
    return blind


def _square_root(matrix: Floats) -> Floats:
    """A matrix ``root`` such that ``root @ root.T`` is ``matrix``."""
    try:
        # Unlike eigenvectors, this stays accurate when the columns' units differ wildly.
        root = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        values, vectors = _eigen(matrix, "VI")
        root = vectors * np.sqrt(values)
    return np.ascontiguousarray(root, np.float64)


def _eigen(matrix: Floats, name: str) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors, with zero for each value that is only rounding noise."""
    values, vectors = np.linalg.eigh(matrix)
    lowest, highest = values.min(initial=0.0), values.max(initial=0.0)
    if lowest < -_NEGATIVE_NOISE * highest:
        raise ValueError(f"{name} must be positive semi-definite, but has a negative eigenvalue")
    noise = max(-2 * lowest, (len(values) + 16) * _EPSILON * highest)
    return np.where(values > noise, values, 0.0), vectors


def as_parameter(values: Any, name: str, shape: tuple[int, ...]) -> Floats:
    """A float64 copy of ``values``, which must be finite and have ``shape``."""
    array = np.array(as_points(values, name), np.float64, order="C")
    if array.shape != shape:
        raise ValueError(
            f"{name} must have shape {shape} for X's {shape[0]} features, got {array.shape}"
        )
    require_finite(array, name)
    return array


def _non_negative(values: Any, name: str, n_columns: int) -> Floats:
    array = as_parameter(values, name, (n_columns,))
    if array.min() < 0:
        raise ValueError(f"{name} cannot contain negative values, but entry {array.argmin()} is")
    return array


def _symmetric(values: Any, name: str, n_columns: int) -> Floats:
    halved = as_parameter(values, name, (n_columns, n_columns)) / 2
    return halved + halved.T


def _reciprocal(deviations: Floats) -> Floats:
    with np.errstate(over="ignore"):
        factors = 1 / np.where(deviations > 0, deviations, np.inf)
    if np.isinf(factors).any():
        raise ValueError(f"Column {factors.argmax()} of X varies too little to divide by")
    return factors
