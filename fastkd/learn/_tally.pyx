# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Adding up votes. The rules that say what a vote is worth are in ``voting.py``.

Row i of ``labels`` holds the classes that query i's neighbours vote for. A class scores the sum
of its votes' non-negative ``weights`` (None counts each as 1), over the entry of ``divisors``
that each of its votes carries (None for 1). The work is proportional to the number of votes,
however many classes there are.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport calloc, free


def leaders(
    const int32_t[:, ::1] labels,
    const double[:, ::1] weights,
    const double[:, ::1] divisors,
    Py_ssize_t n_classes,
    int32_t[:, ::1] out,
):
    """Write the class that leads after each vote, or only after the last if ``out`` has one column.

    Of equal scores the first class leads. Returns the first row whose first output rests on no
    weight at all, or -1.
    """
    cdef Py_ssize_t n = labels.shape[0], k = labels.shape[1], row, vacant = -1
    cdef Py_ssize_t step = out.shape[1] > 1
    _check(labels, weights, divisors, n_classes)
    if out.shape[0] != n or (out.shape[1] != 1 and out.shape[1] != k):
        raise ValueError("out does not match labels")
    cdef void *totals = calloc(n_classes, sizeof(double))
    if totals == NULL:
        raise MemoryError()
    with nogil:
        if weights is None and divisors is None:
            for row in range(n):
                _lead_by_count(&labels[row, 0], k, <int64_t *>totals, &out[row, 0], step)
        else:
            for row in range(n):
                if not _lead_by_weight(
                    &labels[row, 0], _row(weights, row), _row(divisors, row), k,
                    <double *>totals, &out[row, 0], step,
                ) > 0 and vacant < 0:
                    vacant = row
    free(totals)
    return vacant


def shares(
    const int32_t[:, ::1] labels,
    const double[:, ::1] weights,
    const double[:, ::1] divisors,
    double[:, ::1] out,
):
    """Write each class's share of the scores into ``out``, which holds zeros.

    Returns the first row with no weight at all, or -1.
    """
    cdef Py_ssize_t n = labels.shape[0], k = labels.shape[1], row, vacant = -1
    _check(labels, weights, divisors, out.shape[1])
    if out.shape[0] != n:
        raise ValueError("out does not match labels")
    cdef double *totals = <double *>calloc(out.shape[1], sizeof(double))
    if totals == NULL:
        raise MemoryError()
    with nogil:
        for row in range(n):
            if not _share(
                &labels[row, 0], _row(weights, row), _row(divisors, row), k, totals, &out[row, 0]
            ) > 0 and vacant < 0:
                vacant = row
    free(totals)
    return vacant


def means(
    const double[:, ::1] responses,
    const Py_ssize_t[:, ::1] neighbors,
    const double[:, ::1] weights,
    double[:, :, ::1] out,
):
    """Write the neighbours' mean response after each, or only the last if ``out.shape[1]`` is 1.

    Returns the first row whose first output rests on no weight at all, or -1.
    """
    cdef Py_ssize_t n = neighbors.shape[0], k = neighbors.shape[1], width = responses.shape[1]
    cdef Py_ssize_t row, i, vacant = -1
    cdef const Py_ssize_t *flat = &neighbors[0, 0]
    cdef size_t largest = 0
    _check_shape(weights, n, k)
    if out.shape[0] != n or (out.shape[1] != 1 and out.shape[1] != k) or out.shape[2] != width:
        raise ValueError("out does not match neighbors")
    with nogil:
        for i in range(n * k):
            largest = max(largest, <size_t>flat[i])
    if largest >= <size_t>responses.shape[0]:
        raise ValueError("a neighbour has no response")
    with nogil:
        for row in range(n):
            for i in range(width):
                if not _mean(
                    &responses[0, i], width, &neighbors[row, 0], _row(weights, row), k,
                    &out[row, 0, i], out.shape[1] > 1,
                ) > 0 and vacant < 0:
                    vacant = row
    return vacant


cdef inline void _lead_by_count(
    const int32_t *labels, Py_ssize_t k, int64_t *counts, int32_t *out, Py_ssize_t step
) noexcept nogil:
    # One integer holds the count above the inverted class, so that a branch-free maximum applies
    # the tie rule. Who leads is as good as random, and a branch on it would often be mispredicted.
    cdef int64_t best = 0, standing
    cdef Py_ssize_t j
    for j in range(k):
        counts[labels[j]] += <int64_t>1 << 32
        standing = counts[labels[j]] | <uint32_t>~labels[j]
        best = standing if standing > best else best
        out[j * step] = <int32_t>~<uint32_t>best
    for j in range(k):
        counts[labels[j]] = 0


cdef inline double _lead_by_weight(
    const int32_t *labels, const double *weights, const double *divisors, Py_ssize_t k,
    double *totals, int32_t *out, Py_ssize_t step,
) noexcept nogil:
    """Returns the score behind the first output."""
    cdef double best = 0, first = 0, score
    cdef int32_t leader = 0, label, ahead
    cdef Py_ssize_t j
    for j in range(k):
        label = labels[j]
        totals[label] += weights[j] if weights else 1
        score = totals[label] / divisors[j] if divisors else totals[label]
        ahead = (score > best) | ((score == best) & (label < leader))
        leader ^= (leader ^ label) & -ahead
        best = score if score > best else best
        out[j * step] = leader
        if j * step == 0:
            first = best
    for j in range(k):
        totals[labels[j]] = 0
    return first


cdef inline double _share(
    const int32_t *labels, const double *weights, const double *divisors, Py_ssize_t k,
    double *totals, double *out,
) noexcept nogil:
    """Returns the sum of the scores."""
    cdef double whole = 0
    cdef Py_ssize_t j
    for j in range(k):
        totals[labels[j]] += weights[j] if weights else 1
    for j in range(k):
        # A class's first vote moves its score to `out`; its later ones find zero.
        if divisors:
            totals[labels[j]] /= divisors[j]
        whole += totals[labels[j]]
        out[labels[j]] += totals[labels[j]]
        totals[labels[j]] = 0
    for j in range(k):
        totals[labels[j]] = out[labels[j]] / whole
    for j in range(k):
        out[labels[j]] = totals[labels[j]]
    for j in range(k):
        totals[labels[j]] = 0
    return whole


cdef inline double _mean(
    const double *responses, Py_ssize_t width, const Py_ssize_t *neighbors, const double *weights,
    Py_ssize_t k, double *out, bint running,
) noexcept nogil:
    """Returns the weight behind the first output."""
    cdef double total = 0, mass = 0, weight
    cdef Py_ssize_t j
    for j in range(k):
        weight = weights[j] if weights else 1
        total += weight * responses[neighbors[j] * width]
        mass += weight
        if running:
            out[j * width] = total / mass
    if running:
        return weights[0] if weights else 1
    out[0] = total / mass
    return mass


cdef inline const double *_row(const double[:, ::1] values, Py_ssize_t row) noexcept nogil:
    if values is None:
        return NULL
    return &values[row, 0]


cdef int _check(
    const int32_t[:, ::1] labels,
    const double[:, ::1] weights,
    const double[:, ::1] divisors,
    Py_ssize_t n_classes,
) except -1:
    """Labels index memory, and may come from a damaged pickle."""
    cdef Py_ssize_t n = labels.shape[0], k = labels.shape[1], i
    cdef const int32_t *flat = &labels[0, 0]
    cdef uint32_t largest = 0
    _check_shape(weights, n, k)
    _check_shape(divisors, n, k)
    with nogil:
        for i in range(n * k):
            largest = max(largest, <uint32_t>flat[i])
    if largest >= n_classes or largest >> 31:
        raise ValueError("a label is not one of the classes")
    return 0


cdef int _check_shape(const double[:, ::1] values, Py_ssize_t n, Py_ssize_t k) except -1:
    if k == 0:
        raise ValueError("a vote needs at least one neighbour")
    if values is not None and (values.shape[0] != n or values.shape[1] != k):
        raise ValueError("there must be one weight for each neighbour")
    return 0
