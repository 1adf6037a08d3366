"""One immutable part of a forest: some rows, their ids, and which of them have been removed."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE
from libc.stdint cimport int64_t, intptr_t

from fastkd._core.call cimport Call, address
from fastkd._core.removed cimport Reading, Removed, none_removed
from fastkd._core.tree cimport TreeCore


@cython.final
@cython.no_gc
cdef class Part:
    """`n_rows` rows in `content`, and their ascending `ids`, by default their own numbers.

    `tree` is None unless searching it gives the content's answers. Where the ids run from `first`
    without a gap, the array is dropped unless the part `keeps_ids`.
    """

    def __init__(self, content, TreeCore tree, int64_t n_rows, ids, bint keeps_ids):
        if n_rows < 0 or (tree is not None and tree.tree.n_rows != n_rows):
            raise ValueError("the tree does not have the part's rows")
        self.content, self.tree, self.n_rows, self.n_live = content, tree, n_rows, n_rows
        cdef const intptr_t *table = <intptr_t *>address(ids, n_rows * sizeof(intptr_t))
        if table and n_rows:
            self.first = table[0]
            if table[n_rows - 1] - table[0] != n_rows - 1:
                self.id_table = table
        self.ids = ids if keeps_ids or self.id_table else None

    def renumber(self, indices, intptr_t padding):
        """Replace the part's row numbers by ids, and any other number by `padding`."""
        cdef Py_ssize_t count = indices.size, i
        cdef intptr_t *rows = <intptr_t *>address(indices, count * sizeof(intptr_t), PyBUF_WRITABLE)
        cdef TreeView view = plain_view(self.id_table, self.first, self.n_rows)
        with nogil:
            for i in range(count):
                rows[i] = id_of(view, rows[i]) if 0 <= rows[i] < view.n_rows else padding

    cdef int64_t find(self, intptr_t id) noexcept:
        """The row that has this id, or -1."""
        if not self.id_table:
            return id - self.first if self.first <= id < self.first + self.n_rows else -1
        cdef int64_t low = 0, count = self.n_rows, half
        while count > 1:
            half = count >> 1
            low += half if self.id_table[low + half] <= id else 0
            count -= half
        return low if self.id_table[low] == id else -1


cdef Part removing(Part part, rows):
    cdef Part fewer = Part.__new__(Part)
    cdef Removed removed = none_removed(part.n_rows) if part.removed is None else part.removed
    cdef int64_t count = len(rows)
    fewer.content, fewer.tree, fewer.first = part.content, part.tree, part.first
    fewer.ids, fewer.id_table = part.ids, part.id_table
    fewer.n_rows, fewer.n_live = part.n_rows, part.n_live - count
    fewer.removed = removed.adding(<intptr_t *>address(rows, count * sizeof(intptr_t)), count)
    return fewer


cdef TreeView view_of(Part part, list readings) except *:
    """The view is valid while the part and the `readings` exist."""
    cdef TreeView view = plain_view(part.id_table, part.first, part.n_rows)
    view.tree = <void *>part.tree
    cdef Reading reading
    if part.removed is not None:
        reading = part.removed.read()
        readings.append(reading)
        view.hidden = reading.log.flags
        if reading.summary is not None:
            view.tree = <void *>reading.summary
            view.box_groups = (<TreeCore>reading.summary).visible.box_groups
    return view


cdef int note_work(Part part, TreeView view, Call call) except -1:
    """Shrink a part's boxes to its live rows once its searches have taken as long as that does.

    A query amid removed rows would otherwise visit them all, every time.
    """
    cdef Removed removed = part.removed
    with cython.critical_section(removed):
        if removed.n_summarised == removed.count:
            return 0
        removed.work += view.work
        if removed.work < part.n_rows * part.tree.tree.dims:
            return 0
        removed.work = 0
    summary = part.tree.visible_view(view.hidden, call)
    with cython.critical_section(removed):
        removed.summary, removed.n_summarised = summary, removed.count
    return 0
