"""The maps from rows to their images, and the sums that estimate those maps."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE
from libc.stdint cimport int64_t, uint8_t

from fastkd._core.call cimport (
    KD_FLOAT32, KD_FLOAT64, Call, address, bool, kd_points, new_call, points_of, share_isa,
)

import numpy as np

share_isa()


cdef extern from "transform/transform.h" nogil:
    ctypedef enum kd_normalisation:
        KD_UNNORMALISED, KD_UNIT, KD_CENTRED_UNIT, KD_SPHERE
    enum:
        KD_OUT_OF_RANGE, KD_IRREVERSIBLE
    ctypedef struct kd_map:
        const double *divisors
        const double *centre
        const double *factors
        const double *matrix
        kd_normalisation normalisation
    ctypedef struct kd_inverse:
        pass

    int kd_transform(
        const kd_map *, const kd_points *, bool reversibly, double *images, kd_inverse *,
        uint8_t *flags, double *scratch,
    )
    void kd_restore(const kd_map *, const kd_points *images, const kd_inverse *, float *points)
    void kd_column_sums(
        const kd_points *, const double *centre, double *units, double *sums, double *squares
    )


FLAT, UNIT = <int>KD_UNNORMALISED, <int>KD_UNIT
CENTRED_UNIT, SPHERE = <int>KD_CENTRED_UNIT, <int>KD_SPHERE
OUT_OF_RANGE, IRREVERSIBLE = KD_OUT_OF_RANGE, KD_IRREVERSIBLE


@cython.final
cdef class MapCore:
    cdef kd_map map
    cdef int64_t dims
    cdef readonly int64_t image_dims
    cdef object arrays  # the map reads them

    def __cinit__(self, int64_t dims, divisors, centre, factors, matrix, int projection):
        if projection == KD_SPHERE and dims != 2:
            raise ValueError("points on a sphere have two columns")
        self.arrays = divisors, centre, factors, matrix
        self.dims = dims
        self.image_dims = 3 if projection == KD_SPHERE else dims
        self.map.divisors = <double *>address(divisors, dims * 8)
        self.map.centre = <double *>address(centre, dims * 8)
        self.map.factors = <double *>address(factors, dims * 8)
        self.map.matrix = <double *>address(matrix, dims * dims * 8)
        self.map.normalisation = <kd_normalisation>projection

    def apply(self, points, images, flags, bint reversibly=False, anchors=None):
        """Fill the images, flags and anchors of the points, and return the flags' union."""
        cdef kd_points source = points_of(points)
        if source.dims != self.dims or (reversibly and source.dtype != KD_FLOAT32):
            raise ValueError("the points do not match the map")
        cdef int64_t count = source.count
        cdef double *out = <double *>address(images, count * self.image_dims * 8, PyBUF_WRITABLE)
        cdef uint8_t *marks = <uint8_t *>address(flags, count, PyBUF_WRITABLE)
        cdef kd_inverse *undo = <kd_inverse *>address(anchors, count * 16, PyBUF_WRITABLE)
        cdef int64_t size = (max(count, 1) if self.map.matrix else 1) * self.dims * 8
        spare = bytearray(size)
        cdef double *scratch = <double *>address(spare, size, PyBUF_WRITABLE)
        cdef int found
        cdef Call call = new_call(None)
        with nogil:
            found = kd_transform(&self.map, &source, reversibly, out, undo, marks, scratch)
        return found

    def restore(self, images, anchors, points):
        cdef kd_points source = points_of(images)
        if source.dims != self.dims or source.dtype != KD_FLOAT64:
            raise ValueError("the images do not match the map")
        cdef kd_inverse *undo = <kd_inverse *>address(anchors, source.count * 16)
        cdef float *out = <float *>address(points, source.count * self.dims * 4, PyBUF_WRITABLE)
        cdef Call call = new_call(None)
        with nogil:
            kd_restore(&self.map, &source, undo, out)


def column_sums(points, centre):
    """Rows of units, sums and sums of squares."""
    cdef kd_points source = points_of(points)
    cdef int64_t dims = source.dims
    result = np.empty((3, dims))
    cdef double *middle = <double *>address(centre, dims * 8)
    cdef double *out = <double *>address(result, 3 * dims * 8)
    cdef Call call = new_call(None)
    with nogil:
        kd_column_sums(&source, middle, out, out + dims, out + 2 * dims)
    return result
