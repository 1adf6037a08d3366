# The kd-tree. Only tree.pyx links its C, so other modules reach that through TreeCore's methods.

cimport cython
from libc.stdint cimport int32_t, int64_t, intptr_t, uint8_t

from fastkd._core.call cimport Call, bool, kd_dtype, kd_points, kd_poll, kd_status
from fastkd._core.question cimport kd_question


cdef extern from "tree/tree.h" nogil:
    const int64_t KD_ROOT

    ctypedef struct kd_tree:
        kd_dtype dtype
        int64_t n_rows, dims, n_leaves
        int depth
        bool has_tiny
        void *leaves
        int32_t *rows

cdef extern from "tree/visible.h" nogil:
    ctypedef struct kd_visible:
        kd_tree tree
        int32_t *box_groups

cdef extern from "tree/weights.h" nogil:
    int64_t kd_weights_size(const kd_tree *tree)

cdef extern from "tree/cells.h" nogil:
    ctypedef struct kd_cells:
        bool wide
        double scale
        intptr_t *owners
        double *keys
        double *bounds


@cython.final
cdef class TreeCore:
    cdef kd_tree tree
    cdef kd_visible *visible  # NULL unless this is a `visible_view`
    cdef object memory, source, group_starts, positions

    cdef int allocate(self, const kd_points *points) except -1
    cdef int64_t scratch_size(self, int64_t node) noexcept nogil
    cdef kd_status build(
        self, const kd_points *points, int32_t *scratch, kd_poll *poll
    ) noexcept nogil
    cdef kd_status answer(
        self, const kd_question *question, const kd_points *queries, kd_poll *poll
    ) noexcept nogil
    cdef kd_status copy_points(self, void *points, kd_poll *poll) noexcept nogil
    cdef TreeCore visible_view(self, const uint8_t *hidden, Call call)
    cdef int64_t n_cell_bounds(self) noexcept nogil
    cdef kd_status claim(
        self, const kd_cells *cells, const kd_points *points, const intptr_t *sites,
        int64_t n_sites, kd_poll *poll,
    ) noexcept nogil
