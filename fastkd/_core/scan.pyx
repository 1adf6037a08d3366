"""The scan. csrc/scan/scan.h describes it, and the steps that build a screen."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t

from fastkd._core.call cimport (
    Call, address, kd_points, kd_poll, kd_status, new_call, points_of, share_isa,
)
from fastkd._core.question cimport (
    KD_HAMMING, KD_INNER, KD_L1, KD_L2, KD_LINF, KD_LP, KD_QUADRATIC, Question, kd_metric, kd_norm, kd_question,
)
from fastkd._core.transform cimport KD_UNIT, RowsCore, kd_rows

import numpy as np

share_isa()


cdef extern from "base/memory.h" nogil:
    const int CACHE_LINE

cdef extern from "scan/scan.h" nogil:
    const int KD_CODE_BLOCK, KD_FEWEST_AXES, KD_MOST_AXES, KD_MOST_LISTED
    const int KD_COMPONENT_STEP, KD_MOST_COMPONENTS, KD_COMPONENT_SAMPLE

    ctypedef enum kd_layout:
        KD_BYTES, KD_FINE
    ctypedef struct kd_codes:
        kd_layout layout
        kd_norm norm
        int64_t dims, n_blocks, n_kept_blocks
        double *centre
        double step, stretch, error
    ctypedef struct kd_screen:
        kd_rows source
        const int32_t *order
        int64_t n_components, most_bytes
        kd_codes tiled, by_row
    ctypedef struct kd_rounding:
        double tiled, by_row
    ctypedef struct kd_listed:
        pass
    ctypedef struct kd_shortlists:
        int64_t capacity
        kd_listed *entries
        int32_t *counts
        uint16_t *cuts
    ctypedef struct kd_blocks:
        int64_t start, stop

    size_t kd_screen_plan(kd_screen *, kd_norm, kd_layout)
    kd_status kd_screen_fit(kd_screen *, void *memory, const float *components)
    kd_status kd_screen_fill(const kd_screen *, int64_t start, int64_t stop, kd_rounding *)
    void kd_screen_finish(kd_screen *, kd_rounding)
    bint kd_screen_restore(kd_screen *, void *memory)
    kd_status kd_principal_components(
        const kd_rows *, int64_t count, float *components, double *passing, kd_poll *
    )
    kd_status kd_scan_inspect(const kd_points *, int *has_tiny)
    kd_status kd_scan_pairs(const kd_screen *, const kd_shortlists *, kd_blocks, kd_blocks, kd_poll *)
    kd_status kd_scan_search(
        const kd_rows *, const kd_screen *, const kd_shortlists *, const kd_question *,
        const kd_points *queries, int64_t start, int64_t stop, kd_poll *,
    )


CODE_BLOCK, FEWEST_AXES, MOST_AXES = KD_CODE_BLOCK, KD_FEWEST_AXES, KD_MOST_AXES
COMPONENT_STEP, COMPONENT_SAMPLE = KD_COMPONENT_STEP, KD_COMPONENT_SAMPLE
MOST_LISTED = KD_MOST_LISTED
BYTES, FINE = <int>KD_BYTES, <int>KD_FINE


@cython.final
cdef class Screen:
    """A screen whose grid is fitted. `fill` it with all the rows, and then `finish` it.

    Its levels take at most `most_bytes`. For inner products, the `source` is the rows' directions,
    and it is screened `by_length`. One that is made of what was `saved` is already finished.
    """

    cdef kd_screen screen
    cdef RowsCore source
    cdef object order
    cdef readonly object memory

    def __cinit__(
        self, RowsCore source not None, int norm, int layout, int64_t most_bytes, components=None,
        bint by_length=False, saved=None,
    ):
        cdef kd_screen *screen = &self.screen
        if norm not in (KD_L1, KD_L2, KD_LINF, KD_HAMMING) or layout not in (KD_BYTES, KD_FINE):
            raise ValueError("there is no such screen")
        cdef int64_t n_rows = source.rows.points.count, dims = source.rows.points.dims
        if not n_rows or layout == KD_FINE and not KD_FEWEST_AXES <= dims <= KD_MOST_AXES:
            raise ValueError(f"rows of shape {source.shape} cannot have such a screen")
        self.source, screen.source, screen.most_bytes = source, source.rows, max(most_bytes, 0)
        if components is not None:
            screen.n_components = check_projection(source, components.shape[1])
        elif saved is not None and saved["n_components"]:
            screen.n_components = check_projection(source, saved["n_components"])
        if norm != KD_L2 and (layout == KD_FINE or screen.n_components):
            raise ValueError("only Euclidean screens are fine or projected")
        if by_length:
            if source.rows.map.normalisation != KD_UNIT:
                raise ValueError("only directions are screened by length")
            lengths = source.lengths()
            self.order = np.argsort(-lengths).astype(np.int32)
            self.order[np.count_nonzero(lengths) :].sort()
            screen.order = <int32_t *>address(self.order, n_rows * 4)
        cdef const float *columns = <float *>address(components, dims * screen.n_components * 4)
        cdef size_t size = kd_screen_plan(screen, <kd_norm>norm, <kd_layout>layout)
        if saved is not None:
            self.restore(saved["memory"], size - CACHE_LINE, saved["numbers"])
            return
        self.memory = np.zeros(size, np.uint8)  # so that a file gets no stale bytes
        cdef void *memory = address(self.memory, size)
        cdef Call call = new_call(None)
        cdef kd_status status
        with nogil:
            status = kd_screen_fit(screen, memory, columns)
        call.check(status)

    cdef int restore(self, memory, int64_t size, numbers) except -1:
        cdef kd_codes *tiled = &self.screen.tiled
        cdef kd_codes *by_row = &self.screen.by_row
        tiled.step, tiled.stretch, tiled.error, by_row.step, by_row.error = numbers
        self.memory = memory
        cdef void *start = address(memory, size)
        cdef bint fits = self.screen.order == NULL and <size_t>start % CACHE_LINE == 0
        if not (fits and kd_screen_restore(&self.screen, start)):
            raise ValueError("the screen's grid or order is impossible")
        return 0

    def arguments(self):
        """Plain values that make an equal, finished screen of the same rows, unless `by_length`."""
        cdef kd_codes *tiled = &self.screen.tiled
        cdef kd_codes *by_row = &self.screen.by_row
        cdef Py_ssize_t size = len(self.memory)
        cdef Py_ssize_t start = <char *>tiled.centre - <char *>address(self.memory, size)
        return {
            "norm": <int>tiled.norm,
            "layout": <int>tiled.layout,
            "most_bytes": self.screen.most_bytes,
            "saved": {
                "n_components": self.screen.n_components,
                "memory": self.memory[start : start + size - CACHE_LINE],
                "numbers": (tiled.step, tiled.stretch, tiled.error, by_row.step, by_row.error),
            },
        }

    @property
    def can_pair(self):
        """Whether `Shortlists` can be made from it."""
        cdef kd_codes *codes = &self.screen.tiled
        is_whole = codes.layout == KD_BYTES and codes.n_kept_blocks == codes.n_blocks
        return is_whole and not self.screen.n_components and not self.screen.order

    @property
    def grid(self):
        """The centre and step of the tiled codes. Any others may be set before the first `fill`."""
        cdef kd_codes *codes = &self.screen.tiled
        return np.array([codes.centre[axis] for axis in range(codes.dims)]), codes.step

    @grid.setter
    def grid(self, grid):
        centre, self.screen.tiled.step = grid
        for axis in range(self.screen.tiled.dims):
            self.screen.tiled.centre[axis] = centre[axis]

    def fill(self, int64_t start, int64_t stop):
        """Encode these rows, and return their rounding errors."""
        if start % KD_CODE_BLOCK or not 0 <= start <= stop <= self.source.rows.points.count:
            raise ValueError("a screen is filled with whole blocks of its rows")
        cdef kd_rounding rounding
        cdef Call call = new_call(None)
        cdef kd_status status
        with nogil:
            status = kd_screen_fill(&self.screen, start, stop, &rounding)
        call.check(status)
        return rounding.tiled, rounding.by_row

    def finish(self, errors):
        """Take what all the calls of `fill` returned."""
        tiled, by_row = zip(*errors)
        kd_screen_finish(&self.screen, kd_rounding(max(tiled), max(by_row)))


@cython.final
cdef class Shortlists:
    """For each row, its most promising neighbours. `pair` every two parts before a search."""

    cdef kd_shortlists lists
    cdef Screen screen
    cdef object arrays

    def __cinit__(self, Screen screen not None, int64_t capacity):
        if not screen.can_pair or capacity % KD_CODE_BLOCK or not 0 < capacity <= KD_MOST_LISTED:
            raise ValueError("such shortlists cannot be made")
        cdef int64_t n_rows = screen.screen.tiled.n_blocks * KD_CODE_BLOCK
        entries = np.empty(n_rows * capacity * sizeof(kd_listed), np.uint8)
        counts, cuts = np.zeros(n_rows, np.int32), np.full(n_rows, 0xffff, np.uint16)
        self.screen, self.arrays = screen, (entries, counts, cuts)
        self.lists = kd_shortlists(
            capacity,
            <kd_listed *>address(entries, entries.nbytes),
            <int32_t *>address(counts, counts.nbytes),
            <uint16_t *>address(cuts, cuts.nbytes),
        )

    def pair(self, int64_t i, int64_t j, int64_t n_parts, poll):
        """List the pairs between parts `i` and `j` of the rows, which no other thread may use."""
        if not 0 <= i <= j < n_parts:
            raise ValueError("no such parts")
        cdef int64_t n_blocks = self.screen.screen.tiled.n_blocks
        cdef kd_blocks earlier = kd_blocks(n_blocks * i // n_parts, n_blocks * (i + 1) // n_parts)
        cdef kd_blocks later = kd_blocks(n_blocks * j // n_parts, n_blocks * (j + 1) // n_parts)
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = kd_scan_pairs(&self.screen.screen, &self.lists, earlier, later, &call.poll)
        call.check(status)


cdef int64_t check_projection(RowsCore rows, int64_t count) except -1:
    cdef int64_t dims = rows.rows.points.dims
    if count % KD_COMPONENT_STEP or not 0 < count <= min(dims, KD_MOST_COMPONENTS):
        raise ValueError(f"a projection cannot have {count} components")
    if not rows.rows.points.count or dims > KD_MOST_AXES:
        raise ValueError(f"rows of shape {rows.shape} cannot be projected")
    return count


def principal_components(RowsCore rows not None, int64_t count, poll):
    """The components as columns, and for each size of projection the rows that would pass."""
    components = np.empty((rows.rows.points.dims, check_projection(rows, count)), np.float32)
    passing = np.empty(count // KD_COMPONENT_STEP)
    cdef float *columns = <float *>address(components, components.nbytes)
    cdef double *counts = <double *>address(passing, passing.nbytes)
    cdef Call call = new_call(poll)
    cdef kd_status status
    with nogil:
        status = kd_principal_components(&rows.rows, count, columns, counts, &call.poll)
    call.check(status)
    return components, passing


def scan(
    RowsCore rows not None, Screen screen, Question question, queries, int64_t start, int64_t stop,
    poll, Shortlists lists=None,
):
    """Answer `queries[start:stop]`, and return the work that it took."""
    cdef kd_points asking = points_of(queries)
    cdef int64_t n_rows = rows.rows.points.count, dims = rows.rows.points.dims
    if asking.dims != dims:
        raise ValueError(f"the queries have {asking.dims} columns, not {dims}")
    cdef kd_question asked = question.resolve(n_rows, dims, asking.count, start, stop)
    cdef const kd_screen *codes = NULL if screen is None else &screen.screen
    if codes and (
        screen.source.points is not rows.points
        or screen.source.rows.points.count != n_rows
        or (codes.order != NULL) != (asked.metric.norm == KD_INNER)
    ):
        raise ValueError("the screen belongs to other rows, or to another kernel")
    cdef const kd_shortlists *paired = NULL if lists is None else &lists.lists
    if paired and (lists.screen is not screen or asking.count != n_rows):
        raise ValueError("the shortlists belong to another search")
    cdef Call call = new_call(poll)
    cdef kd_status status
    with nogil:
        status = kd_scan_search(
            &rows.rows, codes, paired, &asked, &asking, start, stop, &call.poll
        )
    call.check(status)
    return call.poll.work


def inspect_points(array):
    """Refuse NaN and infinity, and say whether a coordinate is so small that squares underflow."""
    cdef kd_points points = points_of(array)
    cdef int has_tiny = False
    cdef Call call = new_call(None)
    cdef kd_status status
    with nogil:
        status = kd_scan_inspect(&points, &has_tiny)
    call.check(status)
    return has_tiny != 0


def screen_needs(Question question):
    """The norm of the codes that bound the question's metric best (None if none do), its k, and
    whether that norm is the metric's own."""
    cdef kd_metric *metric = &question.asked.metric
    cdef kd_norm norm = metric.norm
    if norm == KD_QUADRATIC:
        raise ValueError("only a tree answers quadratic forms")
    if norm == KD_INNER:
        norm = KD_L2
    elif norm == KD_LP:
        norm = KD_L1 if metric.p < 2 else KD_L2 if metric.p <= 4 else KD_LINF
    return <int>norm if question.period is None else None, question.asked.k, norm == metric.norm
