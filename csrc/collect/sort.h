/* Sorting and selecting candidates by (value, row), or by row.
 *
 * Distances near a query are spread smoothly, so dealing them into equal-width buckets leaves
 * groups that the sorting network finishes. Comparison sorts lose to mispredicted branches. */
#ifndef KD_SORT_H
#define KD_SORT_H

#include <stdbool.h>
#include <stdlib.h>

#include "../network.h"

typedef struct {
    double value;
    int32_t row;
} kd_candidate;

#define MAX_BUCKETS 1024
#define BUCKET_SIZE 16
#define MAX_DEALS 8 /* values that still crowd one bucket after this many go to qsort */

ALWAYS_INLINE bool precedes(kd_candidate a, kd_candidate b) {
    return a.value <= b.value && (a.value < b.value || a.row < b.row);
}

ALWAYS_INLINE double sort_key(kd_candidate candidate, bool by_row) {
    return by_row ? candidate.row : candidate.value;
}

NEVER_INLINE int compare_candidates(const void *a, const void *b) {
    const kd_candidate *first = a, *second = b;
    return precedes(*second, *first) - precedes(*first, *second);
}

/* A list key is a non-negative value's high word, with a slot number in place of its low bits. */
ALWAYS_INLINE int32_t list_key(double value, int32_t slot, int32_t slots) {
    return ((int32_t)(bits_of(value) >> 32) & -slots) | slot;
}

/* Appends to sorted[0 .. count), moving back past the few that truncated keys misplaced. */
ALWAYS_INLINE void append_in_order(kd_candidate *sorted, size_t count, kd_candidate next,
                                   bool by_row) {
    for (; count &&
           UNLIKELY(by_row ? next.row < sorted[count - 1].row : precedes(next, sorted[count - 1]));
         count--)
        sorted[count] = sorted[count - 1];
    sorted[count] = next;
}

/* Sorts up to LIST_SIZE candidates, whose keys are at least `floor`, into another array. */
INLINE void sort_short(const kd_candidate *from, kd_candidate *to, size_t count, double floor,
                       bool by_row) {
    int32_t keys[LIST_SIZE];
    ints list[LIST_VECTORS];
    for (int v = 0; v < LIST_VECTORS; v++) ints_store(keys + v * INT_LANES, ints_splat(INT32_MAX));
    for (size_t i = 0; i < count; i++)
        keys[i] = list_key(sort_key(from[i], by_row) - floor, (int32_t)i, LIST_SIZE);
    list_load(list, keys);
    list_sort(list);
    list_store(keys, list);
    for (size_t i = 0; i < count; i++)
        append_in_order(to, i, from[keys[list_position(i)] & (LIST_SIZE - 1)], by_row);
}

/* Gives ranks `first` up to `last` their final candidates, with the earlier ones before them and
 * the later ones after. `spare` has room for `count`. */
KERNEL void sort_ranks(kd_candidate *candidates, kd_candidate *spare, size_t count, size_t first,
                       size_t last, bool by_row, int deals) {
    if (count < 2) return;
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        double key = sort_key(candidates[i], by_row);
        low = MIN(low, key);
        high = MAX(high, key);
    }
    if (low == high) {
        if (!by_row) sort_ranks(candidates, spare, count, first, last, true, 0);
        return;
    }
    if (count <= LIST_SIZE) {
        memcpy(spare, candidates, count * sizeof *spare);
        sort_short(spare, candidates, count, low, by_row);
        return;
    }
    size_t buckets = MIN(count / BUCKET_SIZE + 1, MAX_BUCKETS);
    double scale = ((double)buckets - 0.5) / (high - low);
    /* Rows are distinct integers, which always spread out. */
    if (!by_row && (deals == MAX_DEALS || scale == 0 || scale == INFINITY)) {
        qsort(candidates, count, sizeof *candidates, compare_candidates);
        return;
    }
#define BUCKET(candidate) ((int32_t)((sort_key(candidate, by_row) - low) * scale))
    uint32_t ends[MAX_BUCKETS + 1];
    memset(ends, 0, (buckets + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++) ends[BUCKET(candidates[i]) + 1]++;
    for (size_t bucket = 1; bucket < buckets; bucket++) ends[bucket] += ends[bucket - 1];
    for (size_t i = 0; i < count; i++) spare[ends[BUCKET(candidates[i])]++] = candidates[i];
#undef BUCKET
    memcpy(candidates, spare, count * sizeof *spare);
    for (size_t bucket = 0, start = 0; start < last; start = ends[bucket++]) {
        size_t end = ends[bucket];
        if (end <= first) continue;
        if (end - start <= LIST_SIZE)
            sort_short(spare + start, candidates + start, end - start, low, by_row);
        else
            sort_ranks(candidates + start, spare + start, end - start, MAX(first, start) - start,
                       MIN(last, end) - start, by_row, deals + 1);
    }
}

#endif
