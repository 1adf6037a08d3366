# cython: boundscheck=False, wraparound=False
"""Merging the answers of two searchers that hold different rows under one numbering."""

from cpython.buffer cimport PyBUF_WRITABLE
from libc.stdint cimport int64_t, intptr_t

from fastkd._core.call cimport KD_INTERRUPTED, KD_OK, Call, address, kd_status, new_call


cdef enum:
    ROWS_BETWEEN_POLLS = 1 << 18


def merge_into(answer, other, bint by_row):
    """Add the rows of `other` to `answer`, in place. Both must answer the same request.

    Lists grow, and the k nearest stay k. The order is that of the sort keys, or failing those of
    the distances, unless it is `by_row`.
    """
    cdef bint lists = answer.indptr is not None
    cdef int64_t n_queries = len(answer.indptr) - 1 if lists else answer.indices.shape[0]
    cdef int64_t k = 0 if lists else answer.indices.shape[1]
    cdef int64_t size = answer.indices.size, other_size = other.indices.size if lists else size
    if lists:
        if (other.indptr is None) or (answer.indptr[n_queries], other.indptr[n_queries]) != (size, other_size):
            raise ValueError("the answers do not match")
        size += other_size
        # The system can extend a large array without copying it, and so without twice the memory.
        for array in answer[:3]:
            if array is not None:
                array.resize(size, refcheck=False)
    cdef Side ours = side_of(answer, size, n_queries, by_row)
    cdef Side theirs = side_of(other, other_size, n_queries, by_row)
    if [array is None for array in answer] != [array is None for array in other]:
        raise ValueError("the answers do not match")

    cdef Call call = new_call(None)
    cdef kd_status status = KD_OK
    cdef int64_t query, since_poll = 0
    with nogil:
        # Going backwards, each row is written at or after the place that it is read from.
        for query in range(n_queries - 1, -1, -1):
            if lists:
                since_poll += merge_list(ours, theirs, query)
            else:
                since_poll += merge_run(ours, theirs, query * k, k, query * k, k, query * k, k)
            if since_poll >= ROWS_BETWEEN_POLLS:
                since_poll = 0
                if call.poll.should_stop(call.poll.context):
                    status = KD_INTERRUPTED
                    break
    call.check(status)


cdef Side side_of(answer, int64_t size, int64_t n_queries, bint by_row) except *:
    cdef Side side
    side.indices = <intptr_t *>address(answer.indices, size * sizeof(intptr_t), PyBUF_WRITABLE)
    side.distances = <double *>address(answer.distances, size * 8, PyBUF_WRITABLE)
    side.sort_keys = <double *>address(answer.sort_keys, size * 8, PyBUF_WRITABLE)
    side.indptr = <intptr_t *>address(
        answer.indptr, (n_queries + 1) * sizeof(intptr_t), PyBUF_WRITABLE
    )
    side.order = NULL if by_row else side.sort_keys if side.sort_keys else side.distances
    return side


cdef inline int64_t merge_list(Side ours, Side theirs, int64_t query) noexcept nogil:
    cdef int64_t start = ours.indptr[query], count = ours.indptr[query + 1] - start
    cdef int64_t other_start = theirs.indptr[query]
    cdef int64_t other_count = theirs.indptr[query + 1] - other_start
    ours.indptr[query + 1] += theirs.indptr[query + 1]
    return merge_run(
        ours, theirs, start, count, other_start, other_count, start + other_start,
        count + other_count,
    )
