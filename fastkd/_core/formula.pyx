"""The engine for distances that have a formula of their own."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE
from libc.stdint cimport int32_t, int64_t

from fastkd._core.call cimport (
    KD_FLOAT32, Call, address, bool, kd_dtype, kd_points, kd_poll, kd_status, new_call, points_of,
    share_isa,
)
from fastkd._core.question cimport Question, kd_question
from fastkd._core.tree cimport TreeCore

import numpy as np

share_isa()


cdef extern from "formula/formula.h" nogil:
    ctypedef enum kd_formula:
        KD_CANBERRA, KD_BRAY_CURTIS, KD_WEIGHTED_HAMMING, KD_SMALL_POWER, KD_NAN_EUCLIDEAN, KD_GOWER
    ctypedef struct kd_formula_index:
        kd_formula formula
        double p
        const double *parameters
        kd_dtype dtype
        int64_t n_rows, dims

    size_t kd_formula_place(
        kd_formula_index *index, const kd_points *points, bool boxed, void *memory
    )
    kd_status kd_formula_fill(
        kd_formula_index *index, const kd_points *points, const int32_t *order, kd_poll *poll
    )
    kd_status kd_formula_copy_points(const kd_formula_index *index, void *points, kd_poll *poll)
    kd_status kd_formula_search(
        const kd_formula_index *index, const kd_question *question, const kd_points *queries,
        int64_t start, int64_t stop, const int32_t *order, kd_poll *poll,
    )


cdef dict FORMULAS = {
    "canberra": KD_CANBERRA,
    "braycurtis": KD_BRAY_CURTIS,
    "weighted hamming": KD_WEIGHTED_HAMMING,
    "fractional minkowski": KD_SMALL_POWER,
    "nan_euclidean": KD_NAN_EUCLIDEAN,
    "gower": KD_GOWER,
}


@cython.final
cdef class FormulaCore:
    """Owns a copy of the rows. Given a `tree` of as many rows, it stores them in the order of that
    tree's leaves, and puts boxes around them."""

    cdef kd_formula_index index
    cdef object parameters, memory

    def __cinit__(self, source, str formula, double p, parameters, TreeCore tree, poll):
        cdef kd_points points = points_of(source)
        cdef bint boxed = tree is not None
        if boxed and tree.tree.n_rows != points.count:
            raise ValueError("the tree and the points differ in their rows")
        cdef const int32_t *order = tree.tree.rows if boxed else NULL
        self.parameters = np.array(parameters, np.float64)
        self.index.formula, self.index.p = FORMULAS[formula], p
        self.index.parameters = <double *>address(self.parameters, points.dims * 8)
        self.memory = np.empty(kd_formula_place(&self.index, &points, boxed, NULL), np.uint8)
        kd_formula_place(&self.index, &points, boxed, address(self.memory, len(self.memory)))
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = kd_formula_fill(&self.index, &points, order, &call.poll)
        call.check(status)

    def points(self):
        dtype = np.float32 if self.index.dtype == KD_FLOAT32 else np.float64
        points = np.empty((self.index.n_rows, self.index.dims), dtype)
        cdef void *start = address(points, points.nbytes, PyBUF_WRITABLE)
        cdef Call call = new_call(None)
        cdef kd_status status
        with nogil:
            status = kd_formula_copy_points(&self.index, start, &call.poll)
        call.check(status)
        return points

    def search(self, Question question, queries, int64_t start, int64_t stop, TreeCore tree, poll):
        """Given a `tree` of as many rows as there are queries to answer, take them in its order."""
        if tree is not None and tree.tree.n_rows != stop - start:
            raise ValueError("the tree and the queries differ in their rows")
        cdef const int32_t *order = NULL if tree is None else tree.tree.rows
        cdef kd_points points = points_of(queries)
        if points.dims != self.index.dims:
            raise ValueError(f"the queries have {points.dims} columns, not {self.index.dims}")
        cdef kd_question asked = question.resolve(
            self.index.n_rows, points.dims, points.count, start, stop
        )
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = kd_formula_search(&self.index, &asked, &points, start, stop, order, &call.poll)
        call.check(status)
        return call.poll.work
