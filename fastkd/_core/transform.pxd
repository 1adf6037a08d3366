# Rows whose images are made when they are read. The scan reaches that C through `kd_rows.read`.

cimport cython
from libc.stdint cimport int32_t, int64_t

from fastkd._core.call cimport bool, kd_points


cdef extern from "transform/transform.h" nogil:
    ctypedef enum kd_normalisation:
        KD_UNNORMALISED, KD_UNIT, KD_CENTRED_UNIT, KD_SPHERE
    ctypedef struct kd_map:
        const double *divisors
        const double *centre
        const double *factors
        const double *matrix
        kd_normalisation normalisation
    ctypedef struct kd_rows:
        kd_points points
        void (*read)(const kd_rows *, int64_t row, int64_t first, int64_t count, double *) noexcept nogil
        kd_map map
        const double *scales
        bool has_tiny
        const int32_t *places


@cython.final
cdef class RowsCore:
    cdef kd_rows rows
    cdef readonly object points, map, scales, places
    cdef readonly tuple shape
    cdef readonly bint has_tiny
