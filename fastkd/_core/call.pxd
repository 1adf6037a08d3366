# What every call into C needs: buffers, polling, statuses and the instruction set.

cimport cython
from libc.stdint cimport int64_t, uint64_t


cdef extern from "base/exact_math.h":
    pass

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
    void kd_follow_isa(const kd_isa *choice)


@cython.final
@cython.no_gc
cdef class Call:
    cdef kd_poll poll
    cdef uint64_t float_mode
    cdef int64_t polled_at
    cdef bint stopped
    cdef object callback, error

    cdef int check(self, kd_status status) except -1


cdef Call new_call(callback)
cdef void *address(array, int64_t size, int flags=*) except? NULL
cdef kd_points points_of(array) except *
cdef const kd_isa *isa_choice() noexcept


cdef inline void share_isa() noexcept:
    """Make this module's kernels obey `use_isa`. A module that has kernels calls it on import."""
    kd_follow_isa(isa_choice())
