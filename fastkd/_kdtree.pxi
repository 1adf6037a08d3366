# KDTree's shortcuts for a few clean points, where Python's checks would outlast the search.
# A shortcut returns None for whatever is unusual or wrong, and leaves it to the general path,
# which owns the messages.

from libc.math cimport INFINITY, nextafter
from libc.string cimport memset

cdef enum:
    SHORTCUT_QUERIES = 4096

cdef object ndarray = np.ndarray, empty = np.empty, intp = np.intp
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64), INTP = np.dtype(intp)


cdef kd_metric minkowski_metric(kernel, int64_t dims) except *:
    norm, p, squared, period, _ = kernel[:]
    return kd_metric(<kd_norm><int>norm, p, squared, <double *>address(period, dims * 8), NULL, 0)


cdef int read_plain(TreeCore core, x, kernel, kd_points *points, kd_question *asked) except -1:
    """Fill in `points` and the metric, and return the number of axes of `x`, or 0 to decline."""
    if type(x) is not ndarray:
        return 0
    dtype = x.dtype
    if dtype is not FLOAT64 and dtype is not FLOAT32 and dtype != FLOAT64 and dtype != FLOAT32:
        return 0
    cdef Py_buffer view
    try:
        PyObject_GetBuffer(x, &view, PyBUF_ND)
    except ValueError:  # not contiguous
        return 0
    cdef int ndim = view.ndim if view.ndim <= 2 and <size_t>view.buf % view.itemsize == 0 else 0
    if ndim:
        points.coordinates = view.buf
        points.dtype = KD_FLOAT32 if view.itemsize == 4 else KD_FLOAT64
        points.count = view.shape[0] if ndim == 2 else 1
        points.dims = view.shape[ndim - 1]
    PyBuffer_Release(&view)
    if not ndim or points.dims != core.tree.dims or not 0 < points.count <= SHORTCUT_QUERIES:
        return 0
    memset(asked, 0, sizeof(kd_question))
    asked.metric = minkowski_metric(kernel, points.dims)
    return ndim if not asked.metric.period or inside_box(points, asked.metric.period) else 0


cdef bint inside_box(const kd_points *points, const double *period) noexcept:
    cdef int64_t i
    cdef double x, size
    for i in range(points.count * points.dims):
        size = period[i % points.dims]
        if points.dtype == KD_FLOAT32:
            x = (<float *>points.coordinates)[i]
        else:
            x = (<double *>points.coordinates)[i]
        if size < INFINITY and not 0 <= x < size:
            return False
    return True


cdef bint answered(TreeCore core, kd_question *asked, kd_points *points, poll) except -1:
    cdef Call call = Call.__new__(Call, poll)
    cdef kd_status status
    with nogil:
        status = kd_tree_search(&core.tree, asked, points, 0, points.count, &call.poll)
    if status == KD_INTERRUPTED:
        call.check(status)
    return status == KD_OK


def quick_query(TreeCore core, x, k, kernel, bound, poll):
    """`KDTree.query`, or None."""
    cdef kd_points points
    cdef kd_question asked
    if type(k) is not int or not 0 < k < 1 << 30 or not isinstance(bound, float):
        return None
    cdef int ndim = read_plain(core, x, kernel, &points, &asked)
    cdef double radius = bound, distance
    cdef intptr_t index
    if not ndim or radius != radius:
        return None
    if radius < INFINITY:
        radius = nextafter(radius, -INFINITY)
    asked.goal, asked.k, asked.radii = KD_NEAREST, k, &radius
    if ndim == 1 and asked.k == 1:
        asked.distances, asked.indices = &distance, &index
        return (distance, intp(index)) if answered(core, &asked, &points, poll) else None
    shape = k if ndim == 1 else points.count if asked.k == 1 else (points.count, k)
    distances, indices = empty(shape), empty(shape, INTP)
    asked.distances = <double *>address(distances, points.count * asked.k * 8)
    asked.indices = <intptr_t *>address(indices, points.count * asked.k * sizeof(intptr_t))
    return (distances, indices) if answered(core, &asked, &points, poll) else None


def quick_ball(TreeCore core, x, r, kernel, bint return_length, poll):
    """`KDTree.query_ball_point` for one point, or None."""
    cdef kd_points points
    cdef kd_question asked
    if not isinstance(r, (float, int)) or read_plain(core, x, kernel, &points, &asked) != 1:
        return None
    cdef double radius = r
    cdef intptr_t[2] offsets = [0, 0]
    asked.goal, asked.radii, asked.counts = KD_COUNT, &radius, &offsets[1]
    if radius != radius or not answered(core, &asked, &points, poll):
        return None
    if return_length:
        return intp(offsets[1])
    indices = empty(offsets[1], INTP)
    asked.goal, asked.offsets, asked.by_row = KD_LIST, &offsets[0], True
    asked.indices = <intptr_t *>address(indices, offsets[1] * sizeof(intptr_t))
    return indices.tolist() if answered(core, &asked, &points, poll) else None
