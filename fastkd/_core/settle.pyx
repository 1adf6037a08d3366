"""Settling the votes of queries, which csrc/settle/settle.h describes."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE
from libc.stdint cimport int32_t, int64_t

from fastkd._core.call cimport (
    Call, address, bool, kd_points, kd_poll, kd_status, new_call, points_of, share_isa,
)
from fastkd._core.question cimport kd_norm
from fastkd._core.tree cimport TreeCore, kd_tree

import numpy as np

share_isa()


cdef extern from "settle/settle.h" nogil:
    const int KD_SETTLE_AXES, KD_SETTLE_K, KD_RUN, KD_UNSETTLED

    ctypedef struct kd_vote:
        const kd_tree *tree
        const int32_t *leaf_labels
        const int32_t *box_labels
        int64_t n_classes
        kd_norm norm
        double scale, largest
        int k, quorum
        bool equal_votes

    ctypedef struct kd_settling:
        kd_points points
        const float *radii
        const int32_t *order
        int64_t count
        double worth
        int32_t *winners
        double *shares

    void kd_enclose_runs(
        kd_norm norm, double scale, const kd_points *queries, double *middles, float *radii
    )
    kd_status kd_settle(const kd_vote *vote, const kd_settling *batch, kd_poll *poll)


MOST_COLUMNS, LARGEST_K, RUN, UNSETTLED = KD_SETTLE_AXES, KD_SETTLE_K, KD_RUN, KD_UNSETTLED


def enclose_runs(queries, kd_norm norm, double scale):
    """The middle of each whole run of queries, and its radius times `scale`."""
    cdef kd_points points = points_of(queries)
    middles = np.empty((points.count // KD_RUN, points.dims))
    radii = np.empty(len(middles), np.float32)
    cdef double *to_middles = <double *>address(middles, middles.nbytes)
    cdef float *to_radii = <float *>address(radii, radii.nbytes)
    cdef Call call = new_call(None)
    with nogil:
        kd_enclose_runs(norm, scale, &points, to_middles, to_radii)
    return middles, radii


@cython.final
cdef class VoteCore:
    cdef kd_vote vote
    cdef object owners

    def __cinit__(
        self, TreeCore core not None, labels, int64_t n_classes, kd_norm norm, double largest,
        int k, int quorum, bint equal_votes, poll,
    ):
        if not (k < 2 * quorum and quorum <= k <= LARGEST_K and core.tree.dims <= MOST_COLUMNS):
            raise ValueError("such a vote cannot be settled")
        if not 0 <= labels.min() <= labels.max() < n_classes:
            raise ValueError("a label is not one of the classes")
        leaves, boxes = core.summarise(labels.astype(np.int32, copy=False), poll)
        self.owners = core, leaves, boxes
        self.vote = kd_vote(
            &core.tree,
            <int32_t *>address(leaves, leaves.nbytes),
            <int32_t *>address(boxes, boxes.nbytes),
            n_classes, norm, 1, largest, k, quorum, equal_votes,
        )

    def settle(self, points, radii, order, double scale, double worth, winners, shares, poll):
        """Try the `points` that `order` lists: queries, or with `radii` the middles of runs."""
        cdef kd_points tried = points_of(points)
        cdef int64_t count = len(order), n_queries = len(winners)
        if tried.dims != self.vote.tree.dims:
            raise ValueError("the points and the tree differ in their columns")
        if tried.count != (n_queries if radii is None else n_queries // KD_RUN):
            raise ValueError("the points do not stand for the queries")
        if order.view(np.uint32).max(initial=0) >= tried.count:
            raise IndexError("the order names a point that there is not")
        cdef kd_settling batch = kd_settling(
            tried,
            <float *>address(radii, tried.count * 4),
            <int32_t *>address(order, count * 4),
            count,
            worth,
            <int32_t *>address(winners, n_queries * 4, PyBUF_WRITABLE),
            <double *>address(shares, n_queries * self.vote.n_classes * 8, PyBUF_WRITABLE),
        )
        cdef kd_vote vote = self.vote
        vote.scale = scale
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = kd_settle(&vote, &batch, &call.poll)
        call.check(status)
