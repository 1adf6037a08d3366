/* The nearest one, and the nearest k for any k. few.h has the faster way for small k. */
#ifndef KD_NEAREST_H
#define KD_NEAREST_H

#include "collect/select.h"
#include "collect/collector.h"

/* Leaves out the lanes that tie with the bound and lose by their row. */
INLINE uint32_t without_losing_ties(const kd_collector *c, const double *values, uint32_t mask,
                                    const int32_t *rows) {
    uint32_t tied = 0, late = 0;
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += VEC_LANES) {
        tied |= vec_le(vec_splat(c->bound), vec_load(values + lane)) << lane;
    }
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += INT_LANES) {
        late |= ints_lt(ints_splat(c->bound_row), ints_load(rows + lane)) << lane;
    }
    return mask & ~(tied & late);
}

KERNEL void accept_one(kd_collector *c, const double *values, uint32_t mask, const int32_t *rows) {
    /* The smallest of all lanes is cheaper to find, and is nearly always among those offered. */
    uint32_t best = smallest_lanes(values, BLOCK_VECTORS, UINT32_MAX) & mask;
    if (UNLIKELY(!best)) best = smallest_lanes(values, BLOCK_VECTORS, mask);
    do {
        int lane = lowest_bit(best);
        kd_candidate next = {values[lane], rows[lane]};
        if (precedes(next, (kd_candidate){c->bound, c->bound_row})) {
            put_candidate(c->candidates, 0, next);
            c->count = 1;
            c->bound = next.value;
            c->bound_row = next.row;
        }
        if (UNLIKELY(best &= best - 1)) best = without_losing_ties(c, values, best, rows);
    } while (best);
}

/* May overwrite a block's worth of candidates past the new count. */
INLINE void append_lanes(kd_collector *c, const double *values, uint32_t mask,
                         const int32_t *rows) {
    kd_candidates end = candidates_from(c->candidates, c->count);
    c->count += count_bits(mask);
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += VEC_LANES) {
        end.values +=
            vec_pack(end.values, vec_load(values + lane), mask >> lane & leading_lanes(VEC_LANES));
    }
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += INT_LANES) {
        end.rows +=
            ints_pack(end.rows, ints_load(rows + lane), mask >> lane & leading_lanes(INT_LANES));
    }
}

KERNEL void drop_beyond_bound(kd_collector *c) {
    const size_t count = c->count;
    c->count = 0;
    for (size_t first = 0; first < count; first += BLOCK) {
        kd_candidates some = candidates_from(c->candidates, first);
        uint32_t within = lanes_within(some.values, BLOCK_VECTORS, c->bound);
        append_lanes(c, some.values, within & leading_lanes(count - first), some.rows);
    }
}

/* Leaves the nearest k, or as many as there are, in order. */
INLINE void sort_nearest(kd_collector *c) {
    sort_candidates(c, false);
    c->count = MIN(c->count, c->k);
}

/* With the candidates in order, the k-th gives the bound a row as well as a value. That row prunes
 * the boxes of a pile (many copies of one point), which all tie in value. */
ALWAYS_INLINE void make_bound_exact(kd_collector *c) {
    if (c->count < c->k) return;
    c->bound = c->candidates.values[c->k - 1];
    c->bound_row = c->candidates.rows[c->k - 1];
}

/* Lowers the bound to the largest value with this high word. The high word of NaN changes nothing.
 */
ALWAYS_INLINE void tighten_to(kd_collector *c, int32_t high_word) {
    double rounded_up = double_of((uint64_t)high_word << 32 | (high_word < 0 ? 0 : UINT32_MAX));
    bool tighter = rounded_up < c->bound;
    c->bound = tighter ? rounded_up : c->bound;
    c->bound_row = tighter ? NO_ROW : c->bound_row;
}

/* Keeps the nearest k of at least k candidates, and the few whose high word ties with theirs. */
KERNEL void trim_to_nearest(kd_collector *c) {
    const size_t padded = (c->count + LIST_SIZE - 1) / LIST_SIZE * LIST_SIZE;
    for (size_t i = 0; i < padded; i += INT_LANES)
        ints_store(c->scratch + i, ints_signed_order(high_words_at(c->candidates.values + i)));
    list_fill(c->scratch + c->count, INT32_MAX);
    int32_t key = select_key(c->scratch, (int64_t)padded, (int64_t)c->k - 1, c->spare.rows).key;
    tighten_to(c, key < 0 ? key ^ INT32_MAX : key);
    drop_beyond_bound(c);
    if (c->count > c->k + c->k / 4) {
        sort_nearest(c);
        make_bound_exact(c);
    }
}

/* Selecting whenever the buffer has grown by a fixed share of k keeps the cost linear. */
KERNEL void accept_many(kd_collector *c, const double *values, uint32_t mask, const int32_t *rows) {
    if (UNLIKELY(c->bound_row != NO_ROW)) mask = without_losing_ties(c, values, mask, rows);
    append_lanes(c, values, mask, rows);
    if (c->count < c->limit) return;
    trim_to_nearest(c);
    c->limit = 2 * c->k;
}

/* For large k the bound is updated only now and then. A search whose rows are costly to measure
 * calls this to bring it up to date. */
INLINE void tighten_bound(kd_collector *c) {
    if (c->accept == accept_many && c->count > c->k) trim_to_nearest(c);
}

INLINE void finish_many(kd_collector *c) {
    if (c->count > c->k + c->k / 4 + BLOCK) trim_to_nearest(c);
    sort_nearest(c);
}

#endif
