"""The joins of csrc/join/join.h, and the Python objects that SciPy makes of pairs."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_New
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport int32_t, int64_t, intptr_t

from fastkd._core.call cimport Call, address, bool, kd_poll, kd_status, new_call, share_isa
from fastkd._core.question cimport kd_metric, minkowski_metric
from fastkd._core.tree cimport TreeCore, kd_tree, kd_weights_size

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
        const int32_t *rows
        int64_t count
    ctypedef struct kd_listing:
        kd_run *runs
        int32_t *rows
        double *distances
        int64_t count, capacity, next_leaf, stop_leaf
        bool later_rows_only

    int64_t kd_join_n_parts(const kd_join *join)
    kd_status kd_join_count(
        const kd_join *join, int64_t start, int64_t stop, int64_t *counts, kd_poll *poll
    )
    kd_status kd_join_weigh(
        const kd_join *join, const double *left_weights, const double *right_weights,
        int64_t start, int64_t stop, double *totals, kd_poll *poll,
    )
    kd_status kd_join_list(const kd_join *join, kd_listing *listing, kd_poll *poll)
    kd_status kd_write_pairs(
        const kd_run *runs, int64_t start, int64_t stop, void *records, kd_poll *poll
    )

cdef object empty = np.empty, zeros = np.zeros
cdef object INT64 = np.dtype(np.int64), INTP = np.dtype(np.intp), FLOAT64 = np.dtype(np.float64)
cdef object RECORD = np.dtype([("i", INTP), ("j", INTP), ("v", FLOAT64)], align=True)


cdef kd_join join_of(
    TreeCore left, TreeCore right, kernel, const double *radii, int64_t n_radii
) except *:
    if left.tree.dims != right.tree.dims:
        raise ValueError("the trees differ in dimension")
    return kd_join(
        &left.tree, &right.tree, minkowski_metric(kernel, left.tree.dims), radii, n_radii
    )


cdef (int64_t, int64_t) ends_of(part, int64_t count) except *:
    """The ends of a range within `range(count)`. None stands for all of that."""
    if part is None:
        return 0, count
    cdef int64_t start = part.start, stop = part.stop
    if not 0 <= start <= stop <= count:
        raise ValueError(f"{part} is not within range({count})")
    return start, stop


@cython.final
cdef class Counting:
    """The number of pairs in each shell; their weight, if `weights` holds two arrays.

    Call `count` on ranges that cover `range(n_parts)`, on any threads, and then `total`. Here
    and in Listing, None in place of a range stands for the whole.
    """

    cdef kd_join join
    cdef readonly int64_t n_parts
    cdef double *left_weights
    cdef double *right_weights
    cdef void *sums  # a row for each part
    cdef object owners

    def __cinit__(self, TreeCore left, TreeCore right, kernel, radii, weights, poll):
        cdef int64_t n_radii = len(radii)
        self.join = join_of(left, right, kernel, <double *>address(radii, n_radii * 8), n_radii)
        self.n_parts = kd_join_n_parts(&self.join)
        self.owners = left, right, kernel, radii
        self.sums = PyMem_Malloc(self.n_parts * n_radii * 8)
        if not self.sums:
            raise MemoryError
        if weights is None:
            return
        left_weights = right_weights = left.arrange_weights(weights[0], poll)
        if left is not right or weights[0] is not weights[1]:
            right_weights = right.arrange_weights(weights[1], poll)
        self.left_weights = <double *>address(left_weights, kd_weights_size(&left.tree) * 8)
        self.right_weights = <double *>address(right_weights, kd_weights_size(&right.tree) * 8)
        self.owners += left_weights, right_weights

    def __dealloc__(self):
        PyMem_Free(self.sums)

    def count(self, parts, poll):
        cdef int64_t start, stop
        start, stop = ends_of(parts, self.n_parts)
        cdef int64_t first = start * self.join.n_radii
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            if self.left_weights:
                status = kd_join_weigh(
                    &self.join, self.left_weights, self.right_weights, start, stop,
                    <double *>self.sums + first, &call.poll,
                )
            else:
                status = kd_join_count(
                    &self.join, start, stop, <int64_t *>self.sums + first, &call.poll
                )
        call.check(status)

    def total(self):
        cdef int64_t n_radii = self.join.n_radii, part, shell
        shells = zeros(n_radii, FLOAT64 if self.left_weights else INT64)
        cdef void *totals = address(shells, n_radii * 8)
        cdef Call call = new_call(None)
        for part in range(self.n_parts):
            for shell in range(n_radii):
                if self.left_weights:
                    (<double *>totals)[shell] += (<double *>self.sums)[part * n_radii + shell]
                else:
                    (<int64_t *>totals)[shell] += (<int64_t *>self.sums)[part * n_radii + shell]
        return shells


@cython.final
cdef class Listing:
    """The pairs within a radius.

    Call `fill` until it has done each of `range(n_leaves)` once, on any threads. Only then may the
    pairs be read.
    """

    cdef kd_join join
    cdef kd_run *runs
    cdef double radius
    cdef bint later_rows_only, with_distances
    cdef readonly int64_t n_leaves, n_rows  # of the left tree
    cdef int64_t pair_bytes
    cdef list owners

    def __cinit__(
        self, TreeCore left, TreeCore right, kernel, double radius, bint later_rows_only,
        bint with_distances,
    ):
        self.radius, self.n_leaves, self.n_rows = radius, left.tree.n_leaves, left.tree.n_rows
        self.later_rows_only, self.with_distances = later_rows_only, with_distances
        self.pair_bytes = sizeof(int32_t) + sizeof(double) * with_distances
        self.join = join_of(left, right, kernel, &self.radius, 1)
        runs = empty(self.n_rows * (sizeof(kd_run) // 8), INT64)
        self.runs = <kd_run *>address(runs, self.n_rows * sizeof(kd_run))
        self.owners = [left, right, kernel, runs]

    def buffers(self, count, int64_t capacity):
        """An array with `count` rows, each of which can hold `capacity` pairs for `fill`."""
        return empty((count, (capacity * self.pair_bytes + 7) // 8), INT64)

    def fill(self, leaves, buffer, poll):
        """List the pairs of a range of the left tree's leaves, in a buffer not used before.

        Returns the range of the leaves for which there was no room, or None.
        """
        cdef kd_listing listing
        listing.next_leaf, listing.stop_leaf = ends_of(leaves, self.n_leaves)
        cdef int64_t size = buffer.nbytes
        cdef double *start = <double *>address(buffer, size, PyBUF_WRITABLE)
        self.owners.append(buffer)
        listing.runs, listing.later_rows_only = self.runs, self.later_rows_only
        listing.count, listing.capacity = 0, size // self.pair_bytes
        listing.distances = start if self.with_distances else NULL
        listing.rows = <int32_t *>(start + listing.capacity * self.with_distances)
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = kd_join_list(&self.join, &listing, &call.poll)
        call.check(status)
        if listing.next_leaf == listing.stop_leaf:
            return None
        return range(listing.next_leaf, listing.stop_leaf)

    cdef int64_t n_pairs(self, rows) except -1:
        cdef int64_t start, stop
        start, stop = ends_of(rows, self.n_rows)
        cdef int64_t count = 0, row
        for row in range(start, stop):
            count += self.runs[row].count
        return count

    def allocate(self, ranges):
        """An array for the pairs of consecutive ranges of left rows, and each range's start in it.

        A pair is a row of two, or with its distance a record.
        """
        cdef int64_t count = 0
        starts = []
        for rows in ranges:
            starts.append(count)
            count += self.n_pairs(rows)
        return empty(count, RECORD) if self.with_distances else empty((count, 2), INTP), starts

    def write(self, rows, pairs, int64_t first, poll):
        """Write a range of left rows' pairs in order; `pairs` and `first` come from `allocate`."""
        cdef int64_t start, stop
        start, stop = ends_of(rows, self.n_rows)
        cdef int64_t size = 2 * sizeof(intptr_t) + 8 * self.with_distances
        cdef char *records = <char *>address(pairs, len(pairs) * size, PyBUF_WRITABLE)
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = kd_write_pairs(self.runs, start, stop, records + first * size, &call.poll)
        call.check(status)

    cdef RowNumbers row_numbers(self):
        return RowNumbers(self.join.right.n_rows, self.n_pairs(None))

    def lists(self):
        """Each left row's neighbours."""
        cdef RowNumbers numbers = self.row_numbers()
        cdef list lists = [None] * self.n_rows
        cdef int32_t row
        # In the tree's order, consecutive lists hold mostly the same integers, which stay in cache.
        for row in self.join.left.rows[: self.n_rows]:
            lists[row] = untracked_list(numbers, self.runs[row].rows, self.runs[row].count)
        return tracked(lists)

    def keyed(self, values):
        """The pairs as tuples: a set, or a dict to the items of `values` unless that is None."""
        cdef RowNumbers numbers = self.row_numbers()
        cdef set keys = set()
        cdef dict entries = {}
        cdef int64_t row, i
        cdef kd_run run
        remaining = None if values is None else iter(values)
        for row in range(self.n_rows):
            PyErr_CheckSignals()
            left, run = row, self.runs[row]
            for i in range(run.count):
                numbers.prefetch(run.rows[i])
            for i in range(run.count):
                pair = (left, numbers.get(run.rows[i]))
                # The garbage collector would untrack a tuple of integers too, but only after
                # spending time on it.
                PyObject_GC_UnTrack(<PyObject *>pair)
                if values is None:
                    keys.add(pair)
                else:
                    entries[pair] = next(remaining)
        return keys if values is None else entries


@cython.final
cdef class RowNumbers:
    """Row numbers as Python integers, each made only once if most will be needed often."""

    cdef PyObject **shared
    cdef object owner

    def __cinit__(self, int64_t n_rows, int64_t uses):
        if uses > 2 * n_rows:
            self.owner = np.arange(n_rows, dtype=object)
            self.shared = <PyObject **>address(self.owner, n_rows * sizeof(void *))

    cdef inline get(self, int64_t row):
        return <object>self.shared[row] if self.shared else <object>row

    cdef inline void prefetch(self, int64_t row) noexcept:
        if self.shared:
            PREFETCH(self.shared[row])


ctypedef fused row_number:
    int32_t
    intptr_t


# Left to itself, the garbage collector reads all the earlier lists again and again as new ones
# are made, which triples the time. So it is told of them only when all are done.

cdef list untracked_list(RowNumbers numbers, const row_number *rows, Py_ssize_t count):
    PyErr_CheckSignals()
    cdef list items = PyList_New(count)
    PyObject_GC_UnTrack(<PyObject *>items)
    cdef Py_ssize_t i
    for i in range(count):
        numbers.prefetch(rows[i])
    for i in range(count):
        item = numbers.get(rows[i])
        Py_INCREF(item)
        PyList_SetItem(items, i, item)
    return items


cdef list tracked(list lists):
    for items in lists:
        PyObject_GC_Track(<PyObject *>items)
    return lists


cdef lists_between(const intptr_t *offsets, Py_ssize_t count, indices, int64_t n_rows):
    cdef RowNumbers numbers = RowNumbers(n_rows, offsets[count])
    cdef intptr_t *rows = <intptr_t *>address(indices, offsets[count] * sizeof(intptr_t))
    cdef list lists = []
    cdef Py_ssize_t i
    for i in range(count):
        lists.append(untracked_list(numbers, rows + offsets[i], offsets[i + 1] - offsets[i]))
    return np.fromiter(tracked(lists), object, count)


def row_lists(indptr, indices, int64_t n_rows):
    """An array of each query's rows, all below `n_rows`, as a list."""
    offsets = <intptr_t *>address(indptr, len(indptr) * sizeof(intptr_t))
    return lists_between(offsets, len(indptr) - 1, indices, n_rows)
