/* The nearest k, for k below LIST_SIZE.
 *
 * Candidates stay in the slot where they arrive. A sorted list of 32-bit keys, each a truncated
 * value and a slot number, takes a new one in a dozen instructions and without a branch. The k-th
 * key, rounded up, is the bound. Exact values and rows are compared only at the end, among the few
 * candidates that truncation left tied. */
#ifndef KD_FEW_H
#define KD_FEW_H

#include "collect/nearest.h"

#define FEW_SLOTS 128
#define NO_KEY 0x7ff80000 /* NaN's high word, which is above infinity's */

/* A non-negative value's high word, with a slot number in place of its low bits. */
ALWAYS_INLINE int32_t key_for(double value, size_t slot) {
    return ((int32_t)(bits_of(value) >> 32) & -FEW_SLOTS) | (int32_t)slot;
}

ALWAYS_INLINE int32_t key_at(const kd_collector *c, size_t rank) {
    return c->keys[list_position(rank)];
}

/* The last key that may belong to the nearest k. */
ALWAYS_INLINE int32_t last_useful_key(const kd_collector *c) {
    return MIN(key_at(c, c->k - 1) | (FEW_SLOTS - 1), NO_KEY - 1);
}

ALWAYS_INLINE bool keys_tie(int32_t a, int32_t b) { return (uint32_t)(a ^ b) < FEW_SLOTS; }

/* Sorts the useful candidates into c->spare where many keys tie, as on a lattice, and returns their
 * number. Insertion would mispredict a branch for each, so the network first sorts them by new
 * keys: 5 bits for the run of tied keys, the row's leading 21, and 5 for the old rank. */
KERNEL size_t sort_tied(kd_collector *c) {
    const kd_candidates arrived = c->candidates;
    const int32_t last_key = last_useful_key(c);
    const int unused = MAX(64 - 21 - leading_zeros((uint64_t)c->n_rows), 0);
    int32_t keys[LIST_SIZE], slots[LIST_SIZE], count = 0, run = 0;
    list_fill(keys, INT32_MAX);
    for (int32_t key, previous = key_at(c, 0); (key = key_at(c, count)) <= last_key;
         previous = key, count++) {
        run += !keys_tie(key, previous);
        slots[count] = key & (FEW_SLOTS - 1);
        keys[count] = run << 26 | (arrived.rows[slots[count]] >> unused & 0x1fffff) << 5 | count;
    }
    sort_list_into(keys, keys);
    for (int32_t rank = 0; rank < count; rank++) {
        const int32_t slot = slots[keys[list_position(rank)] & (LIST_SIZE - 1)];
        append_in_order(c->spare, rank, candidate_at(arrived, slot), false);
    }
    return (size_t)count;
}

/* Leaves the nearest k, or as many as there are, in order. */
INLINE void finish_few(kd_collector *c) {
    const kd_candidates arrived = c->candidates, sorted = c->spare;
    const int32_t last_key = last_useful_key(c);
    size_t count = 0, ties = 0;
    for (int32_t key, previous = -1; (key = key_at(c, count)) <= last_key; previous = key) {
        kd_candidate next = candidate_at(arrived, key & (FEW_SLOTS - 1));
        if (!UNLIKELY(keys_tie(key, previous))) {
            put_candidate(sorted, count++, next);
        } else if (ties++ == 0) {
            append_in_order(sorted, count++, next, false);
        } else {
            count = sort_tied(c);
            break;
        }
    }
    c->candidates = sorted;
    c->spare = arrived;
    c->count = MIN(count, c->k);
}

/* Keeps only the nearest k and numbers their slots afresh, when slots run out or tied keys crowd
 * the list. */
KERNEL void restart_few(kd_collector *c) {
    if (key_at(c, LIST_SIZE - 1) <= last_useful_key(c)) { /* tied keys may have left the list */
        drop_beyond_bound(c);
        sort_nearest(c);
    } else {
        finish_few(c);
    }
    make_bound_exact(c);
    list_fill(c->keys, NO_KEY);
    for (size_t slot = 0; slot < c->count; slot++)
        c->keys[list_position(slot)] = key_for(c->candidates.values[slot], slot);
}

/* Sorting a first block at once is three times as fast as inserting it. */
INLINE void sort_first_block(kd_collector *c, const double *values, uint32_t mask,
                             const int32_t *rows, ints *list) {
    const kd_candidates slots = c->candidates;
    EACH(v, LIST_VECTORS) {
        ints words = ints_and(high_words_at(values + v * INT_LANES), ints_splat(-FEW_SLOTS));
        list[v] = ints_or(words, ints_counting_from(v * INT_LANES));
        ints_store(slots.rows + v * INT_LANES, ints_load(rows + v * INT_LANES));
    }
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += VEC_LANES) {
        vec_store(slots.values + lane, vec_load(values + lane));
    }
    c->count = BLOCK;
    if (~mask) {
        list_store(c->keys, list);
        for (mask = ~mask; mask; mask &= mask - 1) {
            c->keys[lowest_bit(mask)] = NO_KEY;
            slots.values[lowest_bit(mask)] = NAN;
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
        if (UNLIKELY(c->bound_row != NO_ROW) &&
            !(mask = without_losing_ties(c, values, mask, rows)))
            return;
        const kd_candidates slots = c->candidates;
        size_t slot = c->count;
        c->count += count_bits(mask);
        list_load(list, c->keys);
        do {
            int lane = lowest_bit(mask);
            put_candidate(slots, slot, (kd_candidate){values[lane], rows[lane]});
            list_insert(list, key_for(values[lane], slot++));
        } while (mask &= mask - 1);
    }
    list_store(c->keys, list);
    tighten_to(c, key_at(c, c->k - 1) | (FEW_SLOTS - 1));
    /* Restarting is much cheaper before tied keys overflow the list than after. */
    const size_t crowded = LIST_SIZE - 1 - (LIST_SIZE - c->k) / 3;
    if (UNLIKELY(c->count > FEW_SLOTS - BLOCK || key_at(c, crowded) <= last_useful_key(c)))
        restart_few(c);
}

#endif
