"""Questions: what to find for each query, and the arrays that take the answers."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE
from cpython.tuple cimport PyTuple_GetItem
from libc.stdint cimport int32_t, int64_t, intptr_t, uint8_t

from fastkd._core.call cimport KD_MAX_ROWS, address

from numpy import ndarray


NEAREST, LIST, COUNT = <int>KD_NEAREST, <int>KD_LIST, <int>KD_COUNT
L1, L2, LINF, LP = <int>KD_L1, <int>KD_L2, <int>KD_LINF, <int>KD_LP
HAMMING, INNER, QUADRATIC = <int>KD_HAMMING, <int>KD_INNER, <int>KD_QUADRATIC
BOX = <int>KD_BOX


@cython.final
cdef class Question:
    """A `Request` and the `Answer` to fill, as C reads them.

    It holds their arrays, whose sizes it checks, so that C stays inside them. Lists that have both
    an `indptr` and `counts` may leave gaps. Given `starts`, the answer is a draft (csrc/fastkd.h).
    """

    def __cinit__(self, request, answer, starts=None):
        cdef kd_question *asked = &self.asked
        cdef int64_t n_queries = request.queries.shape[0], size = 0
        # As plain tuples these unpack without an iterator.
        norm, asked.metric.p, asked.metric.squared, self.period, self.forms = request.kernel[:]
        self.hidden, own_rows, groups, in_group, not_in_group, tree_groups = request.filter[:]
        indices, distances, sort_keys, indptr, counts = answer[:]
        radius = request.radius
        self.n_queries = n_queries
        self.arrays = radius, own_rows, in_group, not_in_group, answer, starts

        asked.goal, asked.metric.norm = <kd_goal><int>request.goal, <kd_norm><int>norm
        if asked.metric.norm in (KD_QUADRATIC, KD_BOX):
            asked.metric.form_rows = max(1, self.forms.shape[1])
        asked.own_rows = <intptr_t *>address(own_rows, n_queries * sizeof(intptr_t))
        if in_group is not None or not_in_group is not None:
            self.groups, self.tree_groups = groups.numbers, tree_groups
            asked.in_group = group_choice(in_group, n_queries, &self.in_group)
            asked.not_in_group = group_choice(not_in_group, n_queries, &self.not_in_group)
        if isinstance(radius, ndarray):
            asked.radii, asked.radius_step = <double *>address(radius, n_queries * 8), 1
        else:
            self.radius, asked.radii = radius, &self.radius

        if asked.goal == KD_COUNT:
            asked.counts = integers(counts, n_queries)
            return
        if asked.goal == KD_LIST and starts is not None:
            size, asked.by_row = len(indices), request.by_row
            asked.counts = integers(counts, n_queries)
            asked.draft = kd_draft(
                <int32_t *>address(indices, size * 4, PyBUF_WRITABLE), integers(starts, n_queries), 0, size
            )
        elif asked.goal == KD_LIST:
            asked.by_row, asked.offsets = request.by_row, integers(indptr, n_queries + 1)
            size = asked.offsets[n_queries]
            asked.lengths = <intptr_t *>address(counts, n_queries * sizeof(intptr_t))
        else:
            asked.k, asked.eps = request.k, request.eps
            size = n_queries * asked.k
            if asked.k < 1:
                raise ValueError("k must be at least 1")
        if not asked.draft.starts:
            asked.indices = integers(indices, size)
        asked.distances = <double *>address(distances, size * 8, PyBUF_WRITABLE)
        asked.sort_keys = <double *>address(sort_keys, size * 8, PyBUF_WRITABLE)

    cdef kd_question resolve(
        self, int64_t n_rows, int64_t dims, int64_t n_queries, int64_t start, int64_t stop
    ) except *:
        """The question as C reads it, for an engine and a batch of these sizes."""
        if not 0 <= start <= stop <= n_queries == self.n_queries or stop - start > KD_MAX_ROWS:
            raise ValueError("the queries do not match the question")
        cdef kd_question asked = self.asked
        # Threads share a draft in proportion to their queries.
        cdef int64_t each = asked.draft.end // max(n_queries, 1)
        asked.draft.first, asked.draft.end = start * each, stop * each
        asked.metric.period = <double *>address(self.period, dims * 8)
        asked.metric.forms = <double *>address(
            self.forms, n_queries * asked.metric.form_rows * dims * 8
        )
        asked.hidden = <uint8_t *>address(self.hidden, n_rows)
        asked.groups = <int32_t *>address(self.groups, n_rows * 4)
        return asked


cdef kd_group_choice group_choice(chosen, int64_t n_queries, int32_t *place_for_one) except *:
    if chosen is None or isinstance(chosen, ndarray):
        return kd_group_choice(<int32_t *>address(chosen, n_queries * 4), chosen is not None)
    place_for_one[0] = chosen
    return kd_group_choice(place_for_one, 0)


cdef intptr_t *integers(array, int64_t count) except? NULL:
    if array is None:
        raise ValueError("the answer lacks an array that the request needs")
    return <intptr_t *>address(array, count * sizeof(intptr_t), PyBUF_WRITABLE)


cdef kd_metric minkowski_metric(kernel, int64_t dims) except *:
    # Indexing a named tuple would look up its method.
    norm, p = <object>PyTuple_GetItem(kernel, 0), <object>PyTuple_GetItem(kernel, 1)
    squared, period = <object>PyTuple_GetItem(kernel, 2), <object>PyTuple_GetItem(kernel, 3)
    return kd_metric(<kd_norm><int>norm, p, squared, <double *>address(period, dims * 8), NULL, 0)
