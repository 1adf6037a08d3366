# Sparse rows as C reads them. The caller has checked their structure.

from libc.stdint cimport int32_t, int64_t, intptr_t

from fastkd._core.call cimport address


cdef extern from "base/csr.h" nogil:
    ctypedef struct kd_sparse_rows:
        const intptr_t *indptr
        const int32_t *columns
        const double *values
        int64_t count


cdef inline kd_sparse_rows sparse_rows_of(matrix) except *:
    cdef kd_sparse_rows rows
    rows.count = matrix.shape[0]
    rows.indptr = <intptr_t *>address(matrix.indptr, (rows.count + 1) * sizeof(intptr_t))
    rows.columns = <int32_t *>address(matrix.columns, rows.indptr[rows.count] * 4)
    rows.values = <double *>address(matrix.values, rows.indptr[rows.count] * 8)
    return rows
