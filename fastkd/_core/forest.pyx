"""A forest, and its shortcuts. fastkd/_index/forest.py says how its parts are kept."""

cimport cython
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, intptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from fastkd._core.call cimport (
    KD_CHANGED, KD_FLOAT32, KD_FLOAT64, KD_INTERRUPTED, KD_MAX_ROWS, KD_NO_MEMORY, KD_OK, Call,
    address, kd_dtype, kd_points, kd_poll, kd_status,
)
from fastkd._core.merge cimport Side, merge_run
from fastkd._core.part cimport Part, TreeView, id_of, note_work, plain_view, removing, view_of
from fastkd._core.question cimport KD_COUNT, KD_LIST, KD_NEAREST, kd_question
from fastkd._core.tree cimport KD_ROOT, TreeCore

import numpy as np


cdef extern from "Python.h":
    int PyTuple_SetItem(object, Py_ssize_t, object) except -1


cdef extern from "metric/probe.h":
    const int LEAF_ROWS "BLOCK"


cdef enum:
    GROWTH = 3  # a part starts with over so many times the live rows of any later one
    MAX_PARTS = 40  # which that rule never exceeds
    SHORTCUT_ROWS = 2048  # the largest part that `with_tree_of` builds

SMALLEST_TREE = LEAF_ROWS


@cython.final
@cython.no_gc
cdef class ForestCore:
    """Immutable `parts` in the order of their ids, of which `n_rows` have been issued."""

    def __init__(self, tuple parts not None, int64_t n_rows, int64_t dims):
        cdef Part part
        self.parts, self.n_rows, self.dims, self.n_live = parts, n_rows, dims, 0
        for part in parts:
            self.n_live += part.n_live
            if part.tree is not None and part.tree.tree.dims != dims:
                raise ValueError("the parts do not have the forest's columns")

    @property
    def shape(self):
        return self.n_rows, self.dims

    cpdef Py_ssize_t n_kept(self, int64_t n_new, int64_t smallest):
        """How many parts stay as they are when rows are added. The others join the new rows.

        A part below the `smallest` size always does, so that single rows make no tiny parts.
        """
        cdef Py_ssize_t count = len(self.parts)
        cdef int64_t size
        while count:
            size = (<Part>self.parts[count - 1]).n_live
            if size >= smallest and (n_new < smallest or size > GROWTH * n_new):
                break
            n_new += size
            count -= 1
        return count

    def locate(self, ids):
        """For each part, the rows of those of the ascending `ids` that it holds.

        Raises `KeyError` with the first id that no live row has.
        """
        cdef Py_ssize_t count = len(ids), i = 0, start, number
        cdef const intptr_t *wanted = <intptr_t *>address(ids, count * sizeof(intptr_t))
        all_rows = np.empty(count, np.intp)
        cdef intptr_t *rows = <intptr_t *>address(all_rows, count * sizeof(intptr_t))
        cdef list found = [], readings = []
        cdef Part part
        for part in self.parts:
            start, view = i, view_of(part, readings)
            while i < count:
                rows[i] = part.find(wanted[i])
                if rows[i] < 0 or (view.hidden and view.hidden[rows[i]]):
                    break
                i += 1
            found.append(all_rows[start:i])
        if i < count:
            raise KeyError(wanted[i])
        return found

    def parts_without(self, ids):
        """The parts, with these distinct ascending `ids` marked as removed. See `locate`."""
        located = zip(self.parts, self.locate(ids))
        return [removing(part, rows) if len(rows) else part for part, rows in located]

    cdef ForestCore with_tree_of(self, const kd_points *points, Call call):
        """This forest of trees with more points, or None unless that takes only a small build."""
        cdef Py_ssize_t n_kept = self.n_kept(points.count, LEAF_ROWS), i
        cdef kd_points merged = points[0]
        cdef int64_t largest = 0, first = self.n_rows
        cdef bint has_gaps = False
        cdef Part part
        for i in range(len(self.parts) - 1, n_kept - 1, -1):
            part = <Part>self.parts[i]
            if not part.n_rows:
                continue
            has_gaps |= part.id_table != NULL or part.first + part.n_live != first
            has_gaps |= part.removed is not None
            first, largest = part.first, max(largest, part.n_rows)
            merged.count += part.n_live
            if part.tree.tree.dtype == KD_FLOAT64:
                merged.dtype = KD_FLOAT64
        if merged.count > SHORTCUT_ROWS or self.n_live + points.count > KD_MAX_ROWS:
            return None

        cdef Part grown = Part.__new__(Part)
        grown.first, grown.n_rows, grown.n_live = first, merged.count, merged.count
        if has_gaps:
            grown.ids = np.empty(merged.count, np.intp)
            grown.id_table = <intptr_t *>address(grown.ids, merged.count * sizeof(intptr_t))
        grown.content = grown.tree = TreeCore.__new__(TreeCore)
        grown.tree.allocate(&merged)
        cdef list readings = []
        cdef Gathered to = Gathered(NULL, merged.dtype, <intptr_t *>grown.id_table, 0)
        cdef kd_points old = merged
        cdef TreeView view = plain_view(NULL, self.n_rows, points.count)
        cdef double *room = <double *>malloc(
            (merged.count + largest) * self.dims * 8 + grown.tree.scratch_size(KD_ROOT) * 4
        )
        if not room:
            return None
        cdef double *copied = room + merged.count * self.dims
        cdef kd_status status = KD_OK
        merged.coordinates, to.coordinates, old.coordinates = room, room, copied
        try:
            for i in range(n_kept, len(self.parts)):
                part = <Part>self.parts[i]
                old.count, old.dtype = part.n_rows, part.tree.tree.dtype
                call.check(part.tree.copy_points(copied, &call.poll))
                gather(&to, &old, view_of(part, readings))
            gather(&to, points, view)
            status = grown.tree.build(
                &merged, <int32_t *>(copied + largest * self.dims), &call.poll
            )
        finally:
            free(room)
        if status == KD_INTERRUPTED:
            call.check(status)
        if status != KD_OK:
            return None
        cdef ForestCore forest = ForestCore.__new__(ForestCore)
        cdef tuple parts = PyTuple_New(n_kept + 1)
        for i in range(n_kept + 1):
            part = <Part>self.parts[i] if i < n_kept else grown
            Py_INCREF(part)  # the tuple takes this reference
            PyTuple_SetItem(parts, i, part)
        forest.parts, forest.dims = parts, self.dims
        forest.n_rows, forest.n_live = self.n_rows + points.count, self.n_live + points.count
        return forest

    cdef kd_status answer(
        self, const kd_question *question, const kd_points *queries, Call call
    ) except *:
        """Answer a few queries that share a radius and have no filter.

        If a part has no tree, it reports a lack of memory, so the caller takes the general path.
        """
        cdef TreeView[MAX_PARTS] views
        cdef Py_ssize_t count = len(self.parts), i
        cdef list readings = []
        cdef Part part
        for i in range(count):
            part = <Part>self.parts[i]
            if i == MAX_PARTS or part.tree is None:
                return KD_NO_MEMORY
            views[i] = view_of(part, readings)
        cdef kd_status status = KD_OK
        cdef kd_points query = kd_points(NULL, queries.dtype, 1, queries.dims)
        cdef int64_t row_bytes = queries.dims * (4 if queries.dtype == KD_FLOAT32 else 8)
        with nogil:
            for i in range(queries.count):
                query.coordinates = <const char *>queries.coordinates + i * row_bytes
                status = answer_one(views, count, self.n_rows, question, i, &query, &call.poll)
                if status != KD_OK:
                    break
        for i in range(count if status == KD_OK else 0):
            if views[i].hidden:
                note_work(self.parts[i], views[i], call)
        return status


cdef struct Gathered:
    void *coordinates
    kd_dtype dtype
    intptr_t *ids  # may be NULL
    int64_t count


cdef void gather(Gathered *to, const kd_points *points, TreeView view) noexcept nogil:
    """Append the live ones of a part's `points`, whose dtype is no wider than the result's."""
    cdef int64_t dims = points.dims, size = dims * (4 if to.dtype == KD_FLOAT32 else 8), row, axis
    if to.dtype == points.dtype and not to.ids:
        memcpy(<char *>to.coordinates + to.count * size, points.coordinates, points.count * size)
        to.count += points.count
        return
    for row in range(points.count):
        if view.hidden and view.hidden[row]:
            continue
        if to.dtype == points.dtype:
            memcpy(
                <char *>to.coordinates + to.count * size,
                <const char *>points.coordinates + row * size,
                size,
            )
        else:
            for axis in range(dims):
                (<double *>to.coordinates)[to.count * dims + axis] = (
                    <const float *>points.coordinates
                )[row * dims + axis]
        if to.ids:
            to.ids[to.count] = id_of(view, row)
        to.count += 1


cdef Side side_in(double *room, int64_t size, bint by_row) noexcept nogil:
    cdef double *keys = room + size
    cdef double *order = NULL if by_row else keys
    return Side(<intptr_t *>(keys + size), room, keys, NULL, order)


cdef kd_status answer_one(
    TreeView *views, Py_ssize_t n_views, int64_t n_rows, const kd_question *question,
    int64_t number, const kd_points *query, kd_poll *poll,
) noexcept nogil:
    """Ask each tree in turn, and merge. The k-th distance so far is the next tree's radius."""
    cdef int64_t start = 0, size = 0, count = 0, i
    if question.goal == KD_NEAREST:
        start, size = number * question.k, question.k
    elif question.goal == KD_LIST:
        start = question.offsets[number]
        size = question.offsets[number + 1] - start
        if not size:
            return KD_OK
    cdef double *room = <double *>malloc((6 * size + 1) * sizeof(double))
    if not room:
        return KD_NO_MEMORY
    cdef bint by_row = question.goal == KD_LIST and question.by_row
    cdef Side ours = side_in(room, size, by_row), theirs = side_in(room + 3 * size, size, by_row)
    cdef double radius = question.radii[0]
    cdef intptr_t[2] offsets = [0, 0]
    cdef kd_question asked = question[0]
    asked.radii, asked.offsets, asked.counts = &radius, &offsets[0], &offsets[1]
    asked.indices, asked.distances = theirs.indices, theirs.distances
    asked.sort_keys = theirs.sort_keys
    cdef kd_status status = KD_OK
    cdef int64_t found
    cdef TreeView view
    cdef Py_ssize_t part
    for part in range(n_views):
        view = views[part]
        asked.hidden, asked.box_groups = view.hidden, view.box_groups
        views[part].work -= poll.work
        asked.goal = KD_NEAREST if question.goal == KD_NEAREST else KD_COUNT
        status = (<TreeCore>view.tree).answer(&asked, query, poll)
        if status == KD_OK and question.goal == KD_LIST and offsets[1]:
            asked.goal, offsets[1] = KD_LIST, min(offsets[1], size)
            status = (<TreeCore>view.tree).answer(&asked, query, poll)
        views[part].work += poll.work
        if status != KD_OK:
            break
        found = offsets[1]
        if question.goal == KD_COUNT:
            count += found
            continue
        while question.goal == KD_NEAREST and found < size and theirs.indices[found] < view.n_rows:
            found += 1
        for i in range(found):
            theirs.indices[i] = id_of(view, theirs.indices[i])
        count = merge_run(ours, theirs, 0, count, 0, found, 0, min(count + found, size))
        if count == size and question.goal == KD_LIST:
            break
        if count == size:
            radius = ours.distances[size - 1]
    if question.goal == KD_COUNT:
        question.counts[number] = count
    elif question.goal == KD_LIST and count < size and status == KD_OK:
        status = KD_CHANGED
    for i in range(size):
        question.indices[start + i] = ours.indices[i] if i < count else n_rows
        if question.distances:
            question.distances[start + i] = ours.distances[i] if i < count else INFINITY
    free(room)
    return status
