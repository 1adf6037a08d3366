/* Settling a batch packet by packet, for as long as that pays.
 *
 * Parameters: KERNELS, the name of the table to export, by default the portable one; those of
 * simd/simd.h. */
#include <stdlib.h>

#include "settle/runs.h"
#include "settle/traverse.h"

#ifndef KERNELS
#define KERNELS kd_settle_portable
#endif

/* How much of a packet's `work` takes a nanosecond, as measured. Narrower vectors count more
 * operations, but wait no longer between steps. */
#define WORK_A_NANOSECOND (4 + LANE_VECTORS)
#define MOST_SKIPPED 64 /* packets, after one that did not pay */

typedef struct {
    packet packet;
    traversal traversal;
} workspace;

/* Copies the queries from place `first`. The last of the range fills any lanes that remain. */
INLINE void load_queries(packet *p, space s, const kd_settling *batch, kd_dtype dtype,
                         int64_t first, double *queries) {
    const char *start = batch->points.coordinates;
    const size_t size = (size_t)s.dims * dtype_size(dtype);
    for (int lane = 0; lane < LANES; lane++) {
        const int64_t number = batch->order[MIN(first + lane, batch->count - 1)];
        const char *ahead =
            start + (size_t)batch->order[MIN(first + LANES + lane, batch->count - 1)] * size;
        PREFETCH(ahead);
        PREFETCH(ahead + size - 1);
        if (batch->radii) p->diameters[lane] = 2 * batch->radii[number];
        p->numbers[lane] = (int32_t)number;
        EACH(axis, s.dims)
            queries[axis * LANES + lane] = coordinate_at(start, dtype, number * s.dims + axis);
    }
}

INLINE kd_status settle_in(space s, workspace *w, const kd_settling *batch, kd_poll *poll) {
    packet *p = &w->packet;
    _Alignas(CACHE_LINE) double queries[KD_SETTLE_AXES * LANES];
    const int64_t worth = (int64_t)(batch->worth * WORK_A_NANOSECOND);
    w->traversal.most_work = 2 * LANES * worth;
    int64_t failures = 0;
    for (int64_t first = 0; first < batch->count; first += LANES) {
        if (batch->points.dtype == KD_FLOAT32)
            load_queries(p, s, batch, KD_FLOAT32, first, queries);
        else
            load_queries(p, s, batch, KD_FLOAT64, first, queries);
        p->work = 200 * s.dims;
        p->undecided = UINT32_MAX;
        if (packet_begin(p, s, queries)) settle_packet(p, s, &w->traversal, batch);
        if (interrupted(poll, p->work)) return KD_INTERRUPTED;
        /* Neighbouring packets tend to fare alike, so after several failures some are skipped. */
        const bool paid = count_bits(~p->undecided) * worth >= p->work;
        failures = paid ? failures / 2 : MIN(failures + 1, MOST_SKIPPED);
        first += LANES * MIN(failures * failures / 16, MOST_SKIPPED);
    }
    return KD_OK;
}

#define SETTLE_IN(name, norm, dims)                                                                \
    KERNEL kd_status name(workspace *w, const kd_settling *batch, kd_poll *poll) {                 \
        return settle_in((space){norm, dims}, w, batch, poll);                                     \
    }
SETTLE_IN(settle_2d, KD_L2, 2)
SETTLE_IN(settle_3d, KD_L2, 3)
SETTLE_IN(settle_l2, KD_L2, (int)batch->points.dims)
SETTLE_IN(settle_other, w->packet.vote.norm == KD_L1 ? KD_L1 : KD_LINF, (int)batch->points.dims)

KERNEL kd_status settle(const kd_vote *vote, const kd_settling *batch, kd_poll *poll) {
    void *memory = malloc(sizeof(workspace) + CACHE_LINE);
    uint8_t *list_numbers = calloc((size_t)vote->n_classes, 1);
    kd_status status = KD_NO_MEMORY;
    if (memory && list_numbers) {
        workspace *w = next_cache_line(memory);
        w->packet.vote = *vote;
        w->packet.n_lists = 0;
        w->packet.has_radii = batch->radii != NULL;
        w->packet.list_numbers = list_numbers;
        const int64_t dims = batch->points.dims;
        status = (vote->norm != KD_L2 ? settle_other
                  : dims == 2         ? settle_2d
                  : dims == 3         ? settle_3d
                                      : settle_l2)(w, batch, poll);
    }
    free(list_numbers);
    free(memory);
    return status;
}

const kd_settle_kernels KERNELS = {settle, enclose_runs};
