"""Shortcuts for a few points, where Python's checks would outlast the search.

A `core` is a `TreeCore`, or a `ForestCore` of trees.

A shortcut recognises input that is plainly valid, and returns None for all else, as it does when C
reports a fault. It never judges an argument: the general path alone refuses, and owns the messages.
"""

cimport cython
from cpython.buffer cimport PyBUF_ND, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int32_t, int64_t, intptr_t, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastkd._core.call cimport (
    KD_FLOAT32, KD_FLOAT64, KD_INTERRUPTED, KD_OK, Call, address, kd_points, kd_status, new_call,
)
from fastkd._core.forest cimport ForestCore
from fastkd._core.join cimport lists_between
from fastkd._core.lists cimport copy_lists
from fastkd._core.question cimport (
    KD_COUNT, KD_LIST, KD_NEAREST, kd_draft, kd_question, minkowski_metric,
)
from fastkd._core.tree cimport KD_ROOT, TreeCore

import numpy as np


cdef enum:
    SHORTCUT_ROWS = 2048
    SHORTCUT_HITS = 1 << 20
    SHORTCUT_SCRATCH = 3 * SHORTCUT_ROWS
    LISTED_AXES = 32
    DRAFT_A_QUERY = 128
    MASKED_QUERIES = 16  # a larger batch may do better to copy the visible rows out
    FOREST_QUERIES = 128  # it takes them one by one, and a larger batch is faster tree by tree

cdef object ndarray = np.ndarray, empty = np.empty
cdef object float64 = np.float64, int32 = np.int32, intp = np.intp
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64), INTP = np.dtype(intp)
cdef object UNBOUNDED = INFINITY
cdef object EXACT_INTEGERS = 1 << 53  # float64 holds every integer up to this
cdef object INTP_ZERO = intp(0)  # adding to it makes a scalar several times as fast as intp() does

cdef struct Request:
    kd_points points
    kd_question asked
    bint is_batch
    double radius
    double[LISTED_AXES] listed


cdef int read_array(x, kd_points *points) except -1:
    """Fill in `points` and return the number of axes of `x`, or 0 to decline."""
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
    return ndim if ndim and points.dims and 0 < points.count <= SHORTCUT_ROWS else 0


cdef bint read_number(value, double *number) except -1:
    # Exact types, because a subclass may mean something else, as bool does.
    if type(value) is float or type(value) is float64 or (
        type(value) is int and abs(value) <= EXACT_INTEGERS
    ):
        number[0] = value
        return True
    return False


cdef int read_sequence(x, Request *request) except -1:
    """`read_array`, for one point as a list or tuple."""
    cdef int64_t dims = 0
    for value in x:
        if dims == LISTED_AXES or not read_number(value, &request.listed[dims]):
            return 0
        dims += 1
    request.points = kd_points(&request.listed[0], KD_FLOAT64, 1, dims)
    return 1


cdef int read_points(x, int64_t dims, Request *request) except -1:
    """`read_array`, for any form of points on so many axes."""
    cdef int ndim = 0
    if type(x) is ndarray:
        ndim = read_array(x, &request.points)
    elif type(x) is list or type(x) is tuple:
        ndim = read_sequence(x, request)
    return ndim if ndim and request.points.dims == dims else 0


cdef bint read_request(core, x, radius, kernel, Request *request) except -1:
    cdef bint is_tree = type(core) is TreeCore
    cdef int64_t dims = (<TreeCore>core).tree.dims if is_tree else (<ForestCore?>core).dims
    cdef int ndim = read_points(x, dims, request)
    if not ndim or (not is_tree and request.points.count > FOREST_QUERIES):
        return False
    if not (read_number(radius, &request.radius) and request.radius >= 0):
        return False
    request.is_batch = ndim == 2
    memset(&request.asked, 0, sizeof(kd_question))
    request.asked.radii = &request.radius
    request.asked.metric = minkowski_metric(kernel, request.points.dims)
    cdef const double *period = request.asked.metric.period
    return not period or inside_box(&request.points, period)


cdef bint read_k(k, Request *request) except -1:
    if not ((type(k) is int or type(k) is intp or type(k) is int32) and 0 < k <= SHORTCUT_HITS):
        return False
    request.asked.goal, request.asked.k = KD_NEAREST, k
    return request.points.count * request.asked.k <= SHORTCUT_HITS


cdef bint read_mask(mask, TreeCore core, Request *request) except -1:
    if type(mask) is not ndarray or request.points.count > MASKED_QUERIES:
        return False
    if mask.shape != (core.tree.n_rows,) or mask.strides != (1,) or mask.dtype.char not in "?bB":
        return False
    request.asked.hidden = <uint8_t *>address(mask, core.tree.n_rows)
    return True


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


cdef bint succeeded(Call call, kd_status status) except -1:
    if status == KD_INTERRUPTED:
        call.check(status)
    return status == KD_OK


cdef bint answered(core, Request *request, Call call) except -1:
    if type(core) is not TreeCore:
        return succeeded(call, (<ForestCore>core).answer(&request.asked, &request.points, call))
    cdef kd_status status
    with nogil:
        status = (<TreeCore>core).answer(&request.asked, &request.points, &call.poll)
    return succeeded(call, status)


@cython.binding(False)
def quick_build(data, poll):
    """A finished tree of `data`, or None."""
    cdef kd_points points
    if type(data) is not ndarray or read_array(data, &points) != 2:
        return None
    cdef TreeCore core = TreeCore.__new__(TreeCore)
    core.allocate(&points)
    if core.scratch_size(KD_ROOT) > SHORTCUT_SCRATCH:
        return None
    cdef int32_t[SHORTCUT_SCRATCH] scratch
    cdef Call call = new_call(poll)
    cdef kd_status status
    with nogil:
        status = core.build(&points, &scratch[0], &call.poll)
    return core if succeeded(call, status) else None


@cython.binding(False)
def quick_add(ForestCore forest not None, x, period, poll):
    """A forest of trees with these points added, and their ids; or None."""
    cdef Call call = new_call(poll)
    cdef Request request
    cdef int ndim = read_points(x, forest.dims, &request)
    cdef const double *sizes = <double *>address(period, forest.dims * 8)
    if not ndim or (sizes and not inside_box(&request.points, sizes)):
        return None
    cdef ForestCore grown = forest.with_tree_of(&request.points, call)
    if grown is None:
        return None
    return grown, INTP_ZERO + forest.n_rows if ndim == 1 else np.arange(forest.n_rows, grown.n_rows)


@cython.binding(False)
def quick_query(core, x, k, kernel, bound, poll, mask=None):
    """`KDTree.query`, or None."""
    cdef Call call = new_call(poll)
    cdef Request request
    if not (read_request(core, x, bound, kernel, &request) and read_k(k, &request)):
        return None
    if mask is not None and not read_mask(mask, core, &request):
        return None
    if request.radius < INFINITY:
        request.radius = nextafter(request.radius, -INFINITY)
    cdef kd_question *asked = &request.asked
    cdef int64_t count = request.points.count
    cdef double distance
    cdef intptr_t index
    if not request.is_batch and asked.k == 1:
        asked.distances, asked.indices = &distance, &index
        return (distance, INTP_ZERO + index) if answered(core, &request, call) else None
    shape = k if not request.is_batch else count if asked.k == 1 else (count, k)
    return nearest_arrays(core, &request, shape, call)


@cython.binding(False)
def quick_nearest(core, x, k, kernel, poll):
    """An estimator's distances and indices, or None."""
    cdef Call call = new_call(poll)
    cdef Request request
    if not (read_request(core, x, UNBOUNDED, kernel, &request) and request.is_batch):
        return None
    if not read_k(k, &request):
        return None
    return nearest_arrays(core, &request, (request.points.count, k), call)


cdef nearest_arrays(core, Request *request, shape, Call call):
    cdef int64_t size = request.points.count * request.asked.k
    distances, indices = empty(shape), empty(shape, INTP)
    request.asked.distances = <double *>address(distances, size * 8)
    request.asked.indices = <intptr_t *>address(indices, size * sizeof(intptr_t))
    return (distances, indices) if answered(core, request, call) else None


cdef listed_rows(core, Request *request, intptr_t *offsets, bint by_row, bint distances, Call call):
    """Fill in `offsets`, and return the rows within the radius with their distances, or None."""
    cdef int64_t count = request.points.count, i
    cdef int64_t room = DRAFT_A_QUERY * (count + 8) if type(core) is TreeCore else 0
    cdef double *values = <double *>malloc(room * 12 + count * sizeof(intptr_t))
    if not values:
        return None
    cdef intptr_t *starts = <intptr_t *>(values + room)
    cdef int32_t *rows = <int32_t *>(starts + count)
    cdef kd_question *asked = &request.asked
    asked.goal, asked.by_row, asked.counts = KD_LIST if room else KD_COUNT, by_row, offsets + 1
    asked.draft, asked.distances = kd_draft(rows, starts, 0, room), values if distances else NULL
    try:
        if not answered(core, request, call):
            return None
        offsets[0] = 0
        for i in range(count):
            offsets[i + 1] += offsets[i]
        if offsets[count] > SHORTCUT_HITS:
            return None
        found = empty(offsets[count], INTP), empty(offsets[count]) if distances else None
        asked.indices = <intptr_t *>address(found[0], offsets[count] * sizeof(intptr_t))
        asked.distances = <double *>address(found[1], offsets[count] * 8)
        if room and not copy_lists(rows, starts, asked.indices, offsets, 0, count):
            if distances:
                copy_lists(values, starts, asked.distances, offsets, 0, count)
            return found
    finally:
        free(values)
    asked.goal, asked.offsets, asked.counts, asked.draft.starts = KD_LIST, offsets, NULL, NULL
    return found if answered(core, request, call) else None


@cython.binding(False)
def quick_within(core, x, r, kernel, poll, bint by_row=False, bint distances=True):
    """The three arrays of `KDTree.query_within`, or None."""
    cdef Call call = new_call(poll)
    cdef Request request
    if not read_request(core, x, r, kernel, &request):
        return None
    indptr = empty(request.points.count + 1, INTP)
    offsets = <intptr_t *>address(indptr, (request.points.count + 1) * sizeof(intptr_t))
    found = listed_rows(core, &request, offsets, by_row, distances, call)
    return None if found is None else (indptr, found[0], found[1])


cdef bint counted(core, Request *request, intptr_t *counts, Call call) except -1:
    request.asked.goal, request.asked.counts = KD_COUNT, counts
    return answered(core, request, call)


@cython.binding(False)
def quick_lengths(core, x, r, kernel, poll):
    """`KDTree.query_ball_point` with `return_length`, or None."""
    cdef Call call = new_call(poll)
    cdef Request request
    cdef intptr_t count
    if not read_request(core, x, r, kernel, &request):
        return None
    if not request.is_batch:
        return INTP_ZERO + count if counted(core, &request, &count, call) else None
    lengths = empty(request.points.count, INTP)
    counts = <intptr_t *>address(lengths, request.points.count * sizeof(intptr_t))
    return lengths if counted(core, &request, counts, call) else None


@cython.binding(False)
def quick_ball(core, x, r, kernel, poll):
    """`KDTree.query_ball_point`, or None."""
    cdef Call call = new_call(poll)
    cdef Request request
    cdef intptr_t[SHORTCUT_ROWS + 1] offsets
    if not read_request(core, x, r, kernel, &request):
        return None
    found = listed_rows(core, &request, &offsets[0], True, False, call)
    if found is None:
        return None
    if not request.is_batch:
        return found[0].tolist()
    return lists_between(&offsets[0], request.points.count, found[0], core.shape[0])
