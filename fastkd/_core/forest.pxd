# A forest's parts. fastkd/_index/forest.py says how they are kept.

cimport cython
from libc.stdint cimport int64_t, intptr_t

from fastkd._core.call cimport Call, kd_points, kd_status
from fastkd._core.question cimport kd_question
from fastkd._core.removed cimport Removed
from fastkd._core.tree cimport TreeCore


@cython.final
@cython.no_gc
cdef class Part:
    cdef readonly object content, ids
    cdef readonly TreeCore tree
    cdef readonly Removed removed
    cdef readonly int64_t first, n_rows, n_live
    cdef const intptr_t *id_table

    cdef int64_t find(self, intptr_t id) noexcept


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
