# A tree's shortcuts for a few clean points, where Python's checks would outlast the search.
# A shortcut returns None for whatever is unusual or wrong, and leaves it to the general path,
# which owns the messages.

from cpython.tuple cimport PyTuple_GetItem
from libc.math cimport INFINITY, nextafter
from libc.string cimport memset

cdef enum:
    SHORTCUT_ROWS = 2048
    SHORTCUT_HITS = 1 << 20
    SHORTCUT_SCRATCH = 3 * SHORTCUT_ROWS
    LISTED_AXES = 32

cdef object ndarray = np.ndarray, empty = np.empty, intp = np.intp, numpy_integer = np.integer
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64), INTP = np.dtype(intp)
cdef object UNBOUNDED = INFINITY
cdef object INTP_ZERO = intp(0)  # adding to it makes a scalar several times as fast as intp() does

cdef struct plain_call:
    kd_points points
    kd_question asked
    bint is_batch
    double radius
    double[LISTED_AXES] listed


cdef kd_metric minkowski_metric(kernel, int64_t dims) except *:
    # Indexing a named tuple would look up its method.
    norm, p = <object>PyTuple_GetItem(kernel, 0), <object>PyTuple_GetItem(kernel, 1)
    squared, period = <object>PyTuple_GetItem(kernel, 2), <object>PyTuple_GetItem(kernel, 3)
    return kd_metric(<kd_norm><int>norm, p, squared, <double *>address(period, dims * 8), NULL, 0)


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
    if not isinstance(value, float) and not (isinstance(value, int) and abs(value) < 1e300):
        return False
    number[0] = value
    return number[0] == number[0]


cdef int read_sequence(x, plain_call *call) except -1:
    """`read_array`, for one point as a list or tuple."""
    cdef int64_t dims = 0
    for value in x:
        if dims == LISTED_AXES or not read_number(value, &call.listed[dims]):
            return 0
        dims += 1
    call.points = kd_points(&call.listed[0], KD_FLOAT64, 1, dims)
    return 1


cdef bint read_call(TreeCore core, x, radius, kernel, plain_call *call) except -1:
    cdef int ndim = 0
    if type(x) is ndarray:
        ndim = read_array(x, &call.points)
    elif type(x) is list or type(x) is tuple:
        ndim = read_sequence(x, call)
    if not ndim or call.points.dims != core.tree.dims or not read_number(radius, &call.radius):
        return False
    call.is_batch = ndim == 2
    memset(&call.asked, 0, sizeof(kd_question))
    call.asked.radii = &call.radius
    call.asked.metric = minkowski_metric(kernel, call.points.dims)
    return not call.asked.metric.period or inside_box(&call.points, call.asked.metric.period)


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


cdef bint answered(TreeCore core, plain_call *plain, poll) except -1:
    cdef Call call = Call.__new__(Call, poll)
    cdef kd_status status
    with nogil:
        status = kd_tree_search(
            &core.tree, &plain.asked, &plain.points, 0, plain.points.count, &call.poll
        )
    return succeeded(call, status)


@cython.binding(False)
def quick_build(data, poll):
    """A finished tree of `data`, or None."""
    cdef kd_points points
    if type(data) is not ndarray or read_array(data, &points) != 2:
        return None
    cdef TreeCore core = TreeCore.__new__(TreeCore)
    core.allocate(&points)
    if kd_tree_scratch_size(&core.tree, KD_ROOT) > SHORTCUT_SCRATCH:
        return None
    cdef int32_t[SHORTCUT_SCRATCH] scratch
    cdef Call call = Call.__new__(Call, poll)
    cdef kd_status status
    cdef int has_tiny = False
    with nogil:
        status = kd_tree_grow(
            &core.tree, &points, KD_ROOT, core.tree.depth + 1, &scratch[0], &has_tiny, &call.poll
        )
        if status == KD_OK:
            kd_tree_finish(&core.tree, has_tiny)
    return core if succeeded(call, status) else None


@cython.binding(False)
def quick_query(TreeCore core, x, k, kernel, bound, poll):
    """`KDTree.query`, or None."""
    cdef plain_call call
    if (type(k) is not int and not isinstance(k, numpy_integer)) or not 0 < k < 1 << 30:
        return None
    if not read_call(core, x, bound, kernel, &call):
        return None
    if call.radius < INFINITY:
        call.radius = nextafter(call.radius, -INFINITY)
    cdef kd_question *asked = &call.asked
    cdef int64_t count = call.points.count
    cdef double distance
    cdef intptr_t index
    asked.goal, asked.k = KD_NEAREST, k
    if not call.is_batch and asked.k == 1:
        asked.distances, asked.indices = &distance, &index
        return (distance, INTP_ZERO + index) if answered(core, &call, poll) else None
    shape = k if not call.is_batch else count if asked.k == 1 else (count, k)
    return nearest_arrays(core, &call, shape, poll)


@cython.binding(False)
def quick_nearest(TreeCore core, x, int64_t k, kernel, poll):
    """`Engine.nearest`, or None."""
    cdef plain_call call
    if not (0 < k < 1 << 30 and read_call(core, x, UNBOUNDED, kernel, &call) and call.is_batch):
        return None
    call.asked.goal, call.asked.k = KD_NEAREST, k
    return nearest_arrays(core, &call, (call.points.count, k), poll)


cdef nearest_arrays(TreeCore core, plain_call *call, shape, poll):
    cdef int64_t size = call.points.count * call.asked.k
    distances, indices = empty(shape), empty(shape, INTP)
    call.asked.distances = <double *>address(distances, size * 8)
    call.asked.indices = <intptr_t *>address(indices, size * sizeof(intptr_t))
    return (distances, indices) if answered(core, call, poll) else None


cdef bint counted(TreeCore core, plain_call *call, intptr_t *counts, poll) except -1:
    call.asked.goal, call.asked.counts = KD_COUNT, counts
    return answered(core, call, poll)


cdef listed_rows(TreeCore core, plain_call *call, intptr_t *offsets, bint by_row, poll):
    """Fill in `offsets`, and return the rows within the radius with their distances, or None."""
    offsets[0] = 0
    if not counted(core, call, offsets + 1, poll):
        return None
    cdef int64_t i
    for i in range(call.points.count):
        offsets[i + 1] += offsets[i]
    cdef intptr_t total = offsets[call.points.count]
    if total > SHORTCUT_HITS:
        return None
    indices, distances = empty(total, INTP), None if by_row else empty(total)
    call.asked.goal, call.asked.offsets, call.asked.by_row = KD_LIST, offsets, by_row
    call.asked.indices = <intptr_t *>address(indices, total * sizeof(intptr_t))
    call.asked.distances = <double *>address(distances, total * 8)
    return (indices, distances) if answered(core, call, poll) else None


def quick_within(TreeCore core, x, r, kernel, poll):
    """The three arrays of `KDTree.query_within`, or None."""
    cdef plain_call call
    if not read_call(core, x, r, kernel, &call):
        return None
    indptr = empty(call.points.count + 1, INTP)
    offsets = <intptr_t *>address(indptr, (call.points.count + 1) * sizeof(intptr_t))
    found = listed_rows(core, &call, offsets, False, poll)
    return None if found is None else (indptr, found[0], found[1])


def quick_lengths(TreeCore core, x, r, kernel, poll):
    """`KDTree.query_ball_point` with `return_length`, or None."""
    cdef plain_call call
    cdef intptr_t count
    if not read_call(core, x, r, kernel, &call):
        return None
    if not call.is_batch:
        return INTP_ZERO + count if counted(core, &call, &count, poll) else None
    lengths = empty(call.points.count, INTP)
    counts = <intptr_t *>address(lengths, call.points.count * sizeof(intptr_t))
    return lengths if counted(core, &call, counts, poll) else None


def quick_ball(TreeCore core, x, r, kernel, poll):
    """`KDTree.query_ball_point`, or None."""
    cdef plain_call call
    cdef intptr_t[SHORTCUT_ROWS + 1] offsets
    if not read_call(core, x, r, kernel, &call):
        return None
    found = listed_rows(core, &call, &offsets[0], True, poll)
    if found is None:
        return None
    if not call.is_batch:
        return found[0].tolist()
    return lists_between(&offsets[0], call.points.count, found[0], core.tree.n_rows)
