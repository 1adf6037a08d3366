"""What every call into C needs: buffers, polling, statuses and the instruction set."""

cimport cython
from cpython.buffer cimport PyBUF_ND, PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t

from fastkd._core.errors import DistanceOverflowError, NotFiniteError


cdef extern from "base/clock.h" nogil:
    int64_t kd_milliseconds()

cdef extern from "base/float_mode.h" nogil:
    const uint64_t KD_FLUSH_BITS
    uint64_t kd_keep_denormals()
    void kd_restore_float_mode(uint64_t saved)

# Taking the GIL from a busy thread costs its 5 ms switch interval, so a poll does it seldom.
cdef enum:
    POLL_MILLISECONDS = 25

MAX_ROWS = KD_MAX_ROWS
cdef tuple ISA_NAMES = ("portable", "avx2", "avx512", "neon")
cdef kd_isa chosen_isa = KD_PORTABLE


def supported_isas():
    return [name for isa, name in enumerate(ISA_NAMES) if kd_isa_supported(<kd_isa>isa)]


def use_isa(name):
    global chosen_isa
    if name not in supported_isas():
        raise ValueError(
            f"this CPU has no instruction set {name!r}; choose from {', '.join(supported_isas())}"
        )
    chosen_isa = <kd_isa><int>ISA_NAMES.index(name)


def isa_in_use():
    return ISA_NAMES[chosen_isa]


cdef const kd_isa *isa_choice() noexcept:
    return &chosen_isa


@cython.binding(False)
def keep_denormals():
    """Stop this thread from flushing denormals to zero, and return what undoes that: 0 if it
    kept them already."""
    return kd_keep_denormals()


@cython.binding(False)
def restore_float_mode(uint64_t saved):
    """Undo the call of `keep_denormals` that returned `saved`."""
    kd_restore_float_mode(saved)


def flush_denormals():
    """Make this thread flush denormals to zero, as a library built with fast-math does."""
    kd_restore_float_mode(KD_FLUSH_BITS)


# Raw buffers cost a third of what typed memoryviews do, which a one-point query notices.
# The addresses stay valid while the caller holds the arrays.

cdef void *address(array, int64_t size, int flags=PyBUF_SIMPLE) except? NULL:
    """The start of a contiguous array of exactly `size` bytes; NULL for None."""
    if array is None:
        return NULL
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, flags)
    cdef void *start = view.buf
    cdef int64_t actual = view.len
    PyBuffer_Release(&view)
    if actual != size:
        raise ValueError(f"expected an array of {size} bytes, got {actual}")
    return start


cdef kd_points points_of(array) except *:
    """A contiguous float32 or float64 matrix, or one point as a vector."""
    cdef Py_buffer view
    cdef kd_points points
    PyObject_GetBuffer(array, &view, PyBUF_ND)
    cdef bint valid = view.ndim in (1, 2) and view.itemsize in (4, 8)
    if valid:
        points.coordinates = view.buf
        points.dtype = KD_FLOAT32 if view.itemsize == 4 else KD_FLOAT64
        points.count = view.shape[0] if view.ndim == 2 else 1
        points.dims = view.shape[view.ndim - 1]
    PyBuffer_Release(&view)
    if not valid:
        raise TypeError("expected a matrix of float32 or float64")
    return points


@cython.final
@cython.no_gc
cdef class Call:
    """One call into C: make it with `new_call`, pass C `&call.poll`, and `check` the status.

    The thread keeps denormals for as long as the call exists. So hold it only in a local variable:
    however the function ends, its caller then gets the floating-point mode back.
    """

    def __dealloc__(self):
        kd_restore_float_mode(self.float_mode)

    cdef int check(self, kd_status status) except -1:
        if status == KD_INTERRUPTED:
            raise self.error
        if status == KD_NO_MEMORY:
            raise MemoryError("not enough memory for the search")
        if status == KD_NOT_FINITE:
            raise NotFiniteError("Input contains NaN or infinity")
        if status == KD_CHANGED:
            raise ValueError("the queries or their radii changed during the search")
        if status == KD_OVERFLOW:
            raise DistanceOverflowError(self.poll.culprit)
        return 0


cdef Call new_call(callback):
    """A call whose polls run signal handlers and then `callback`, unless that is None."""
    cdef Call call = Call.__new__(Call)
    call.float_mode = kd_keep_denormals()
    call.callback = callback
    call.poll.should_stop = should_stop
    call.poll.context = <void *>call
    return call


cdef bool should_stop(void *call) noexcept nogil:
    if (<Call>call).stopped:
        return True
    cdef int64_t now = kd_milliseconds()
    cdef int64_t *polled_at = &(<Call>call).polled_at
    if polled_at[0] == 0:
        polled_at[0] = now
    if now - polled_at[0] < POLL_MILLISECONDS:
        return False
    polled_at[0] = now
    with gil:
        try:
            PyErr_CheckSignals()
            if (<Call>call).callback is not None:
                (<Call>call).callback()
        except BaseException as error:
            (<Call>call).error = error
            (<Call>call).stopped = True
        # A signal handler may have turned flushing on, which then takes effect after the call.
        (<Call>call).float_mode |= kd_keep_denormals()
    return (<Call>call).stopped
