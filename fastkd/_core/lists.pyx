# cython: boundscheck=False, wraparound=False
"""Moving lists of rows: from a draft to an answer, and from there to an array for each query."""

from cpython.buffer cimport PyBUF_WRITABLE
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from cpython.sequence cimport PySequence_GetItem
from libc.stdint cimport int32_t, int64_t, intptr_t

from fastkd._core.call cimport KD_INTERRUPTED, Call, address, new_call

import numpy as np


cdef enum:
    QUERIES_BETWEEN_POLLS = 1 << 10
    LISTS_A_WINDOW = 16
    LONGEST_WINDOW = 256


def in_order(draft, starts, indptr, poll):
    """The rows or values of a `draft` (csrc/fastkd.h), with gaps for the lists that it lacks."""
    cdef int64_t n_queries = len(starts), first, end = 0
    cdef const intptr_t *froms = <intptr_t *>address(starts, n_queries * sizeof(intptr_t))
    cdef const intptr_t *tos = <intptr_t *>address(indptr, (n_queries + 1) * sizeof(intptr_t))
    cdef bint has_rows = draft.itemsize == 4
    cdef const void *source = address(draft, draft.nbytes)
    lists = np.empty(tos[n_queries], np.intp if has_rows else np.float64)
    cdef void *to = address(lists, tos[n_queries] * 8, PyBUF_WRITABLE)
    cdef Call call = new_call(poll)
    with nogil:
        while end < n_queries:
            first, end = end, min(end + QUERIES_BETWEEN_POLLS, n_queries)
            if has_rows:
                copy_lists(<const int32_t *>source, froms, <intptr_t *>to, tos, first, end)
            else:
                copy_lists(<const double *>source, froms, <double *>to, tos, first, end)
            if end < n_queries and call.poll.should_stop(call.poll.context):
                with gil:
                    call.check(KD_INTERRUPTED)
    return lists


def as_ragged(values, indptr):
    """An object array with each query's part of the flat `values`."""
    cdef Py_ssize_t n_queries = len(indptr) - 1, query, start, length
    cdef const intptr_t *ends = <intptr_t *>address(indptr, (n_queries + 1) * sizeof(intptr_t))
    ragged, nothing = np.empty(n_queries, object), values[:0]
    # Taking a row of a matrix is twice as fast as slicing, which pays where many lists are as long.
    cdef Py_ssize_t longest_window = min(n_queries // LISTS_A_WINDOW, LONGEST_WINDOW)
    cdef list windows = [None] * (longest_window + 1)
    # NumPy's own assignment takes as long as making the slice does.
    cdef PyObject **slots = <PyObject **>address(ragged, n_queries * sizeof(PyObject *))
    for query in range(n_queries):
        start, length = ends[query], ends[query + 1] - ends[query]
        if not length:
            part = nothing
        elif length > longest_window:
            part = values[start : start + length]
        else:
            if windows[length] is None:
                windows[length] = _windows(values, length)
            part = PySequence_GetItem(windows[length], start)
        Py_INCREF(part)
        Py_XDECREF(slots[query])
        slots[query] = <PyObject *>part
    return ragged


cdef _windows(values, Py_ssize_t length):
    """A view whose row i is `values[i : i + length]`."""
    return np.ndarray((len(values) - length + 1, length), values.dtype, values, 0, values.strides * 2)
