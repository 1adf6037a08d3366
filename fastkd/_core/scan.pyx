"""The scan. csrc/scan/scan.h gives the order of the steps."""

cimport cython
from libc.stdint cimport int64_t

from fastkd._core.call cimport (
    Call, address, bool, kd_points, kd_poll, kd_status, new_call, points_of, share_isa,
)
from fastkd._core.question cimport (
    KD_L1, KD_L2, KD_LINF, KD_LP, KD_QUADRATIC, Question, kd_metric, kd_norm, kd_question,
)

import numpy as np

share_isa()


cdef extern from "scan/scan.h" nogil:
    const int KD_CODE_BLOCK, KD_FEWEST_AXES, KD_MOST_AXES

    ctypedef enum kd_layout:
        KD_BYTES, KD_FINE, KD_BY_ROW

    ctypedef struct kd_codes:
        kd_norm norm
        int64_t n_rows, dims
        const double *centre
        double step, stretch, error, wraps_at
        kd_layout layout
        int middle
        int64_t chunk_axes

    ctypedef struct kd_scan:
        kd_points points, images
        bool has_tiny
        const kd_codes *codes
        const kd_codes *second_opinion

    size_t kd_codes_plan(kd_codes *codes)
    void kd_codes_place(kd_codes *codes, void *memory)
    kd_status kd_codes_fill(
        const kd_codes *codes, const kd_points *images, int64_t first_row, double *error
    )
    void kd_codes_clamp(const kd_codes *codes, const kd_points *points, float *clamped)
    kd_status kd_scan_inspect(const kd_points *points, int *has_tiny)
    kd_status kd_scan_search(
        const kd_scan *scan, const kd_question *question, const kd_points *queries,
        int64_t start, int64_t stop, kd_poll *poll,
    )


CODE_BLOCK, FEWEST_AXES, MOST_AXES = KD_CODE_BLOCK, KD_FEWEST_AXES, KD_MOST_AXES
BYTES, FINE, BY_ROW = <int>KD_BYTES, <int>KD_FINE, <int>KD_BY_ROW


@cython.final
cdef class Codes:
    """`fit_grid(middle, chunk_axes, wraps_at)` returns the centre and step for the codes' levels."""

    cdef kd_codes codes
    cdef object centre, memory

    def __cinit__(
        self, int layout, int norm, int64_t n_rows, int64_t dims, fit_grid, double stretch=1
    ):
        if dims < 1 or layout != KD_BYTES and not KD_FEWEST_AXES <= dims <= KD_MOST_AXES:
            raise ValueError(f"such codes cannot have {dims} columns")
        self.codes.norm = <kd_norm>norm
        self.codes.n_rows = n_rows
        self.codes.dims = dims
        self.codes.stretch = stretch
        self.codes.layout = <kd_layout>layout
        cdef size_t size = kd_codes_plan(&self.codes)
        self.memory = np.empty(size, np.uint8)
        kd_codes_place(&self.codes, address(self.memory, size))
        self.centre, self.codes.step = fit_grid(
            self.codes.middle, self.codes.chunk_axes, self.codes.wraps_at
        )
        self.codes.centre = <double *>address(self.centre, dims * 8)

    @property
    def middle(self):
        return self.codes.middle

    @property
    def step(self):
        return self.codes.step

    def clamp(self, array):
        cdef kd_points points = points_of(array)
        if points.dims != self.codes.dims or self.codes.layout != KD_BY_ROW:
            raise ValueError(f"the queries have {points.dims} columns, not {self.codes.dims}")
        clamped = np.empty((points.count, points.dims), np.float32)
        cdef float *start = <float *>address(clamped, points.count * points.dims * 4)
        cdef Call call = new_call(None)
        with nogil:
            kd_codes_clamp(&self.codes, &points, start)
        return clamped

    def fill(self, images, int64_t first_row):
        cdef kd_points points = points_of(images)
        if points.dims != self.codes.dims or not 0 <= first_row <= self.codes.n_rows - points.count:
            raise ValueError("the images do not match the codes")
        cdef double error = 0
        cdef kd_status status
        cdef Call call = new_call(None)
        with nogil:
            status = kd_codes_fill(&self.codes, &points, first_row, &error)
        call.check(status)
        return error

    def finish(self, double error):
        self.codes.error = error


def inspect_points(array):
    cdef kd_points points = points_of(array)
    cdef int has_tiny = False
    cdef kd_status status
    cdef Call call = new_call(None)
    with nogil:
        status = kd_scan_inspect(&points, &has_tiny)
    call.check(status)
    return has_tiny != 0


def scan_needs(Question question):
    """The norm of the codes that bound the question's metric best (None if none do), and k."""
    cdef kd_metric *metric = &question.asked.metric
    cdef kd_norm norm = metric.norm
    if norm == KD_QUADRATIC:
        raise ValueError("only a tree answers quadratic forms")
    if norm == KD_LP:
        norm = KD_L1 if metric.p < 2 else KD_L2 if metric.p <= 4 else KD_LINF
    return <int>norm if question.period is None else None, question.asked.k


def scan(
    points, bint has_tiny, Codes codes, Codes second_opinion,
    Question question, queries, images, int64_t start, int64_t stop, poll,
):
    cdef kd_points asking = points_of(queries)
    cdef kd_scan scan
    scan.points = points_of(points)
    scan.images = points_of(images)
    scan.has_tiny = has_tiny
    scan.codes = NULL if codes is None else &codes.codes
    scan.second_opinion = NULL if second_opinion is None else &second_opinion.codes
    if asking.dims != scan.points.dims:
        raise ValueError(f"the queries have {asking.dims} columns, not {scan.points.dims}")
    if scan.images.count != stop - start or scan.codes and scan.images.dims != scan.codes.dims:
        raise ValueError("the images do not match the codes")
    cdef kd_question asked = question.resolve(
        scan.points.count, asking.dims, asking.count, start, stop
    )
    cdef Call call = new_call(poll)
    cdef kd_status status
    with nogil:
        status = kd_scan_search(&scan, &asked, &asking, start, stop, &call.poll)
    call.check(status)
    return call.poll.work
