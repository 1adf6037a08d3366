# Merging two sorted runs of rows.

from libc.stdint cimport int64_t, intptr_t
from libc.string cimport memmove


cdef struct Side:
    intptr_t *indices
    double *distances  # NULL if the answer has none, as may be the next two
    double *sort_keys
    intptr_t *indptr
    double *order  # what the rows are sorted by before their numbers: one of the above, or NULL


cdef inline int64_t merge_run(
    Side ours, Side theirs, int64_t start, int64_t count, int64_t other_start, int64_t other_count,
    int64_t out, int64_t kept,
) noexcept nogil:
    """Write the first `kept` rows of two sorted runs to `ours` from `out`, and return `kept`."""
    cdef int64_t i, j
    while other_count:
        i, j = start + count - 1, other_start + other_count - 1
        if count and follows(ours, i, theirs, j):
            count -= 1
            if count + other_count < kept:
                move(ours, out + count + other_count, ours, i, 1)
        else:
            other_count -= 1
            if count + other_count < kept:
                move(ours, out + count + other_count, theirs, j, 1)
    if out != start:
        move(ours, out, ours, start, count)
    return kept


cdef inline bint follows(Side a, int64_t i, Side b, int64_t j) noexcept nogil:
    if a.order and a.order[i] != b.order[j]:
        return a.order[i] > b.order[j]
    return a.indices[i] > b.indices[j]


cdef inline void move(Side to, int64_t i, Side source, int64_t j, int64_t count) noexcept nogil:
    memmove(to.indices + i, source.indices + j, count * sizeof(intptr_t))
    if to.distances:
        memmove(to.distances + i, source.distances + j, count * sizeof(double))
    if to.sort_keys:
        memmove(to.sort_keys + i, source.sort_keys + j, count * sizeof(double))
