"""The joins of csrc/join/join.h, and the Python objects that SciPy makes of pairs."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_New
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport int32_t, int64_t, intptr_t

from fastkd._core.call cimport Call, address, bool, kd_poll, kd_status, new_call, share_isa
from fastkd._core.question cimport kd_metric, minkowski_metric
from fastkd._core.tree cimport TreeCore, kd_tree

import numpy as np

share_isa()


cdef extern from "Python.h":
    int PyList_SetItem(list items, Py_ssize_t position, object stolen) except -1
    void PyObject_GC_Track(void *container)
    void PyObject_GC_UnTrack(void *container)

cdef extern from "base/compiler.h" nogil:
    void PREFETCH(const void *address)

cdef extern from "join/join.h" nogil:
    ctypedef struct kd_join:
        const kd_tree *left
        const kd_tree *right
        kd_metric metric
        const double *radii
        int64_t n_radii
    ctypedef struct kd_run:
        int64_t start, stop
    ctypedef struct kd_listing:
        kd_run *runs
        int32_t *rows
        double *distances
        int64_t count, capacity, next_leaf
        bool later_rows_only

    kd_status kd_join_count(const kd_join *join, int64_t *counts, kd_poll *poll)
    kd_status kd_join_weigh(
        const kd_join *join, const double *left_weights, const double *right_weights,
        double *totals, kd_poll *poll,
    )
    kd_status kd_join_list(const kd_join *join, kd_listing *listing, kd_poll *poll)
    kd_status kd_listing_records(
        const kd_listing *listing, int64_t n_runs, void *records, kd_poll *poll
    )

cdef object empty = np.empty
cdef object INT32 = np.dtype(np.int32), INT64 = np.dtype(np.int64), INTP = np.dtype(np.intp)
cdef object FLOAT64 = np.dtype(np.float64)
cdef object RECORD = np.dtype([("i", INTP), ("j", INTP), ("v", FLOAT64)], align=True)


cdef kd_join join_of(
    TreeCore left, TreeCore right, kernel, const double *radii, int64_t n_radii
) except *:
    if left.tree.dims != right.tree.dims:
        raise ValueError("the trees differ in dimension")
    return kd_join(
        &left.tree, &right.tree, minkowski_metric(kernel, left.tree.dims), radii, n_radii
    )


def count_shells(TreeCore left, TreeCore right, kernel, radii, weights, poll):
    """The number of pairs in each shell; their weight, if `weights` holds two arrays."""
    cdef int64_t n_radii = len(radii)
    cdef kd_join join = join_of(left, right, kernel, <double *>address(radii, n_radii * 8), n_radii)
    shells = np.zeros(n_radii, INT64 if weights is None else FLOAT64)
    cdef void *output = address(shells, n_radii * 8)
    cdef Call call = new_call(poll)
    cdef kd_status status
    if weights is None:
        with nogil:
            status = kd_join_count(&join, <int64_t *>output, &call.poll)
    else:
        ours = <double *>address(weights[0], left.tree.n_rows * 8)
        theirs = <double *>address(weights[1], right.tree.n_rows * 8)
        with nogil:
            status = kd_join_weigh(&join, ours, theirs, <double *>output, &call.poll)
    call.check(status)
    return shells


@cython.final
cdef class Listing:
    """The pairs within a radius, to be read once `fill` has returned true."""

    cdef kd_join join
    cdef kd_listing listing
    cdef double radius
    cdef bint with_distances
    cdef object owners, runs, rows, distances, poll

    def __cinit__(
        self, TreeCore left, TreeCore right, kernel, double radius, bint later_rows_only,
        bint with_distances, poll,
    ):
        self.owners, self.poll = (left, right, kernel), poll
        self.radius, self.with_distances = radius, with_distances
        self.join = join_of(left, right, kernel, &self.radius, 1)
        self.runs = empty(2 * left.tree.n_rows, INT64)
        self.listing.runs = <kd_run *>address(self.runs, left.tree.n_rows * sizeof(kd_run))
        self.listing.later_rows_only = later_rows_only

    def fill(self, int64_t capacity):
        """Go on listing, with room for `capacity` pairs in all. Return whether that was enough."""
        cdef kd_listing *listing = &self.listing
        self.rows = enlarged(self.rows, listing.count, capacity, INT32)
        listing.rows = <int32_t *>address(self.rows, capacity * 4)
        if self.with_distances:
            self.distances = enlarged(self.distances, listing.count, capacity, FLOAT64)
            listing.distances = <double *>address(self.distances, capacity * 8)
        listing.capacity = capacity
        cdef Call call = new_call(self.poll)
        cdef kd_status status
        with nogil:
            status = kd_join_list(&self.join, listing, &call.poll)
        call.check(status)
        return listing.next_leaf == self.join.left.n_leaves

    def array(self):
        """The pairs in order: as rows of two, or with their distances as records."""
        cdef int64_t count = self.listing.count
        pairs = empty(count, RECORD) if self.with_distances else empty((count, 2), INTP)
        cdef void *records = address(pairs, count * (2 * sizeof(intptr_t) + 8 * self.with_distances))
        cdef Call call = new_call(self.poll)
        cdef kd_status status
        with nogil:
            status = kd_listing_records(&self.listing, self.join.left.n_rows, records, &call.poll)
        call.check(status)
        return pairs

    def lists(self):
        """Each left row's partners."""
        cdef Numbers numbers = Numbers(self.join.right.n_rows, self.listing.count)
        cdef list lists = [None] * self.join.left.n_rows
        cdef int32_t row
        # In the tree's order, one list after another takes the same integers, still in cache.
        for row in self.join.left.rows[: self.join.left.n_rows]:
            run = self.listing.runs[row]
            lists[row] = hidden_list(numbers, self.listing.rows + run.start, run.stop - run.start)
        return revealed(lists)

    def keyed(self, values):
        """The pairs as tuples: a set, or a dict to the items of `values` unless that is None."""
        cdef Numbers numbers = Numbers(self.join.right.n_rows, self.listing.count)
        cdef set keys = set()
        cdef dict entries = {}
        cdef int64_t row, i
        remaining = None if values is None else iter(values)
        for row in range(self.join.left.n_rows):
            PyErr_CheckSignals()
            left = row
            for i in range(self.listing.runs[row].start, self.listing.runs[row].stop):
                numbers.expect(self.listing.rows[i])
            for i in range(self.listing.runs[row].start, self.listing.runs[row].stop):
                pair = (left, numbers.get(self.listing.rows[i]))
                PyObject_GC_UnTrack(<PyObject *>pair)  # as the collector would, at a higher price
                if values is None:
                    keys.add(pair)
                else:
                    entries[pair] = next(remaining)
        return keys if values is None else entries


cdef enlarged(array, int64_t used, int64_t size, dtype):
    larger = empty(size, dtype)
    if used:
        larger[:used] = array[:used]
    return larger


@cython.final
cdef class Numbers:
    """Row numbers as Python integers, each made only once if most will be needed often."""

    cdef PyObject **shared
    cdef object owner

    def __cinit__(self, int64_t n_rows, int64_t uses):
        if uses > 2 * n_rows:
            self.owner = np.arange(n_rows, dtype=object)
            self.shared = <PyObject **>address(self.owner, n_rows * sizeof(void *))

    cdef inline get(self, int64_t row):
        return <object>self.shared[row] if self.shared else <object>row

    cdef inline void expect(self, int64_t row) noexcept:
        if self.shared:
            PREFETCH(self.shared[row])


ctypedef fused row_number:
    int32_t
    intptr_t


# Left to itself, the garbage collector reads all the earlier lists again and again as new ones
# are made, which triples the time.

cdef list hidden_list(Numbers numbers, const row_number *rows, Py_ssize_t count):
    PyErr_CheckSignals()
    cdef list items = PyList_New(count)
    PyObject_GC_UnTrack(<PyObject *>items)
    cdef Py_ssize_t i
    for i in range(count):
        numbers.expect(rows[i])
    for i in range(count):
        item = numbers.get(rows[i])
        Py_INCREF(item)
        PyList_SetItem(items, i, item)
    return items


cdef list revealed(list lists):
    for items in lists:
        PyObject_GC_Track(<PyObject *>items)
    return lists


cdef lists_between(const intptr_t *offsets, Py_ssize_t count, indices, int64_t n_rows):
    cdef Numbers numbers = Numbers(n_rows, offsets[count])
    cdef intptr_t *rows = <intptr_t *>address(indices, offsets[count] * sizeof(intptr_t))
    cdef list lists = []
    cdef Py_ssize_t i
    for i in range(count):
        lists.append(hidden_list(numbers, rows + offsets[i], offsets[i + 1] - offsets[i]))
    return np.fromiter(revealed(lists), object, count)


def row_lists(indptr, indices, int64_t n_rows):
    """An array of each query's rows, all below `n_rows`, as a list."""
    offsets = <intptr_t *>address(indptr, len(indptr) * sizeof(intptr_t))
    return lists_between(offsets, len(indptr) - 1, indices, n_rows)
