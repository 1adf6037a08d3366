# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The between-class and within-class scatter of weighted neighbourhoods."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t

from fastkd._core.call cimport Call, new_call

import numpy as np


def scatter(
    const double[:, ::1] points,
    const int32_t[::1] labels,
    Py_ssize_t n_classes,
    const Py_ssize_t[:, ::1] neighbors,
    const double[:, ::1] distances,
    double[:, :, ::1] between,
    double[:, :, ::1] within,
):
    """Fill ``between`` and ``within``, which hold zeros, and return the most classes met.

    For each class met by query i, a row of ``between[i]`` becomes its mean's offset from the
    overall mean times the root of its share of the weight, so B is that matrix's Gram matrix.
    ``within[i]`` becomes W's lower triangle, or its diagonal if it has one row. It may have none.

    ``neighbors`` must be rows of ``points``, and ``labels`` below ``n_classes``.
    """
    cdef Py_ssize_t size = neighbors.shape[1], dims = points.shape[1]
    cdef Py_ssize_t[::1] slot_of_class = np.full(n_classes, -1, np.intp)
    cdef Py_ssize_t[::1] slots = np.empty(size, np.intp)
    cdef double[::1] weights = np.empty(size), shares = np.empty(size), scratch = np.empty(dims)
    cdef double[:, ::1] offsets = np.empty((size, dims))
    cdef Py_ssize_t query, i, j, row, met, most = 0
    cdef const double *point
    cdef const double *origin
    cdef Call call = new_call(None)
    with nogil:
        for query in range(neighbors.shape[0]):
            _tricube(&distances[query, 0], size, &weights[0])
            # Offsets from a member keep their digits, however far from zero the data lie.
            origin = &points[neighbors[query, 0], 0]
            met = 0
            for i in range(size):
                row = neighbors[query, i]
                point = &points[row, 0]
                for j in range(dims):
                    offsets[i, j] = point[j] - origin[j]
                if slot_of_class[labels[row]] < 0:
                    slot_of_class[labels[row]] = met
                    met += 1
                slots[i] = slot_of_class[labels[row]]
            for i in range(size):
                slot_of_class[labels[neighbors[query, i]]] = -1
            most = max(most, met)

            _class_means(offsets, &weights[0], &slots[0], met, &shares[0], &between[query, 0, 0])
            if within.shape[1]:
                for i in range(size):
                    for j in range(dims):
                        scratch[j] = offsets[i, j] - between[query, slots[i], j]
                    _add_square(
                        &scratch[0], weights[i], within.shape[1], dims, &within[query, 0, 0]
                    )
            _centre(&between[query, 0, 0], &shares[0], met, dims)
    return most


cdef void _tricube(const double *distances, Py_ssize_t size, double *weights) noexcept nogil:
    """Weights that fall to zero at the last distance and sum to 1; equal if all would vanish."""
    cdef double radius = distances[size - 1], total = 0, ratio
    cdef Py_ssize_t i
    if distances[0] < radius:
        for i in range(size):
            ratio = distances[i] / radius
            ratio = 1 - ratio * ratio * ratio
            weights[i] = ratio * ratio * ratio
            total += weights[i]
    for i in range(size):
        weights[i] = weights[i] / total if total > 0 else 1.0 / size


cdef void _class_means(
    const double[:, ::1] offsets, const double *weights, const Py_ssize_t *slots, Py_ssize_t met,
    double *shares, double *means,
) noexcept nogil:
    cdef Py_ssize_t dims = offsets.shape[1], i, j
    for i in range(met):
        shares[i] = 0
    for i in range(offsets.shape[0]):
        shares[slots[i]] += weights[i]
        for j in range(dims):
            means[slots[i] * dims + j] += weights[i] * offsets[i, j]
    for i in range(met):
        if shares[i] > 0:
            for j in range(dims):
                means[i * dims + j] /= shares[i]


cdef inline void _add_square(
    const double *vector, double weight, Py_ssize_t rows, Py_ssize_t dims, double *total
) noexcept nogil:
    """Add the lower triangle of the weighted outer product, or its diagonal if ``rows`` is 1."""
    cdef Py_ssize_t i, j
    cdef double weighted
    if rows == 1:
        for j in range(dims):
            total[j] += weight * vector[j] * vector[j]
    else:
        for i in range(dims):
            weighted = weight * vector[i]
            for j in range(i + 1):
                total[i * dims + j] += weighted * vector[j]


cdef void _centre(
    double *means, const double *shares, Py_ssize_t met, Py_ssize_t dims
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double overall
    for j in range(dims):
        overall = 0
        for i in range(met):
            overall += shares[i] * means[i * dims + j]
        for i in range(met):
            means[i * dims + j] = sqrt(shares[i]) * (means[i * dims + j] - overall)
