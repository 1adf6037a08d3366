# cython: boundscheck=False, wraparound=False
"""Moving lists of rows: from a draft to an answer, and from there to an array for each query."""

from cpython.buffer cimport PyBUF_WRITABLE
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.stdint cimport int32_t, int64_t, intptr_t

from fastkd._core.call cimport KD_INTERRUPTED, Call, address, new_call

import numpy as np


cdef enum:
    QUERIES_BETWEEN_POLLS = 1 << 10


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
    cdef Py_ssize_t n_queries = len(indptr) - 1, query
    cdef const intptr_t *ends = <intptr_t *>address(indptr, (n_queries + 1) * sizeof(intptr_t))
    ragged, nothing = np.empty(n_queries, object), values[:0]
    # NumPy's own assignment takes as long as making the slice does.
    cdef PyObject **slots = <PyObject **>address(ragged, n_queries * sizeof(PyObject *))
    for query in range(n_queries):
        part = values[ends[query] : ends[query + 1]] if ends[query] < ends[query + 1] else nothing
        Py_INCREF(part)
        Py_XDECREF(slots[query])
        slots[query] = <PyObject *>part
    return ragged
