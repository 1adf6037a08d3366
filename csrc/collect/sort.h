/* Sorting candidates by (value, row), or by row.
 *
 * Each becomes a 32-bit key: roughly where it lies in the range of all, and its slot. The network
 * sorts those without a branch, where a comparison sort would mispredict every other one. Keys too
 * coarse to tell some candidates apart leave a run, which is sorted again within its own range. */
#ifndef KD_SORT_H
#define KD_SORT_H

#include <stdbool.h>
#include <stdlib.h>

#include "collect/network.h"
#include "metric/probe.h"

typedef struct {
    double value;
    int32_t row;
} kd_candidate;

/* Both arrays can be read for LIST_SIZE entries past their last candidate. */
typedef struct {
    double *values;
    int32_t *rows;
} kd_candidates;

#define SHORT_RUN 6 /* the longest that is sorted by insertion */
#define MOST_SLOTS                                                                                 \
    (1 << 14) /* more would leave a key too few bits, so they go to buckets first                  \
               */
#define BUCKET_BITS 8
#define CANDIDATE_EFFORT 16 /* the cost of sorting or writing one, in coordinates measured */

ALWAYS_INLINE bool precedes(kd_candidate a, kd_candidate b) {
    return a.value <= b.value && (a.value < b.value || a.row < b.row);
}

ALWAYS_INLINE kd_candidate candidate_at(kd_candidates from, size_t i) {
    return (kd_candidate){from.values[i], from.rows[i]};
}

ALWAYS_INLINE void put_candidate(kd_candidates to, size_t i, kd_candidate candidate) {
    to.values[i] = candidate.value;
    to.rows[i] = candidate.row;
}

ALWAYS_INLINE kd_candidates candidates_from(kd_candidates all, size_t first) {
    return (kd_candidates){all.values + first, all.rows + first};
}

/* Appends to sorted[0 .. count), moving back past those that should follow. */
ALWAYS_INLINE void append_in_order(kd_candidates sorted, size_t count, kd_candidate next,
                                   bool by_row) {
    for (; count && UNLIKELY(by_row ? next.row < sorted.rows[count - 1]
                                    : precedes(next, candidate_at(sorted, count - 1)));
         count--)
        put_candidate(sorted, count, candidate_at(sorted, count - 1));
    put_candidate(sorted, count, next);
}

/* A bit for each of the first `count` lanes of a list. */
ALWAYS_INLINE uint32_t leading_lanes(size_t count) {
    return (uint32_t)(((uint64_t)1 << MIN(count, LIST_SIZE)) - 1);
}

typedef struct {
    double low, high;
} kd_range;

INLINE kd_range range_of(const double *values, size_t count) {
    vec low = vec_splat(INFINITY), negated_high = low;
    for (size_t i = 0; i < count; i += VEC_LANES) {
        vec some = vec_load(values + i);
        low = vec_min(low, vec_keep(some, leading_lanes(count - i)));
        some = vec_mul(some, vec_splat(-1));
        negated_high = vec_min(negated_high, vec_keep(some, leading_lanes(count - i)));
    }
    return (kd_range){lowest_lane(low), -lowest_lane(negated_high)};
}

/* Keys in proportion to the values, which near a query are spread smoothly. */
INLINE void make_linear_keys(const double *values, size_t count, double low, double scale,
                             int32_t *keys) {
    for (size_t i = 0; i < count; i += INT_LANES) {
        vec places[VECS_PER_INTS];
        EACH(v, VECS_PER_INTS) {
            vec some = vec_keep(vec_load(values + i + v * VEC_LANES),
                                leading_lanes(count - i) >> v * VEC_LANES);
            some = vec_mul(vec_sub(some, vec_splat(low)), vec_splat(scale));
            places[v] = vec_min(some, vec_splat(INT32_MAX));
        }
        ints_store(keys + i, ints_truncated(places));
    }
}

ALWAYS_INLINE uint64_t ordinal(kd_candidates from, size_t i, bool by_row) {
    if (by_row) return (uint64_t)from.rows[i];
    uint64_t sign = (uint64_t)1 << 63, magnitude = bits_of(fabs(from.values[i]));
    return from.values[i] < 0 ? sign - magnitude : sign + magnitude;
}

/* Keys from the leading bits that differ, so that any input is resolved in a few rounds. */
ALWAYS_INLINE void make_radix_keys(kd_candidates from, size_t count, bool by_row, int32_t *keys) {
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = MIN(low, ordinal(from, i, by_row));
        high = MAX(high, ordinal(from, i, by_row));
    }
    int unused = leading_zeros((high - low) | 1);
    for (size_t i = 0; i < count; i++)
        keys[i] = (int32_t)((ordinal(from, i, by_row) - low) << unused >> 33);
}

typedef struct {
    int32_t *keys; /* room for LIST_SIZE more than are sorted */
    kd_poll *poll;
    bool stopped; /* by the poll, in which case the candidates are left unsorted */
} kd_sorter;

KERNEL void sort_into(kd_candidates from, kd_candidates to, size_t count, kd_sorter *sorter,
                      bool by_row, bool smooth);

INLINE void sort_run(kd_candidates run, kd_candidates spare, size_t count, kd_sorter *sorter,
                     bool by_row, bool smooth) {
    if (count <= SHORT_RUN) {
        for (size_t i = 1; i < count; i++) append_in_order(run, i, candidate_at(run, i), by_row);
        return;
    }
    memcpy(spare.values, run.values, count * sizeof *run.values);
    memcpy(spare.rows, run.rows, count * sizeof *run.rows);
    sort_into(spare, run, count, sorter, by_row, smooth);
}

KERNEL void bucket_sort_into(kd_candidates from, kd_candidates to, size_t count, kd_sorter *sorter,
                             bool by_row) {
    const int32_t *keys = sorter->keys;
    const int shift = 31 - BUCKET_BITS;
    uint32_t ends[(1 << BUCKET_BITS) + 1] = {0};
    for (size_t i = 0; i < count; i++) ends[(keys[i] >> shift) + 1]++;
    for (int bucket = 1; bucket < 1 << BUCKET_BITS; bucket++) ends[bucket] += ends[bucket - 1];
    for (size_t i = 0; i < count; i++)
        put_candidate(to, ends[keys[i] >> shift]++, candidate_at(from, i));
    for (size_t bucket = 0, start = 0; start < count; start = ends[bucket++]) {
        size_t size = ends[bucket] - start;
        sorter->stopped |= interrupted_after(sorter->poll, (int64_t)size * CANDIDATE_EFFORT);
        if (sorter->stopped) return;
        sort_run(candidates_from(to, start), from, size, sorter, by_row, size < count / 2);
    }
}

/* Overwrites `from` as well. `smooth` asks for linear keys, and is false once those have failed to
 * tell the values apart. */
KERNEL void sort_into(kd_candidates from, kd_candidates to, size_t count, kd_sorter *sorter,
                      bool by_row, bool smooth) {
    int32_t *keys = sorter->keys;
    const size_t lists = (count + LIST_SIZE - 1) / LIST_SIZE;
    kd_range range = by_row ? (kd_range){0, 0} : range_of(from.values, count);
    double scale = INT32_MAX / (range.high - range.low);
    by_row = !(range.low < range.high);
    if (count) list_fill(keys + (lists - 1) * LIST_SIZE, INT32_MAX);
    if (by_row)
        make_radix_keys(from, count, true, keys);
    else if (smooth && 0 < scale && scale < INFINITY)
        make_linear_keys(from.values, count, range.low, scale, keys);
    else
        make_radix_keys(from, count, false, keys);
    if (count > MOST_SLOTS) {
        bucket_sort_into(from, to, count, sorter, by_row);
        return;
    }

    const int32_t slots = 1 << (64 - leading_zeros((count - (count > 0)) | (LIST_SIZE - 1)));
    for (size_t i = 0; i < lists * LIST_SIZE; i += INT_LANES) {
        ints places = ints_and(ints_load(keys + i), ints_splat(-slots));
        ints_store(keys + i, ints_or(places, ints_counting_from((int32_t)i)));
    }
    sort_lists(keys, lists);
    uint32_t previous = UINT32_MAX, closest = UINT32_MAX;
    for (size_t rank = 0; rank < count; rank++) {
        uint32_t key = (uint32_t)keys[lists_position(rank)];
        put_candidate(to, rank, candidate_at(from, key & (uint32_t)(slots - 1)));
        closest = MIN(closest, key ^ previous);
        previous = key;
    }
    if (closest >= (uint32_t)slots) return;

    /* Sorting a run overwrites `keys`, so they move to `from`, of which it overwrites only as many
     * entries as the run has. Those have been read by then. */
    int32_t *places = from.rows;
    for (size_t rank = 0; rank < count; rank++) places[rank] = keys[lists_position(rank)] & -slots;
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && places[end] == places[start];) end++;
        sort_run(candidates_from(to, start), from, end - start, sorter, by_row, false);
    }
}

#endif
