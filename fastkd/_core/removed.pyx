"""Which rows of an immutable part of a forest have been removed.

A search wants a flag for each row, and the flags must not change while it runs. But copying them
for each removal would take time in proportion to the part. So the versions of a set of removed rows
share one `Log`, and each version is a length of it. The log's flags describe its newest version,
and are set in place if nobody is reading them. Only a removal during a search, or the use of an
outdated version, makes a copy.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, intptr_t, uint8_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from fastkd._core.call cimport address

import numpy as np


@cython.final
@cython.no_gc
cdef class Log:
    """Rows in the order of their removal, and a flag for each row. Use it in a critical section."""

    def __cinit__(self, int64_t n_rows):
        self.n_rows, self.flags_owner = n_rows, np.zeros(n_rows, bool)
        self.flags = <uint8_t *>address(self.flags_owner, n_rows)

    def __dealloc__(self):
        free(self.rows)

    cdef int reserve(self, int64_t count) except -1:
        if count > self.capacity:
            rows = <int32_t *>realloc(self.rows, 2 * count * sizeof(int32_t))
            if not rows:
                raise MemoryError("not enough memory to note the removed rows")
            self.rows, self.capacity = rows, 2 * count
        return 0

    cdef Log copy(self, int64_t count):
        """A log of the first `count` rows of this one."""
        cdef Log log = Log(self.n_rows)
        cdef int64_t i
        log.reserve(count)
        log.count = count
        with cython.critical_section(self):
            if count:
                memcpy(log.rows, self.rows, count * sizeof(int32_t))
        for i in range(count):
            log.flags[log.rows[i]] = True
        return log


@cython.final
@cython.no_gc
cdef class Reading:
    """Keeps the `flags` from changing for as long as it exists."""

    @property
    def flags(self):
        return self.log.flags_owner

    def __dealloc__(self):
        if self.log is not None:
            with cython.critical_section(self.log):
                self.log.n_readers -= 1


@cython.final
@cython.no_gc
cdef class Removed:
    """An immutable set of rows."""

    cpdef Reading read(self):
        cdef Reading reading = Reading.__new__(Reading)
        cdef Log log
        while True:
            with cython.critical_section(self):
                log, reading.summary = self.log, self.summary
            with cython.critical_section(log):
                if log.count == self.count:
                    log.n_readers += 1
                    reading.log = log
                    return reading
            log = log.copy(self.count)
            with cython.critical_section(self):
                self.log = log

    cdef Removed adding(self, const intptr_t *rows, int64_t count):
        """This set with more rows, which must be distinct and not yet in it."""
        cdef Removed more = Removed.__new__(Removed)
        cdef int64_t i
        with cython.critical_section(self):
            more.log, more.count = self.log, self.count + count
            more.summary, more.n_summarised, more.work = self.summary, self.n_summarised, self.work
        while True:
            with cython.critical_section(more.log):
                if more.log.count == self.count and not more.log.n_readers:
                    more.log.reserve(more.count)
                    for i in range(count):
                        more.log.rows[self.count + i] = <int32_t>rows[i]
                        more.log.flags[rows[i]] = True
                    more.log.count = more.count
                    return more
            more.log = more.log.copy(self.count)


cdef Removed none_removed(int64_t n_rows):
    cdef Removed removed = Removed.__new__(Removed)
    removed.log = Log(n_rows)
    return removed
