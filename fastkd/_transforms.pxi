# The steps of search/transforms.py that are in C. Each returns a new array.

cdef extern from "transform.h" nogil:
    void kd_unit_rows(const double *, int64_t count, int64_t dims, bint centred, double *out)
    void kd_mix_axes(const double *, int64_t count, int64_t dims, const double *matrix, double *out)
    void kd_onto_sphere(const double *, int64_t count, double *out)


cdef const double *float64_rows(points, int64_t count, int64_t dims) except? NULL:
    return <const double *>address(points, count * dims * 8)


def unit_rows(points, bint centred):
    cdef int64_t count, dims
    count, dims = points.shape
    images = np.empty((count, dims))
    cdef const double *source = float64_rows(points, count, dims)
    cdef double *out = <double *>address(images, count * dims * 8)
    with nogil:
        kd_unit_rows(source, count, dims, centred, out)
    return images


def mix_axes(points, matrix):
    cdef int64_t count, dims
    count, dims = points.shape
    images = np.empty((count, dims))
    cdef const double *source = float64_rows(points, count, dims)
    cdef const double *weights = float64_rows(matrix, dims, dims)
    cdef double *out = <double *>address(images, count * dims * 8)
    with nogil:
        kd_mix_axes(source, count, dims, weights, out)
    return images


def onto_sphere(points):
    cdef int64_t count = len(points)
    images = np.empty((count, 3))
    cdef const double *source = float64_rows(points, count, 2)
    cdef double *out = <double *>address(images, count * 3 * 8)
    with nogil:
        kd_onto_sphere(source, count, out)
    return images
