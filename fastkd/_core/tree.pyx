"""The kd-tree. csrc/tree/tree.h gives the order of the steps."""

cimport cython
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, intptr_t, uint8_t, uint32_t
from libc.stdlib cimport free

from fastkd._core.call cimport (
    KD_FLOAT32, KD_FLOAT64, KD_MAX_ROWS, KD_OK, Call, address, bool, kd_points, kd_poll, kd_status,
    new_call, points_of, share_isa,
)
from fastkd._core.question cimport Question, kd_question

import numpy as np

share_isa()


cdef extern from "tree/tree.h" nogil:
    size_t kd_tree_plan(kd_tree *tree, const kd_points *points)
    void kd_tree_place(kd_tree *tree, void *memory)
    int64_t kd_tree_scratch_size(const kd_tree *tree, int64_t node)
    kd_status kd_tree_grow(
        kd_tree *tree, const kd_points *points, int64_t node, int levels, int32_t *scratch,
        int *has_tiny, kd_poll *poll,
    )
    void kd_tree_finish(kd_tree *tree, bool has_tiny)
    kd_status kd_tree_search(
        const kd_tree *tree, const kd_question *question, const kd_points *queries,
        int64_t start, int64_t stop, kd_poll *poll,
    )
    kd_status kd_tree_copy_points(const kd_tree *tree, void *points, kd_poll *poll)

cdef extern from "tree/groups.h" nogil:
    int64_t kd_leaf_groups_size(const kd_tree *tree)
    int64_t kd_box_groups_size(const kd_tree *tree)
    kd_status kd_fill_leaf_groups(
        const kd_tree *tree, const int32_t *groups, int32_t *leaf_groups, kd_poll *poll
    )
    kd_status kd_fill_box_groups(
        const kd_tree *tree, const int32_t *leaf_groups, const uint32_t *visible,
        int32_t *box_groups, kd_poll *poll,
    )

cdef extern from "tree/weights.h" nogil:
    kd_status kd_weights_arrange(
        const kd_tree *tree, const double *weights, double *arranged, kd_poll *poll
    )

cdef extern from "tree/layout.h" nogil:
    double largest_coordinate(const kd_tree *tree)

cdef extern from "tree/by_group.h" nogil:
    const int BLOCK
    void kd_tree_order_by_group(
        kd_tree *tree, const int32_t *groups, int64_t n_groups, int32_t *starts
    )

cdef extern from "tree/visible.h" nogil:
    kd_status kd_view_visible(
        kd_visible **view, const kd_tree *tree, const uint8_t *hidden, const int32_t *leaf_groups,
        kd_poll *poll,
    )

cdef extern from "tree/saved.h" nogil:
    void kd_tree_copy(const kd_tree *tree, const kd_tree *copy)
    bool kd_tree_is_safe(const kd_tree *tree, uint8_t *seen)

cdef extern from "base/memory.h" nogil:
    const int CACHE_LINE

cdef extern from "tree/cells.h" nogil:
    int64_t kd_cells_n_bounds(const kd_tree *tree)
    kd_status kd_tree_claim(
        const kd_tree *tree, const kd_cells *cells, const kd_points *points,
        const intptr_t *sites, int64_t n_sites, kd_poll *poll,
    )


ROOT = KD_ROOT


@cython.boundscheck(False)
@cython.wraparound(False)
@cython.cdivision(True)
cdef void copy_lanes(
    const cython.floating[:, :, ::1] leaves, const int32_t[::1] places, cython.floating[:, ::1] to
) noexcept:
    cdef Py_ssize_t i, axis
    with nogil:
        for i in range(places.shape[0]):
            for axis in range(to.shape[1]):
                to[i, axis] = leaves[places[i] // BLOCK, axis, places[i] % BLOCK]


@cython.final
cdef class TreeCore:
    def __init__(self, source):
        cdef kd_points points = points_of(source)
        self.allocate(&points)
        self.source = source

    def __dealloc__(self):
        free(self.visible)

    cdef int allocate(self, const kd_points *points) except -1:
        cdef size_t size = kd_tree_plan(&self.tree, points)
        if size < 1 << 20:
            self.memory = PyByteArray_FromStringAndSize(NULL, size)
        else:
            self.memory = np.empty(size, np.uint8)  # NumPy asks the system for huge pages
        kd_tree_place(&self.tree, address(self.memory, size))
        return 0

    def order_by_group(self, numbers):
        """Before growing, make this the tree of csrc/tree/by_group.h, given each row's group."""
        if numbers.min(initial=0) < 0:
            raise ValueError("groups are numbered from 0")
        cdef int64_t n_groups = int(numbers.max(initial=0)) + 1
        self.group_starts = np.empty(n_groups + 1, np.int32)
        cdef int32_t *groups = <int32_t *>address(numbers, self.tree.n_rows * 4)
        cdef int32_t *starts = <int32_t *>address(self.group_starts, (n_groups + 1) * 4)
        with nogil:
            kd_tree_order_by_group(&self.tree, groups, n_groups, starts)

    def grow(self, int64_t node, int levels, poll):
        cdef kd_points points = points_of(self.source)
        spare = np.empty(self.scratch_size(node), np.int32)
        cdef int32_t *scratch = <int32_t *>address(spare, spare.nbytes)
        cdef Call call = new_call(poll)
        cdef kd_status status
        cdef int has_tiny = False
        with nogil:
            status = kd_tree_grow(&self.tree, &points, node, levels, scratch, &has_tiny, &call.poll)
        call.check(status)
        return has_tiny != 0

    def finish(self, bint has_tiny):
        self.source = None
        cdef Call call = new_call(None)
        with nogil:
            kd_tree_finish(&self.tree, has_tiny)

    def search(self, Question question, queries, int64_t start, int64_t stop, poll):
        cdef kd_points points = points_of(queries)
        if points.dims != self.tree.dims:
            raise ValueError(f"the queries have {points.dims} columns, not {self.tree.dims}")
        cdef kd_question asked = question.resolve(
            self.tree.n_rows, points.dims, points.count, start, stop
        )
        if question.tree_groups is not None:
            leaves, boxes = question.tree_groups
            asked.leaf_groups = <int32_t *>address(leaves, kd_leaf_groups_size(&self.tree) * 4)
            asked.box_groups = <int32_t *>address(boxes, kd_box_groups_size(&self.tree) * 4)
        cdef Call call = new_call(poll)
        cdef kd_status status = KD_OK
        if start < stop:
            with nogil:
                status = kd_tree_search(&self.tree, &asked, &points, start, stop, &call.poll)
        call.check(status)
        return call.poll.work

    def summarise(self, numbers, poll):
        """The `leaf_groups` and `box_groups` of csrc/tree/groups.h, given each row's group."""
        leaves = np.empty(kd_leaf_groups_size(&self.tree), np.int32)
        boxes = np.empty(kd_box_groups_size(&self.tree), np.int32)
        cdef int32_t *groups = <int32_t *>address(numbers, self.tree.n_rows * 4)
        cdef int32_t *leaf_groups = <int32_t *>address(leaves, leaves.nbytes)
        cdef int32_t *box_groups = <int32_t *>address(boxes, boxes.nbytes)
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = kd_fill_leaf_groups(&self.tree, groups, leaf_groups, &call.poll)
            if status == KD_OK:
                status = kd_fill_box_groups(&self.tree, leaf_groups, NULL, box_groups, &call.poll)
        call.check(status)
        return leaves, boxes

    def arrange_weights(self, weights, poll):
        """The array of csrc/tree/weights.h, given a weight for each row, or None for ones."""
        cdef double *by_row = <double *>address(weights, self.tree.n_rows * 8)
        arranged = np.zeros(kd_weights_size(&self.tree))
        cdef double *output = <double *>address(arranged, arranged.nbytes)
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = kd_weights_arrange(&self.tree, by_row, output, &call.poll)
        call.check(status)
        return arranged

    def largest_coordinate(self):
        """The largest magnitude among the points' coordinates, or 0 if there are none."""
        return largest_coordinate(&self.tree) if self.tree.n_rows else 0.0

    @property
    def shape(self):
        return self.tree.n_rows, self.tree.dims

    @property
    def dtype(self):
        return np.float32 if self.tree.dtype == KD_FLOAT32 else np.float64

    def points(self):
        points = np.empty((self.tree.n_rows, self.tree.dims), self.dtype)
        cdef void *start = address(points, points.nbytes)
        cdef Call call = new_call(None)
        cdef kd_status status
        with nogil:
            status = kd_tree_copy_points(&self.tree, start, &call.poll)
        call.check(status)
        return points

    def leaves(self):
        """Views of the rows in the leaves' order, and of their coordinates [leaf][axis][lane]."""
        cdef char *start = <char *>address(self.memory, len(self.memory))
        shape = (self.tree.n_leaves, self.tree.dims, BLOCK)
        return (
            np.ndarray(self.tree.n_rows, np.int32, self.memory, <char *>self.tree.rows - start),
            np.ndarray(shape, self.dtype, self.memory, <char *>self.tree.leaves - start),
        )

    def take(self, rows):
        """The points of some rows. The first call keeps four bytes for each row."""
        order, leaves = self.leaves()
        with cython.critical_section(self):
            positions = self.positions
        if positions is None:
            positions = np.empty_like(order)
            positions[order] = np.arange(len(order), dtype=np.int32)
            with cython.critical_section(self):
                self.positions = positions
        chosen = positions.take(rows)
        points = np.empty((len(chosen), self.tree.dims), leaves.dtype)
        if self.tree.dtype == KD_FLOAT32:
            copy_lanes[float](leaves, chosen, points)
        else:
            copy_lanes[double](leaves, chosen, points)
        return points

    def layout(self):
        """A copy of the tree's memory, and whether it has tiny coordinates."""
        cdef kd_tree copy
        cdef kd_points points = kd_points(NULL, self.tree.dtype, self.tree.n_rows, self.tree.dims)
        cdef size_t size = kd_tree_plan(&copy, &points)
        memory = np.zeros(size, np.uint8)
        cdef char *start = <char *>address(memory, size)
        kd_tree_place(&copy, start)
        with nogil:
            kd_tree_copy(&self.tree, &copy)
        return memory[<char *>copy.leaves - start :][: size - CACHE_LINE], self.tree.has_tiny

    @staticmethod
    def from_layout(int64_t n_rows, int64_t dims, bint is_float32, memory, bint has_tiny):
        """The tree that lives in `memory`, which must not change and may hold anything."""
        cdef TreeCore core = TreeCore.__new__(TreeCore)
        cdef kd_points points = kd_points(NULL, KD_FLOAT32 if is_float32 else KD_FLOAT64, n_rows, dims)
        # Compared as Python's integers, which cannot overflow as the plan's sizes could.
        if not (0 <= n_rows <= KD_MAX_ROWS and 0 < dims and <object>n_rows * dims <= memory.nbytes):
            raise ValueError("the tree does not have its stated size")
        cdef void *start = address(memory, kd_tree_plan(&core.tree, &points) - CACHE_LINE)
        if n_rows and <size_t>start % CACHE_LINE:
            raise ValueError("the tree is not aligned")
        kd_tree_place(&core.tree, start)
        core.memory, core.tree.has_tiny = memory, has_tiny
        flags = np.zeros(n_rows // 8 + 1, np.uint8)
        cdef uint8_t *seen = <uint8_t *>address(flags, flags.nbytes)
        cdef bint is_safe
        with nogil:
            is_safe = kd_tree_is_safe(&core.tree, seen)
        if not is_safe:
            raise ValueError("the tree's row numbers or splits are impossible")
        return core

    # The rest is for other modules, which do not link the tree's C.

    cdef int64_t scratch_size(self, int64_t node) noexcept nogil:
        return kd_tree_scratch_size(&self.tree, node)

    cdef kd_status build(
        self, const kd_points *points, int32_t *scratch, kd_poll *poll
    ) noexcept nogil:
        """Grow and finish an allocated tree on this thread."""
        cdef int has_tiny = False
        cdef kd_status status = kd_tree_grow(
            &self.tree, points, KD_ROOT, self.tree.depth + 1, scratch, &has_tiny, poll
        )
        if status == KD_OK:
            kd_tree_finish(&self.tree, has_tiny)
        return status

    cdef kd_status answer(
        self, const kd_question *question, const kd_points *queries, kd_poll *poll
    ) noexcept nogil:
        return kd_tree_search(&self.tree, question, queries, 0, queries.count, poll)

    cdef kd_status copy_points(self, void *points, kd_poll *poll) noexcept nogil:
        return kd_tree_copy_points(&self.tree, points, poll)

    cdef TreeCore visible_view(self, const uint8_t *hidden, Call call):
        """This tree with its boxes shrunk to the visible rows, for searches that hide the others.

        They should pass it its `visible.box_groups`.
        """
        cdef TreeCore view = TreeCore.__new__(TreeCore)
        cdef kd_status status
        with nogil:
            status = kd_view_visible(&view.visible, &self.tree, hidden, NULL, &call.poll)
        call.check(status)
        view.tree, view.memory = view.visible.tree, self.memory
        return view

    cdef int64_t n_cell_bounds(self) noexcept nogil:
        return kd_cells_n_bounds(&self.tree)

    cdef kd_status claim(
        self, const kd_cells *cells, const kd_points *points, const intptr_t *sites,
        int64_t n_sites, kd_poll *poll,
    ) noexcept nogil:
        return kd_tree_claim(&self.tree, cells, points, sites, n_sites, poll)
