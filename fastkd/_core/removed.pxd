# Which rows of an immutable part of a forest have been removed.

cimport cython
from libc.stdint cimport int32_t, int64_t, intptr_t, uint8_t


@cython.final
@cython.no_gc
cdef class Log:
    cdef object flags_owner
    cdef uint8_t *flags
    cdef int32_t *rows
    cdef int64_t n_rows, count, capacity, n_readers

    cdef int reserve(self, int64_t count) except -1
    cdef Log copy(self, int64_t count)


@cython.final
@cython.no_gc
cdef class Reading:
    cdef Log log
    cdef object summary


@cython.final
@cython.no_gc
cdef class Removed:
    cdef Log log
    cdef readonly int64_t count
    # For a tree: its `visible_view` from when `n_summarised` rows had been removed, or None; and the
    # work of the searches since. Later versions inherit these. Use them in a critical section.
    cdef object summary
    cdef int64_t n_summarised, work

    cpdef Reading read(self)
    cdef Removed adding(self, const intptr_t *rows, int64_t count)


cdef Removed none_removed(int64_t n_rows)
