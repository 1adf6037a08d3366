"""Kernel densities and outlier factors from a matrix of distances, by their definitions."""

import math

import numpy as np

#: The logarithm of each kernel, at a distance of ``u`` bandwidths.
LOG_KERNELS = {
    "gaussian": lambda u: -u * u / 2,
    "exponential": lambda u: -u,
    "tophat": lambda u: np.log(1.0 * (u < 1)),
    "epanechnikov": lambda u: np.log(np.maximum(1 - u * u, 0)),
    "linear": lambda u: np.log(np.maximum(1 - u, 0)),
    "cosine": lambda u: np.log(np.where(u < 1, np.cos(np.minimum(u, 1) * np.pi / 2), 0)),
}
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(150)


def log_integral(kernel, dims):
    """That of a kernel over Euclidean space, by quadrature over the radius."""
    end = {"gaussian": 20, "exponential": 150}.get(kernel, 1)
    radii = (_NODES + 1) * end / 2
    along = _NODE_WEIGHTS @ (np.exp(LOG_KERNELS[kernel](radii)) * radii ** (dims - 1)) * end / 2
    return math.log(along * 2 * math.pi ** (dims / 2) / math.gamma(dims / 2))


def log_densities(distances, dims, kernel, bandwidth, weights=None):
    """``distances`` has a row for each query."""
    weights = np.ones(distances.shape[1]) if weights is None else np.asarray(weights, float)
    with np.errstate(divide="ignore", over="ignore"):
        terms = LOG_KERNELS[kernel](distances / bandwidth) + np.log(weights)
    divisor = math.log(weights.sum()) + log_integral(kernel, dims) + dims * math.log(bandwidth)
    return np.logaddexp.reduce(terms.astype(np.longdouble), axis=1).astype(float) - divisor


def outlier_factors(training, queries, padding=1e-10):
    """Each argument has the distances and the numbers of some rows' k nearest training rows."""

    def density(distances, rows):
        reaches = [max(distance, training[0][row][-1]) for distance, row in zip(distances, rows)]
        return 1 / (np.mean(reaches) + padding)

    of_rows = np.array([density(*found) for found in zip(*training)])
    return np.array([of_rows[rows].mean() / density(d, rows) for d, rows in zip(*queries)])
