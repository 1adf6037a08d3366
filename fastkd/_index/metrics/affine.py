"""The affine maps that turn weighted, standardised and Mahalanobis distances into plain norms."""

from typing import Any, NamedTuple

import numpy as np

from fastkd._index.metrics.moments import ColumnStatistics
from fastkd._input.arrays import Floats, Indices, as_points, require_finite

_EPSILON = float(np.finfo(np.float64).eps)
# Rounding a matrix to float32 moves its eigenvalues by about this much.
_NEGATIVE_NOISE = 1e-6
# Below this share of the largest, a covariance's eigenvalue has lost half of its digits.
_ILL_CONDITIONED = 1e-8
_HARMLESS_OFFSET = 2.0**20  # deviations, which leaves ten digits


class Affine(NamedTuple):
    """``(x - centre) / deviations * factors @ matrix``, where ``None`` skips a step.

    The deviations are those of ``standardize``, which the metric holds.
    Distances do not depend on the centre. It keeps a large offset from taking the low digits.
    """

    centre: Floats | None = None
    factors: Floats | None = None
    matrix: Floats | None = None


IDENTITY = Affine()


def weigh_axes(columns: ColumnStatistics, p: float, w: Any = None) -> Affine:
    """The map under which the ``p``-norm is ``sum(w * abs(v)**p) ** (1 / p)``."""
    if w is None:
        return Affine()
    weights = as_weights(w, "w", columns.n_columns)
    return Affine(columns.origin, np.where(weights > 0, weights ** (1 / p), 0.0))


def remove_offsets(columns: ColumnStatistics, deviations: Floats) -> Affine:
    """The map that shifts just those columns whose offset would swamp them once divided."""
    swamped = np.abs(columns.origin) / _HARMLESS_OFFSET > deviations
    return Affine(np.where(swamped, columns.origin, 0.0)) if swamped.any() else Affine()


def equalize_variances(columns: ColumnStatistics, V: Any = None) -> Affine:
    """The map for ``seuclidean``. Like a pseudo-inverse, it ignores a column of no variance."""
    if V is None:
        return Affine(columns.origin, _reciprocal(columns.deviations(ddof=1)))
    return Affine(columns.origin, _reciprocal(np.sqrt(as_weights(V, "V", columns.n_columns))))


def whiten(columns: ColumnStatistics, V: Any = None, VI: Any = None) -> Affine:
    """The map for ``mahalanobis``, which takes the pseudo-inverse of a singular covariance."""
    if VI is not None:
        if V is not None:
            raise ValueError("Metric 'mahalanobis' takes V or VI in metric_params, not both")
        return Affine(columns.origin, None, _square_root(_symmetric(VI, "VI", columns.n_columns)))
    if V is None:
        units, covariance = columns.covariance()
    else:
        units, covariance = np.ones(columns.n_columns), _symmetric(V, "V", columns.n_columns)
        as_weights(covariance.diagonal(), "V's diagonal", columns.n_columns)

    # The rank is judged on correlations, so that it does not depend on the columns' units.
    deviations = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
    varying = np.flatnonzero(deviations)
    scales = _reciprocal(deviations * units)
    correlation = covariance[np.ix_(varying, varying)]
    correlation /= deviations[varying]
    correlation /= deviations[varying, None]
    values, vectors = _eigen(correlation, "V")
    if V is None and values.min(initial=1) < _ILL_CONDITIONED * values.max(initial=0):
        values, vectors = _eigen_from_rows(columns, scales, varying)
    kept = values > 0
    root = vectors[:, kept] / np.sqrt(values[kept])
    if not kept.all():
        root = _ignoring(vectors[:, ~kept], root, scales[varying])
    matrix = np.zeros_like(covariance)
    matrix[varying, : root.shape[1]] = root
    return Affine(columns.origin, scales, matrix)


def _eigen_from_rows(
    columns: ColumnStatistics, scales: Floats, varying: Indices
) -> tuple[Floats, Floats]:
    """``_eigen`` of the correlation of the ``varying`` columns, with twice as many digits."""
    _, spreads, directions = np.linalg.svd(columns.factor(scales)[:, varying], full_matrices=False)
    # A direction is noise if rounding the rows could explain it, and a covariance cannot see it.
    margin = (len(spreads) + 16) * _EPSILON
    rounded = np.linalg.norm(directions * (columns.rounding() * scales)[varying], axis=1)
    noise = np.clip(rounded, 64 * margin * spreads[0], np.sqrt(margin) * spreads[0])
    return np.where(spreads > noise, spreads**2, 0.0), directions.T


def _ignoring(null_vectors: Floats, root: Floats, scales: Floats) -> Floats:
    """``root``, made to ignore offsets at right angles to the data, in the data's own units."""
    scales = scales[:, None] / scales.max()
    # Rounding noise in a column that takes no part would be magnified by that column's scale.
    normals = np.linalg.qr(np.where(np.abs(null_vectors) > 1e-12, null_vectors, 0.0) * scales)[0]
    projected: Floats = root - (normals / scales) @ ((normals * scales).T @ root)
    return projected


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


def as_weights(values: Any, name: str, n_columns: int) -> Floats:
    """The same for a number for each column, which must not be negative."""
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
