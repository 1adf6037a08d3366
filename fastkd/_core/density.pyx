"""Sums of kernel densities, as logarithms."""

from cpython.buffer cimport PyBUF_WRITABLE
from libc.stdint cimport int64_t, intptr_t

from fastkd._core.call cimport (
    Call, address, bool, kd_points, kd_poll, kd_status, new_call, points_of, share_isa,
)
from fastkd._core.question cimport kd_norm
from fastkd._core.tree cimport TreeCore, kd_tree, kd_weights_size

share_isa()


cdef extern from "density/density.h" nogil:
    ctypedef enum kd_profile:
        pass

    ctypedef struct kd_density:
        kd_profile profile
        double bandwidth
        kd_norm norm
        double p
        bool arcs
        double radius, log_atol, rtol

    kd_status kd_density_in_tree(
        const kd_density *density, const kd_tree *tree, const double *weights,
        const kd_points *queries, double *log_sums, kd_poll *poll,
    )
    kd_status kd_density_of_lists(
        const kd_density *density, const double *distances, const double *weights,
        const intptr_t *offsets, int64_t n_queries, double *log_sums, kd_poll *poll,
    )

#: In the order of kd_profile.
PROFILES = ("gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine")


def sum_in_tree(settings, TreeCore core not None, weights, queries, log_sums, poll):
    """Write each query's logarithm. `settings` has the fields of kd_density, and the `weights`
    come from `core.arrange_weights`."""
    cdef kd_density density = density_of(settings)
    cdef kd_points points = points_of(queries)
    if points.dims != core.tree.dims:
        raise ValueError("the queries do not match the tree")
    cdef const double *arranged = <double *>address(weights, kd_weights_size(&core.tree) * 8)
    cdef double *out = <double *>address(log_sums, points.count * 8, PyBUF_WRITABLE)
    cdef Call call = new_call(poll)
    cdef kd_status status
    with nogil:
        status = kd_density_in_tree(&density, &core.tree, arranged, &points, out, &call.poll)
    call.check(status)


def sum_lists(settings, distances, weights, indptr, log_sums, poll):
    """The same from the flat distances and weights of the rows that each query found."""
    cdef kd_density density = density_of(settings)
    cdef int64_t n_queries = len(log_sums)
    cdef const intptr_t *offsets = <intptr_t *>address(indptr, (n_queries + 1) * sizeof(intptr_t))
    cdef const double *values = <double *>address(distances, offsets[n_queries] * 8)
    cdef const double *factors = <double *>address(weights, offsets[n_queries] * 8)
    cdef double *out = <double *>address(log_sums, n_queries * 8, PyBUF_WRITABLE)
    cdef Call call = new_call(poll)
    cdef kd_status status
    with nogil:
        status = kd_density_of_lists(&density, values, factors, offsets, n_queries, out, &call.poll)
    call.check(status)


cdef kd_density density_of(settings) except *:
    profile, bandwidth, norm, p, arcs, radius, log_atol, rtol = settings
    cdef int number = PROFILES.index(profile)
    return kd_density(
        <kd_profile>number, bandwidth, <kd_norm><int>norm, p, arcs, radius, log_atol, rtol
    )
