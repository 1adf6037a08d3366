"""The Voronoi cells of csrc/tree/cells.h."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE
from libc.stdint cimport int64_t, intptr_t

from fastkd._core.call cimport Call, address, kd_points, kd_status, new_call, points_of
from fastkd._core.tree cimport TreeCore, kd_cells

import numpy as np


@cython.final
cdef class CellsCore:
    cdef kd_cells cells
    cdef TreeCore core
    cdef object points, arrays

    def __cinit__(self, TreeCore core not None, points, bint wide, double scale, owners, keys):
        if points_of(points).dims != core.tree.dims:
            raise ValueError("the sites and the tree differ in their columns")
        cdef int64_t n_rows = core.tree.n_rows
        bounds = np.full(core.n_cell_bounds(), np.inf)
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
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = self.core.claim(&self.cells, &points, rows, n_sites, &call.poll)
        call.check(status)
        return call.poll.work
