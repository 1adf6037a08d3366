/* The nearest one, and the nearest k for any k. few.h has the faster way for small k. */
#ifndef KD_NEAREST_H
#define KD_NEAREST_H

#include "collector.h"

KERNEL void accept_one(kd_collector *c, const double *values, uint32_t mask, const int32_t *rows) {
    mask = smallest_lanes(values, BLOCK_VECTORS, mask);
    do {
        int lane = lowest_bit(mask);
        kd_candidate next = {values[lane], rows[lane]};
        if (precedes(next, (kd_candidate){c->bound, c->bound_row})) {
            c->candidates[0] = next;
            c->count = 1;
            c->bound = next.value;
            c->bound_row = next.row;
        }
    } while (UNLIKELY(mask &= mask - 1));
}

INLINE void append_lanes(kd_collector *c, const double *values, uint32_t mask,
                         const int32_t *rows) {
    kd_candidate *end = c->candidates + c->count;
    c->count += count_bits(mask);
    for (; mask; mask &= mask - 1) {
        int lane = lowest_bit(mask);
        *end++ = (kd_candidate){values[lane], rows[lane]};
    }
}

ALWAYS_INLINE void keep_first_k(kd_collector *c) {
    c->count = c->k;
    c->bound = c->candidates[c->k - 1].value;
    c->bound_row = c->candidates[c->k - 1].row;
}

/* Selecting whenever the buffer has grown by a fixed share of k keeps the cost linear. */
KERNEL void accept_many(kd_collector *c, const double *values, uint32_t mask, const int32_t *rows) {
    append_lanes(c, values, mask, rows);
    if (c->count < c->limit) return;
    sort_ranks(c->candidates, c->spare, c->count, c->k - 1, c->k, false, 0);
    keep_first_k(c);
    c->limit = 2 * c->k;
}

/* For large k the collector lets its bound lag, which suits rows that are cheap to measure. */
INLINE void tighten_bound(kd_collector *c) {
    if (c->accept != accept_many || c->count <= c->k) return;
    sort_ranks(c->candidates, c->spare, c->count, c->k - 1, c->k, false, 0);
    keep_first_k(c);
}

/* Sorts the nearest k, or as many as there are, to the front of the candidates. */
INLINE void settle_many(kd_collector *c) {
    size_t kept = MIN(c->count, c->k);
    sort_ranks(c->candidates, c->spare, c->count, 0, kept, false, 0);
    c->count = kept;
}

#endif
