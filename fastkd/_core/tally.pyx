# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Adding up votes. The rules that say what a vote is worth are in ``neighbors/_targets.py``.

Every array about the votes is contiguous, and has one shape: a row for each query, or else flat,
with query i's votes at ``indptr[i]:indptr[i + 1]``. ``labels`` holds the classes voted for, as
uint8 or int32. A class scores the sum of its votes' non-negative ``weights`` (None counts each as
1), over the entry of ``divisors`` that each of its votes carries (None for 1). The work is
proportional to the number of votes, however many classes there are.

A query with no votes is skipped. Each tally returns the first other query whose first output
rests on no weight at all, or -1.
"""

from cpython.buffer cimport PyBUF_ND, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, isfinite, ldexp
from libc.stdint cimport int32_t, int64_t, intptr_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free

from fastkd._core.call cimport Call, address, new_call

ctypedef fused label_t:
    uint8_t
    int32_t

cdef struct Votes:
    void *values
    Py_ssize_t itemsize, count, n_queries, k
    const intptr_t *indptr  # NULL if every query has k
    const double *weights
    const double *divisors


def leaders(labels, weights, divisors, indptr, Py_ssize_t n_classes, bint running, out):
    """Write each query's leading class as int32, or if ``running`` the leader after every vote.

    Of equal scores the first class leads.
    """
    cdef Votes votes = read_labels(labels, weights, divisors, indptr, n_classes)
    cdef Py_ssize_t size = votes.count if running else votes.n_queries, weightless
    cdef int32_t *winners = <int32_t *>address(out, size * 4, PyBUF_WRITABLE)
    cdef Call call = new_call(None)
    cdef void *totals = zeros(n_classes)
    with nogil:
        if votes.itemsize == 1:
            weightless = lead_each(<uint8_t *>votes.values, votes, totals, running, winners)
        else:
            weightless = lead_each(<int32_t *>votes.values, votes, totals, running, winners)
    free(totals)
    return weightless


def shares(labels, weights, divisors, indptr, Py_ssize_t n_classes, out):
    """Write each class's share of the scores into ``out``, which holds zeros."""
    cdef Votes votes = read_labels(labels, weights, divisors, indptr, n_classes)
    cdef double *table = <double *>address(out, votes.n_queries * n_classes * 8, PyBUF_WRITABLE)
    cdef Call call = new_call(None)
    cdef double *totals = <double *>zeros(n_classes)
    cdef Py_ssize_t weightless
    with nogil:
        if votes.itemsize == 1:
            weightless = share_each(<uint8_t *>votes.values, votes, totals, n_classes, table)
        else:
            weightless = share_each(<int32_t *>votes.values, votes, totals, n_classes, table)
    free(totals)
    return weightless


def means(responses, weights, indptr, Py_ssize_t width, bint running, out):
    """Write each query's mean, or if ``running`` the mean after every vote.

    A vote is ``width`` consecutive float64 ``responses``.
    """
    cdef Votes votes = read_votes(responses, weights, None, indptr)
    cdef const double *values = <double *>address(responses, votes.count * width * 8)
    cdef Py_ssize_t size = votes.count if running else votes.n_queries
    cdef double *table = <double *>address(out, size * width * 8, PyBUF_WRITABLE)
    cdef Py_ssize_t query, start, k, i, weightless = -1
    cdef Call call = new_call(None)
    with nogil:
        for query in range(votes.n_queries):
            start, k = span(&votes, query)
            for i in range(width if k else 0):
                if not mean(
                    values + start * width + i, width, part(votes.weights, start), k,
                    table + (start if running else query) * width + i, running,
                ) > 0 and weightless < 0:
                    weightless = query
    return weightless


def inverse_distances(distances, indptr, bint squared, out):
    """Write each query's smallest distance over each of its distances, counting 0 / 0 as 1."""
    cdef Votes votes = read_votes(distances, distances, None, indptr)
    cdef double *table = <double *>address(out, votes.count * 8, PyBUF_WRITABLE)
    cdef Py_ssize_t query, start, k, j
    cdef double ratio, smallest
    cdef Call call = new_call(None)
    with nogil:
        for query in range(votes.n_queries):
            start, k = span(&votes, query)
            smallest = INFINITY
            for j in range(start, start + k):
                smallest = min(smallest, votes.weights[j])
            for j in range(start, start + k):
                ratio = smallest / votes.weights[j]
                ratio = ratio if ratio < 1 else 1
                table[j] = ratio * ratio if squared else ratio


cdef Py_ssize_t lead_each(
    const label_t *labels, Votes votes, void *totals, bint running, int32_t *out
) noexcept nogil:
    cdef Py_ssize_t query, start, k, weightless = -1
    for query in range(votes.n_queries):
        start, k = span(&votes, query)
        if k == 0:
            continue
        if votes.weights or votes.divisors:
            if not lead_by_weight(
                labels + start, part(votes.weights, start), part(votes.divisors, start), k,
                <double *>totals, out + (start if running else query), running,
            ) > 0 and weightless < 0:
                weightless = query
        elif running:
            lead_by_count(labels + start, k, <int64_t *>totals, out + start)
        else:
            out[query] = lead_by_count(labels + start, k, <int64_t *>totals, NULL)
    return weightless


cdef inline int32_t lead_by_count(
    const label_t *labels, Py_ssize_t k, int64_t *counts, int32_t *running
) noexcept nogil:
    # One integer holds the count above the inverted class, so that a branch-free maximum applies
    # the tie rule. Who leads is as good as random, and a branch on it would often be mispredicted.
    cdef int64_t best = 0, standing
    cdef uint32_t label
    cdef Py_ssize_t j
    for j in range(k):
        label = labels[j]
        standing = counts[label] + (<int64_t>1 << 32)
        counts[label] = standing
        standing |= <uint32_t>~label
        best = standing if standing > best else best
        if running:
            running[j] = <int32_t>~<uint32_t>best
    for j in range(k):
        counts[labels[j]] = 0
    return <int32_t>~<uint32_t>best


cdef inline double lead_by_weight(
    const label_t *labels, const double *weights, const double *divisors, Py_ssize_t k,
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


cdef Py_ssize_t share_each(
    const label_t *labels, Votes votes, double *totals, Py_ssize_t n_classes, double *out
) noexcept nogil:
    cdef Py_ssize_t query, start, k, weightless = -1
    for query in range(votes.n_queries):
        start, k = span(&votes, query)
        if k and not share(
            labels + start, part(votes.weights, start), part(votes.divisors, start), k, totals,
            out + query * n_classes,
        ) > 0 and weightless < 0:
            weightless = query
    return weightless


cdef inline double share(
    const label_t *labels, const double *weights, const double *divisors, Py_ssize_t k,
    double *totals, double *out,
) noexcept nogil:
    """Returns the sum of the scores."""
    cdef double whole = 0, score
    cdef Py_ssize_t j
    for j in range(k):
        totals[labels[j]] += weights[j] if weights else 1
        whole += weights[j] if weights else 1
    if divisors:
        whole = 0
        # A class's first vote moves its score to `out`; its later ones find zero.
        for j in range(k):
            score = totals[labels[j]] / divisors[j]
            whole += score
            out[labels[j]] += score
            totals[labels[j]] = 0
        for j in range(k):
            totals[labels[j]] = out[labels[j]]
    for j in range(k):
        out[labels[j]] = totals[labels[j]] / whole
    for j in range(k):
        totals[labels[j]] = 0
    return whole


cdef inline double mean(
    const double *responses, Py_ssize_t width, const double *weights, Py_ssize_t k, double *out,
    bint running,
) noexcept nogil:
    """Returns the weight behind the first output."""
    cdef double total, mass, weight, unit = 1, scale = 1
    cdef Py_ssize_t j
    while True:
        total = mass = 0
        for j in range(k):
            weight = weights[j] if weights else 1
            total += weight * (responses[j * width] * scale)
            mass += weight
            if running:
                out[j * width] = total / mass * unit
        if isfinite(total) or unit > 1:
            break
        unit, scale = ldexp(1, 64), ldexp(1, -64)  # a sum may overflow where its mean does not
    if running:
        return weights[0] if weights else 1
    out[0] = total / mass * unit
    return mass


cdef inline (Py_ssize_t, Py_ssize_t) span(const Votes *votes, Py_ssize_t query) noexcept nogil:
    """Where a query's votes start, and how many it has."""
    if votes.indptr:
        return votes.indptr[query], votes.indptr[query + 1] - votes.indptr[query]
    return query * votes.k, votes.k


cdef inline const double *part(const double *values, Py_ssize_t start) noexcept nogil:
    return values + start if values else NULL


cdef void *zeros(Py_ssize_t n_classes) except NULL:
    cdef void *totals = calloc(n_classes, 8)
    if totals == NULL:
        raise MemoryError()
    return totals


cdef Votes read_votes(values, weights, divisors, indptr) except *:
    cdef Votes votes
    cdef Py_buffer view
    PyObject_GetBuffer(values, &view, PyBUF_ND)
    cdef int axes = 2 if indptr is None else 1
    votes.values, votes.itemsize = view.buf, view.itemsize
    votes.n_queries = view.shape[0] if view.ndim >= axes else -1
    votes.k = view.shape[1] if view.ndim >= axes == 2 else 1
    PyBuffer_Release(&view)
    if votes.n_queries < 0 or votes.k == 0:
        raise ValueError("a vote needs at least one neighbour")
    votes.count = votes.n_queries * votes.k
    votes.weights = <double *>address(weights, votes.count * 8)
    votes.divisors = <double *>address(divisors, votes.count * 8)
    votes.indptr = NULL
    if indptr is not None:  # it comes straight from a search, so it ascends from 0
        votes.n_queries = len(indptr) - 1
        votes.indptr = <intptr_t *>address(indptr, len(indptr) * sizeof(intptr_t))
        if votes.n_queries < 0 or votes.indptr[votes.n_queries] != votes.count:
            raise ValueError("indptr does not match the votes")
    return votes


cdef Votes read_labels(labels, weights, divisors, indptr, Py_ssize_t n_classes) except *:
    """Labels index memory, and may come from a damaged pickle."""
    cdef Votes votes = read_votes(labels, weights, divisors, indptr)
    address(labels, votes.count * (1 if votes.itemsize == 1 else 4))
    cdef uint32_t top
    if votes.itemsize == 1:
        top = largest(<uint8_t *>votes.values, votes.count)
    else:
        top = largest(<int32_t *>votes.values, votes.count)
    if not top < n_classes < <int64_t>1 << 31:
        raise ValueError("a label is not one of the classes")
    return votes


cdef uint32_t largest(const label_t *labels, Py_ssize_t count) noexcept nogil:
    cdef uint32_t top = 0
    cdef Py_ssize_t i, j
    for i in range(count // 64):
        for j in range(64):  # compilers vectorise a loop of fixed length
            top = max(top, <uint32_t>labels[64 * i + j])
    for i in range(count // 64 * 64, count):
        top = max(top, <uint32_t>labels[i])
    return top
