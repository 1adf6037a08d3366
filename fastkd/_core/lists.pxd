from libc.stdint cimport int32_t, int64_t, intptr_t


ctypedef fused drafted:
    int32_t
    double

ctypedef fused listed:
    intptr_t
    double


cdef inline int64_t copy_lists(
    const drafted *draft, const intptr_t *starts, listed *to, const intptr_t *offsets,
    int64_t first_query, int64_t end_query,
) noexcept nogil:
    """Copy the lists that a draft holds to their places. Returns how many it does not hold."""
    cdef int64_t query, i, shift, n_missing = 0
    for query in range(first_query, end_query):
        shift = starts[query] - offsets[query]
        n_missing += starts[query] < 0
        if starts[query] >= 0:
            for i in range(offsets[query], offsets[query + 1]):
                to[i] = <listed>draft[i + shift]
    return n_missing
