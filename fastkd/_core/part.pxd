# One immutable part of a forest.

cimport cython
from libc.stdint cimport int32_t, int64_t, intptr_t, uint8_t

from fastkd._core.call cimport Call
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


cdef struct TreeView:  # what a search needs of a part, without the GIL
    void *tree
    const uint8_t *hidden
    const intptr_t *ids
    int64_t first, n_rows
    const int32_t *box_groups
    int64_t work


cdef inline TreeView plain_view(const intptr_t *ids, int64_t first, int64_t n_rows) noexcept:
    return TreeView(NULL, NULL, ids, first, n_rows, NULL, 0)


cdef inline intptr_t id_of(TreeView view, int64_t row) noexcept nogil:
    return view.ids[row] if view.ids else view.first + row


cdef Part removing(Part part, rows)
cdef TreeView view_of(Part part, list readings) except *
cdef int note_work(Part part, TreeView view, Call call) except -1
