# Raw buffers cost a third of what typed memoryviews do, which a one-point query notices.
# The addresses stay valid while the caller holds the arrays.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t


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
