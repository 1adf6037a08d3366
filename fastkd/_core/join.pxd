from libc.stdint cimport int64_t, intptr_t


cdef lists_between(const intptr_t *offsets, Py_ssize_t count, indices, int64_t n_rows)
