# The binding of csrc/cells.h.

cdef extern from "tree/cells.h" nogil:
    ctypedef struct kd_cells:
        bool wide
        double scale
        intptr_t *owners
        double *keys
        double *bounds

    int64_t kd_cells_n_bounds(const kd_tree *tree)
    kd_status kd_tree_claim(
        const kd_tree *tree, const kd_cells *cells, const kd_points *points,
        const intptr_t *sites, int64_t n_sites, kd_poll *poll,
    )


@cython.final
cdef class CellsCore:
    cdef kd_cells cells
    cdef TreeCore core
    cdef object points, arrays

    def __cinit__(self, TreeCore core not None, points, bint wide, double scale, owners, keys):
        if points_of(points).dims != core.tree.dims:
            raise ValueError("the sites and the tree differ in their columns")
        cdef int64_t n_rows = core.tree.n_rows
        bounds = np.full(kd_cells_n_bounds(&core.tree), np.inf)
        self.core, self.points, self.arrays = core, points, (owners, keys, bounds)
        self.cells = kd_cells(
            wide,
            scale,
            <intptr_t *>address(owners, n_rows * sizeof(intptr_t), PyBUF_WRITABLE),
            <double *>address(keys, n_rows * 8, PyBUF_WRITABLE),
            <double *>address(bounds, bounds.nbytes, PyBUF_WRITABLE),
        )

    def claim(self, sites, poll):
        """Add the rows of `points` that `sites` lists, and return the coordinates visited."""
        cdef kd_points points = points_of(self.points)
        cdef int64_t n_sites = len(sites), i
        cdef intptr_t *rows = <intptr_t *>address(sites, n_sites * sizeof(intptr_t))
        for i in range(n_sites):
            if not 0 <= rows[i] < points.count:
                raise IndexError(f"there is no row {rows[i]}")
        cdef Call call = Call.__new__(Call, poll)
        cdef kd_status status
        with nogil:
            status = kd_tree_claim(&self.core.tree, &self.cells, &points, rows, n_sites, &call.poll)
        call.check(status)
        return call.poll.work
