# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The means behind outlier factors, without the temporary arrays that NumPy would gather."""

from libc.float cimport DBL_MAX
from libc.stdint cimport intptr_t

from fastkd._core.call cimport Call, address, new_call

import numpy as np


def neighbor_means(const double[::1] values, const intptr_t[:, ::1] neighbors, floors):
    """For each query, the mean of its neighbours' non-negative `values`.

    Each is first raised to its entry in `floors`, which is None or has the shape of `neighbors`.
    """
    cdef Py_ssize_t n_queries = neighbors.shape[0], k = neighbors.shape[1], query, j
    cdef const double *lowest = <double *>address(floors, n_queries * k * 8)
    cdef size_t row, n_rows = values.shape[0], highest_row = 0
    cdef double total, value, share = 1.0 / k  # dividing first keeps the sum in range
    means = np.empty(n_queries)
    cdef double[::1] out = means
    cdef Call call = new_call(None)
    with nogil:
        for query in range(n_queries):
            total = 0
            for j in range(k):
                row = neighbors[query, j]
                highest_row = max(highest_row, row)
                value = values[row] if row < n_rows else 0
                total += share * (max(value, lowest[query * k + j]) if lowest else value)
            out[query] = min(total, DBL_MAX)
    if highest_row >= n_rows:
        raise ValueError("a neighbour has no value")
    return means
