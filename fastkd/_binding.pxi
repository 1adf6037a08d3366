# What every engine's binding needs: buffers, polling, statuses and the instruction set.

cimport cython
from cpython.buffer cimport (
    PyBUF_ND, PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, intptr_t, uint8_t
from libc.time cimport CLOCKS_PER_SEC, clock, clock_t

import numpy as np


cdef extern from "fastkd.h" nogil:
    ctypedef bint bool "bool"
    const int64_t KD_MAX_ROWS

    ctypedef enum kd_status:
        KD_OK, KD_NO_MEMORY, KD_INTERRUPTED, KD_NOT_FINITE, KD_CHANGED, KD_OVERFLOW
    ctypedef enum kd_dtype:
        KD_FLOAT32, KD_FLOAT64
    ctypedef enum kd_isa:
        KD_PORTABLE, KD_AVX2, KD_AVX512, KD_NEON

    ctypedef struct kd_points:
        const void *coordinates
        kd_dtype dtype
        int64_t count, dims

    ctypedef struct kd_poll:
        bool (*should_stop)(void *context) noexcept nogil
        void *context
        int64_t work, checked_at, culprit

    bool kd_isa_supported(kd_isa isa)
    void kd_use_isa(kd_isa isa)
    kd_isa kd_isa_in_use()


MAX_ROWS = KD_MAX_ROWS
cdef tuple ISA_NAMES = ("portable", "avx2", "avx512", "neon")


def supported_isas():
    return [name for isa, name in enumerate(ISA_NAMES) if kd_isa_supported(<kd_isa>isa)]


def use_isa(name):
    if name not in supported_isas():
        raise ValueError(
            f"this CPU has no instruction set {name!r}; choose from {', '.join(supported_isas())}"
        )
    kd_use_isa(<kd_isa><int>ISA_NAMES.index(name))


def isa_in_use():
    return ISA_NAMES[kd_isa_in_use()]


class NotFiniteError(ValueError):
    pass


class DistanceOverflowError(ValueError):
    def __str__(self):
        return (
            f"a distance from query row {self.args[0]} to one of its neighbours would overflow "
            "float64; scale the data down, or remove the extreme rows"
        )


include "_buffers.pxi"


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
cdef class Call:
    """One call into C: pass it `&call.poll`, and its status to `call.check`."""

    cdef kd_poll poll
    cdef clock_t polled_at
    cdef bint stopped
    cdef object callback, error

    def __cinit__(self, callback):
        self.callback = callback
        self.poll.should_stop = should_stop
        self.poll.context = <void *>self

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


cdef bool should_stop(void *call) noexcept nogil:
    if (<Call>call).stopped:
        return True
    # Taking the GIL from a busy thread costs its 5 ms switch interval, so do it seldom.
    cdef clock_t now = clock()
    cdef clock_t *polled_at = &(<Call>call).polled_at
    if polled_at[0] == 0:
        polled_at[0] = now
    # On Windows the clock sticks at -1 after 25 days.
    if now != <clock_t>-1 and 0 <= now - polled_at[0] < CLOCKS_PER_SEC // 40:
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
            return True
    return False
