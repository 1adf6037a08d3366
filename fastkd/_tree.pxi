# The kd-tree's binding. csrc/tree.h gives the order of the steps.

from cpython.bytearray cimport PyByteArray_FromStringAndSize

cdef extern from "tree/tree.h" nogil:
    const int64_t KD_ROOT

    ctypedef struct kd_tree:
        kd_dtype dtype
        int64_t n_rows, dims, n_leaves
        int depth
        int32_t *rows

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


ROOT = KD_ROOT


@cython.final
cdef class TreeCore:
    # NumPy allocates the large blocks, because it asks the system for huge pages.
    cdef kd_tree tree
    cdef object memory, source

    def __init__(self, source):
        cdef kd_points points = points_of(source)
        self.allocate(&points)
        self.source = source

    cdef int allocate(self, const kd_points *points) except -1:
        cdef size_t size = kd_tree_plan(&self.tree, points)
        if size < 1 << 20:
            self.memory = PyByteArray_FromStringAndSize(NULL, size)
        else:
            self.memory = np.empty(size, np.uint8)
        kd_tree_place(&self.tree, address(self.memory, size))
        return 0

    def grow(self, int64_t node, int levels, poll):
        cdef kd_points points = points_of(self.source)
        cdef int32_t[::1] scratch = np.empty(kd_tree_scratch_size(&self.tree, node), np.int32)
        cdef Call call = Call(poll)
        cdef kd_status status
        cdef int has_tiny = False
        with nogil:
            status = kd_tree_grow(
                &self.tree, &points, node, levels, &scratch[0], &has_tiny, &call.poll
            )
        call.check(status)
        return has_tiny != 0

    def finish(self, bint has_tiny):
        self.source = None
        with nogil:
            kd_tree_finish(&self.tree, has_tiny)

    cpdef int64_t search(self, Question question, queries, int64_t start, int64_t stop, poll) except -1:
        cdef kd_points points = points_of(queries)
        if points.dims != self.tree.dims:
            raise ValueError(f"the queries have {points.dims} columns, not {self.tree.dims}")
        cdef kd_question asked = question.resolve(
            self.tree.n_rows, points.dims, points.count, start, stop
        )
        cdef Call call = Call.__new__(Call, poll)
        cdef kd_status status = KD_OK
        if start < stop:
            with nogil:
                status = kd_tree_search(&self.tree, &asked, &points, start, stop, &call.poll)
        call.check(status)
        return call.poll.work

    @property
    def shape(self):
        return self.tree.n_rows, self.tree.dims

    def points(self):
        dtype = np.float32 if self.tree.dtype == KD_FLOAT32 else np.float64
        points = np.empty((self.tree.n_rows, self.tree.dims), dtype)
        cdef void *start = address(points, points.nbytes)
        cdef Call call = Call(None)
        cdef kd_status status
        with nogil:
            status = kd_tree_copy_points(&self.tree, start, &call.poll)
        call.check(status)
        return points
