"""Questions: what to find for each query, and the arrays that take the answers."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE
from cpython.tuple cimport PyTuple_GetItem
from libc.stdint cimport int64_t, intptr_t, uint8_t

from fastkd._core.call cimport KD_MAX_ROWS, address


L1, L2, LINF, LP = <int>KD_L1, <int>KD_L2, <int>KD_LINF, <int>KD_LP
HAMMING, QUADRATIC = <int>KD_HAMMING, <int>KD_QUADRATIC


@cython.final
cdef class Question:
    """Holds its arrays, whose sizes it checks, so that C stays inside them."""

    cdef kd_question resolve(
        self, int64_t n_rows, int64_t dims, int64_t n_queries, int64_t start, int64_t stop
    ) except *:
        """The question as C reads it, for an engine and a batch of these sizes."""
        if not 0 <= start <= stop <= n_queries == self.n_queries or stop - start > KD_MAX_ROWS:
            raise ValueError("the queries do not match the question")
        cdef kd_question asked = self.asked
        asked.metric.period = <double *>address(self.period, dims * 8)
        asked.metric.forms = <double *>address(
            self.forms, n_queries * asked.metric.form_rows * dims * 8
        )
        asked.hidden = <uint8_t *>address(self.hidden, n_rows)
        return asked

    cdef int set_radii(self, radii) except -1:
        cdef int64_t count = radii.size
        if count not in (1, self.n_queries):
            raise ValueError(f"expected one radius, or one for each of {self.n_queries} queries")
        self.asked.radii = <double *>address(radii, count * 8)
        self.asked.radius_step = count != 1
        return 0

    cdef int set_outputs(self, int64_t size, indices, distances, sort_keys) except -1:
        self.asked.indices = <intptr_t *>address(indices, size * sizeof(intptr_t), PyBUF_WRITABLE)
        self.asked.distances = <double *>address(distances, size * 8, PyBUF_WRITABLE)
        self.asked.sort_keys = <double *>address(sort_keys, size * 8, PyBUF_WRITABLE)
        return 0


cdef kd_metric minkowski_metric(kernel, int64_t dims) except *:
    # Indexing a named tuple would look up its method.
    norm, p = <object>PyTuple_GetItem(kernel, 0), <object>PyTuple_GetItem(kernel, 1)
    squared, period = <object>PyTuple_GetItem(kernel, 2), <object>PyTuple_GetItem(kernel, 3)
    return kd_metric(<kd_norm><int>norm, p, squared, <double *>address(period, dims * 8), NULL, 0)


cdef Question ask(kd_goal goal, int64_t n_queries, kernel, exclusion, arrays):
    cdef Question question = Question.__new__(Question)
    cdef kd_question *asked = &question.asked
    # As plain tuples these unpack without an iterator.
    norm, asked.metric.p, asked.metric.squared, question.period, question.forms = kernel[:]
    question.hidden, own_rows = exclusion[:]
    question.n_queries = n_queries
    question.arrays = arrays, own_rows
    asked.goal = goal
    asked.metric.norm = <kd_norm><int>norm
    if asked.metric.norm == KD_QUADRATIC:
        asked.metric.form_rows = max(1, question.forms.shape[1])
    asked.own_rows = <intptr_t *>address(own_rows, n_queries * sizeof(intptr_t))
    return question


def ask_nearest(
    kernel, exclusion, double radius, double eps, indices, distances, sort_keys
):
    cdef int64_t n_queries, k
    n_queries, k = indices.shape
    cdef Question question = ask(
        KD_NEAREST, n_queries, kernel, exclusion, (indices, distances, sort_keys)
    )
    question.radius = radius
    question.asked.radii = &question.radius
    question.asked.k = k
    question.asked.eps = eps
    if k < 1:
        raise ValueError("k must be at least 1")
    question.set_outputs(n_queries * k, indices, distances, sort_keys)
    return question


def ask_count(kernel, exclusion, radii, counts):
    cdef Question question = ask(KD_COUNT, len(counts), kernel, exclusion, (radii, counts))
    question.set_radii(radii)
    question.asked.counts = <intptr_t *>address(
        counts, question.n_queries * sizeof(intptr_t), PyBUF_WRITABLE
    )
    return question


def ask_list(kernel, exclusion, radii, indptr, bint by_row, indices, distances):
    cdef Question question = ask(
        KD_LIST, len(indptr) - 1, kernel, exclusion, (radii, indptr, indices, distances)
    )
    question.set_radii(radii)
    question.asked.by_row = by_row
    question.asked.offsets = <intptr_t *>address(indptr, len(indptr) * sizeof(intptr_t))
    question.set_outputs(question.asked.offsets[question.n_queries], indices, distances, None)
    return question
