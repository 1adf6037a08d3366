/* The nearest k, for k below LIST_SIZE.
 *
 * Candidates stay in the slot where they arrive. A sorted list of 32-bit keys, each a truncated
 * value and a slot number, takes a new one in a dozen instructions and without a branch. The k-th
 * key, rounded up, is the bound. Exact values and rows are compared only at the end, among the few
 * candidates that truncation left tied. */
#ifndef KD_FEW_H
#define KD_FEW_H

#include "nearest.h"

#define FEW_SLOTS 128
#define NO_KEY 0x7ff80000 /* NaN's high word, which is above infinity's */

ALWAYS_INLINE int32_t key_at(const kd_collector *c, size_t rank) {
    return c->keys[list_position(rank)];
}

/* Sorts the nearest k, or as many as there are, to the front of the candidates. */
INLINE void settle_few(kd_collector *c) {
    kd_candidate *arrived = c->candidates, *sorted = c->spare;
    int32_t last_key = MIN(key_at(c, c->k - 1) | (FEW_SLOTS - 1), NO_KEY - 1);
    size_t count = 0;
    if (UNLIKELY(key_at(c, LIST_SIZE - 1) <= last_key)) { /* ties may have fallen off the list */
        for (size_t slot = 0; slot < c->count; slot++) {
            arrived[count] = arrived[slot];
            count += arrived[slot].value <= c->bound;
        }
        c->count = count;
        settle_many(c);
        return;
    }
    for (int32_t key; (key = key_at(c, count)) <= last_key; count++)
        append_in_order(sorted, count, arrived[key & (FEW_SLOTS - 1)], false);
    c->candidates = sorted;
    c->spare = arrived;
    c->count = MIN(count, c->k);
}

INLINE void clear_keys(kd_collector *c) {
    UNROLL
    for (int v = 0; v < LIST_VECTORS; v++) {
        ints_store(c->keys + v * INT_LANES, ints_splat(NO_KEY));
    }
}

/* This also makes the bound exact, which is what lets a pile of equal points be pruned. */
KERNEL void free_slots(kd_collector *c) {
    settle_few(c);
    if (c->count == c->k) keep_first_k(c);
    ints list[LIST_VECTORS];
    clear_keys(c);
    list_load(list, c->keys);
    for (size_t slot = 0; slot < c->count; slot++)
        list_insert(list, list_key(c->candidates[slot].value, (int32_t)slot, FEW_SLOTS));
    list_store(c->keys, list);
}

INLINE ints high_words_at(const double *values) {
    vec some[VECS_PER_INTS];
    UNROLL
    for (int v = 0; v < VECS_PER_INTS; v++) some[v] = vec_load(values + v * VEC_LANES);
    return ints_high_words(some);
}

/* Sorting a first block at once is three times as fast as inserting it. */
INLINE void sort_first_block(kd_collector *c, const double *values, uint32_t mask,
                             const int32_t *rows, ints *list) {
    UNROLL
    for (int v = 0; v < LIST_VECTORS; v++) {
        ints words = high_words_at(values + v * INT_LANES);
        list[v] =
            ints_or(ints_and(words, ints_splat(-FEW_SLOTS)), ints_counting_from(v * INT_LANES));
    }
    for (int lane = 0; lane < BLOCK; lane++)
        c->candidates[lane] = (kd_candidate){values[lane], rows[lane]};
    c->count = BLOCK;
    if (~mask) {
        list_store(c->keys, list);
        for (mask = ~mask; mask; mask &= mask - 1) {
            c->keys[lowest_bit(mask)] = NO_KEY;
            c->candidates[lowest_bit(mask)].value = NAN;
        }
        list_load(list, c->keys);
    }
    list_sort(list);
}

KERNEL void accept_few(kd_collector *c, const double *values, uint32_t mask, const int32_t *rows) {
    ints list[LIST_VECTORS];
    if (c->count == 0 && count_bits(mask) > BLOCK / 2) {
        sort_first_block(c, values, mask, rows, list);
    } else {
        if (UNLIKELY(c->count > FEW_SLOTS - BLOCK)) free_slots(c);
        kd_candidate *candidates = c->candidates;
        size_t slot = c->count;
        c->count += count_bits(mask);
        list_load(list, c->keys);
        do {
            int lane = lowest_bit(mask);
            candidates[slot] = (kd_candidate){values[lane], rows[lane]};
            list_insert(list, list_key(values[lane], (int32_t)slot++, FEW_SLOTS));
        } while (mask &= mask - 1);
    }
    list_store(c->keys, list);
    /* An unfilled or infinite k-th key rounds up to NaN, which leaves the bound as it is. */
    uint64_t rounded_up = (uint64_t)(key_at(c, c->k - 1) | (FEW_SLOTS - 1)) << 32 | UINT32_MAX;
    bool tighter = rounded_up < bits_of(c->bound);
    c->bound = double_of(tighter ? rounded_up : bits_of(c->bound));
    c->bound_row = tighter ? NO_ROW : c->bound_row;
}

#endif
