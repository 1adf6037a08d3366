"""The inverted index over sparse rows."""

cimport cython
from libc.stdint cimport int64_t

from fastkd._core.call cimport Call, address, bool, kd_poll, kd_status, new_call, share_isa
from fastkd._core.csr cimport kd_sparse_rows, sparse_rows_of
from fastkd._core.question cimport Question, kd_norm, kd_question

import numpy as np

share_isa()


cdef extern from "sparse/sparse.h" nogil:
    ctypedef struct kd_inverted

    kd_status kd_inverted_plan(
        const kd_sparse_rows *rows, int64_t n_columns, kd_norm norm, bool angular,
        kd_poll *poll, kd_inverted **index, int64_t *size,
    )
    kd_status kd_inverted_fill(kd_inverted *index, void *memory, kd_poll *poll)
    void kd_inverted_free(kd_inverted *index)
    kd_status kd_inverted_search(
        const kd_inverted *index, const kd_question *question, const kd_sparse_rows *queries,
        int64_t start, int64_t stop, kd_poll *poll,
    )


@cython.final
cdef class InvertedCore:
    cdef kd_inverted *index
    cdef int64_t n_rows, n_columns
    cdef object matrix, memory  # the index reads them

    def __cinit__(self, matrix, int norm, bint angular, poll):
        cdef kd_sparse_rows rows = sparse_rows_of(matrix)
        cdef Call call = new_call(poll)
        cdef kd_status status
        self.matrix = matrix
        self.n_rows, self.n_columns = matrix.shape
        cdef int64_t size = 0
        with nogil:
            status = kd_inverted_plan(
                &rows, self.n_columns, <kd_norm>norm, angular, &call.poll, &self.index, &size
            )
        call.check(status)
        self.memory = np.empty(size, np.uint8)  # NumPy asks the system for huge pages
        cdef void *memory = address(self.memory, size)
        with nogil:
            status = kd_inverted_fill(self.index, memory, &call.poll)
        call.check(status)

    def __dealloc__(self):
        kd_inverted_free(self.index)

    def search(self, Question question, queries, int64_t start, int64_t stop, poll):
        if queries.shape[1] != self.n_columns:
            raise ValueError(f"the queries have {queries.shape[1]} columns, not {self.n_columns}")
        cdef kd_sparse_rows rows = sparse_rows_of(queries)
        cdef kd_question asked = question.resolve(
            self.n_rows, self.n_columns, rows.count, start, stop
        )
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = kd_inverted_search(self.index, &asked, &rows, start, stop, &call.poll)
        call.check(status)
