"""Selecting from precomputed distances."""

from libc.stdint cimport int64_t

from fastkd._core.call cimport Call, kd_points, kd_poll, kd_status, new_call, points_of, share_isa
from fastkd._core.csr cimport kd_sparse_rows, sparse_rows_of
from fastkd._core.question cimport Question, kd_question

share_isa()


cdef extern from "precomputed/precomputed.h" nogil:
    kd_status kd_select_from_matrix(
        const kd_question *question, const kd_points *distances, int64_t start, int64_t stop,
        kd_poll *poll,
    )
    kd_status kd_select_from_graph(
        const kd_question *question, const kd_sparse_rows *graph, int64_t n_rows, int64_t start,
        int64_t stop, kd_poll *poll,
    )


def select_from_matrix(Question question, matrix, int64_t start, int64_t stop, poll):
    cdef kd_points rows = points_of(matrix)
    cdef kd_question asked = question.resolve(rows.dims, rows.dims, rows.count, start, stop)
    cdef Call call = new_call(poll)
    cdef kd_status status
    with nogil:
        status = kd_select_from_matrix(&asked, &rows, start, stop, &call.poll)
    call.check(status)


def select_from_graph(Question question, graph, int64_t start, int64_t stop, poll):
    cdef kd_sparse_rows rows = sparse_rows_of(graph)
    cdef int64_t n_rows = graph.shape[1]
    cdef kd_question asked = question.resolve(n_rows, n_rows, rows.count, start, stop)
    cdef Call call = new_call(poll)
    cdef kd_status status
    with nogil:
        status = kd_select_from_graph(&asked, &rows, n_rows, start, stop, &call.poll)
    call.check(status)
