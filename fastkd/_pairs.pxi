# The binding of csrc/pairs.h, and SciPy's containers of pairs.

cdef extern from "pairs.h" nogil:
    ctypedef struct kd_pair:
        pass
    ctypedef struct kd_pairs:
        kd_pair *items
        int64_t count, capacity

    kd_status kd_tree_join(
        const kd_tree *tree, const kd_metric *metric, double radius, kd_pairs *pairs, kd_poll *poll
    )
    kd_status kd_sort_pairs(
        const kd_pairs *pairs, int64_t n_rows, int32_t *scratch, intptr_t *sorted, kd_poll *poll
    )


def close_pairs(TreeCore core, kernel, double radius, int64_t capacity, poll):
    """The sorted pairs within `radius`. If `capacity` is too few, the search runs twice."""
    cdef kd_metric metric = minkowski_metric(kernel, core.tree.dims)
    cdef Call call = Call(poll)
    cdef kd_status status
    found = np.empty((capacity, 2), np.int32)
    cdef kd_pairs pairs = kd_pairs(<kd_pair *>address(found, found.nbytes), 0, capacity)
    with nogil:
        status = kd_tree_join(&core.tree, &metric, radius, &pairs, &call.poll)
    call.check(status)
    if pairs.count > capacity:
        del found
        return close_pairs(core, kernel, radius, pairs.count, poll)
    scratch, ordered = np.empty(pairs.count, np.int32), np.empty((pairs.count, 2), np.intp)
    cdef int32_t *lows = <int32_t *>address(scratch, scratch.nbytes)
    cdef intptr_t *output = <intptr_t *>address(ordered, ordered.nbytes)
    with nogil:
        status = kd_sort_pairs(&pairs, core.tree.n_rows, lows, output, &call.poll)
    call.check(status)
    return ordered


def pair_set(const intptr_t[:, ::1] pairs, Py_ssize_t n_rows):
    """The rows of `pairs` as a set of tuples."""
    cdef set found = set()
    cdef Py_ssize_t i
    for i in range(pairs.shape[0]):
        if i == 0 or pairs[i, 0] != pairs[i - 1, 0]:
            low = pairs[i, 0]
            PyErr_CheckSignals()
        found.add((low, pairs[i, 1]))
    return found
