# A forest. fastkd/_index/forest.py says how its parts are kept.

cimport cython
from libc.stdint cimport int64_t

from fastkd._core.call cimport Call, kd_points, kd_status
from fastkd._core.question cimport kd_question


@cython.final
@cython.no_gc
cdef class ForestCore:
    cdef readonly tuple parts
    cdef readonly int64_t n_rows, n_live, dims

    cpdef Py_ssize_t n_kept(self, int64_t n_new, int64_t smallest)
    cdef ForestCore with_tree_of(self, const kd_points *points, Call call)
    cdef kd_status answer(
        self, const kd_question *question, const kd_points *queries, Call call
    ) except *
