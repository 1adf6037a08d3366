# Questions: what to find for each query, and the arrays that take the answers.

cimport cython
from libc.stdint cimport int32_t, int64_t, intptr_t, uint8_t

from fastkd._core.call cimport bool


cdef extern from "fastkd.h" nogil:
    ctypedef enum kd_norm:
        KD_L1, KD_L2, KD_LINF, KD_LP, KD_HAMMING, KD_QUADRATIC, KD_BOX, KD_INNER
    ctypedef enum kd_goal:
        KD_NEAREST, KD_LIST, KD_COUNT

    ctypedef struct kd_metric:
        kd_norm norm
        double p
        bool squared
        const double *period
        const double *forms
        int64_t form_rows

    ctypedef struct kd_group_choice:
        const int32_t *groups
        int64_t step

    ctypedef struct kd_draft:
        int32_t *rows
        intptr_t *starts
        int64_t first, end

    ctypedef struct kd_question:
        kd_goal goal
        kd_metric metric
        const double *radii
        int64_t radius_step
        const uint8_t *hidden
        const intptr_t *own_rows
        kd_group_choice in_group, not_in_group
        const int32_t *groups
        const int32_t *leaf_groups
        const int32_t *box_groups
        int64_t k
        double eps
        const intptr_t *offsets
        const intptr_t *lengths
        kd_draft draft
        bool by_row
        intptr_t *indices
        double *distances
        double *sort_keys
        intptr_t *counts


@cython.final
cdef class Question:
    cdef kd_question asked
    cdef int64_t n_queries
    cdef double radius
    cdef int32_t in_group, not_in_group
    cdef object period, forms, hidden, groups, tree_groups, arrays

    cdef kd_question resolve(
        self, int64_t n_rows, int64_t dims, int64_t n_queries, int64_t start, int64_t stop
    ) except *


cdef kd_metric minkowski_metric(kernel, int64_t dims) except *
