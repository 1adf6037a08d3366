/* Sorting networks, on lists of 32 integers in four vectors.
 *
 * Rank r is lane r / 4 of vector r % 4. Neighbouring ranks then share a lane, so most steps of
 * the sort, and three quarters of an insertion, need no shuffle. */
#ifndef KD_NETWORK_H
#define KD_NETWORK_H

#include <stdbool.h>

#include "simd/simd.h"

#define LIST_SIZE 32
#define LIST_VECTORS (LIST_SIZE / INT_LANES)

/* Where a stored list keeps a rank. */
ALWAYS_INLINE size_t list_position(size_t rank) { return rank % 4 * INT_LANES + rank / 4; }

/* Likewise for consecutive lists. */
ALWAYS_INLINE size_t lists_position(size_t rank) {
    return rank - rank % LIST_SIZE + list_position(rank % LIST_SIZE);
}

INLINE void list_fill(int32_t *to, int32_t key) {
    EACH(v, LIST_VECTORS) ints_store(to + v * INT_LANES, ints_splat(key));
}

INLINE void list_load(ints list[LIST_VECTORS], const int32_t *from) {
    EACH(v, LIST_VECTORS) list[v] = ints_load(from + v * INT_LANES);
}

INLINE void list_store(int32_t *to, const ints list[LIST_VECTORS]) {
    EACH(v, LIST_VECTORS) ints_store(to + v * INT_LANES, list[v]);
}

INLINE void order_vectors(ints *low, ints *high) {
    ints smaller = ints_min(*low, *high);
    *high = ints_max(*low, *high);
    *low = smaller;
}

/* Orders each rank against its mirror image in a run of 2 * bit lanes. */
INLINE void order_mirrored(ints *a, ints *b, int bit) {
    ints low = *a, high = ints_swap(*b, 2 * bit - 1);
    order_vectors(&low, &high);
    *a = ints_blend(low, high, bit);
    *b = ints_swap(ints_blend(high, low, bit), 2 * bit - 1);
}

INLINE void order_lanes(ints list[LIST_VECTORS], int bit) {
    EACH(v, LIST_VECTORS) {
        ints low = list[v], high = ints_swap(low, bit);
        order_vectors(&low, &high);
        list[v] = ints_blend(low, high, bit);
    }
}

INLINE void order_columns(ints list[LIST_VECTORS]) {
    order_vectors(&list[0], &list[2]);
    order_vectors(&list[1], &list[3]);
    order_vectors(&list[0], &list[1]);
    order_vectors(&list[2], &list[3]);
}

/* A bitonic merge of neighbouring sorted runs that are `lanes` wide. */
INLINE void merge_runs(ints list[LIST_VECTORS], int lanes) {
    order_mirrored(&list[0], &list[3], lanes);
    order_mirrored(&list[1], &list[2], lanes);
    if (lanes > 2) order_lanes(list, 2);
    if (lanes > 1) order_lanes(list, 1);
    order_columns(list);
}

INLINE void list_sort(ints list[LIST_VECTORS]) {
    order_columns(list);
    order_vectors(&list[1], &list[2]);
    merge_runs(list, 1);
    merge_runs(list, 2);
    merge_runs(list, 4);
}

/* Orders each rank of one stored list against the same rank of another, or its mirror image. */
INLINE void order_lists(int32_t *low, int32_t *high, bool mirrored) {
    EACH(v, LIST_VECTORS) {
        int32_t *a = low + v * INT_LANES;
        int32_t *b = high + (mirrored ? LIST_VECTORS - 1 - v : v) * INT_LANES;
        ints first = ints_load(a), second = mirrored ? ints_swap(ints_load(b), 7) : ints_load(b);
        order_vectors(&first, &second);
        ints_store(a, first);
        ints_store(b, mirrored ? ints_swap(second, 7) : second);
    }
}

/* Sorts consecutive lists as one. The lists short of a power of two count as infinite. */
INLINE void sort_lists(int32_t *keys, size_t lists) {
    ints list[LIST_VECTORS];
    for (size_t i = 0; i < lists; i++) {
        list_load(list, keys + i * LIST_SIZE);
        list_sort(list);
        list_store(keys + i * LIST_SIZE, list);
    }
    for (size_t run = 1; run < lists; run *= 2) {
        for (size_t i = run; i < lists; i = (i + 1) | run)
            order_lists(keys + (i ^ (2 * run - 1)) * LIST_SIZE, keys + i * LIST_SIZE, true);
        for (size_t gap = run / 2; gap; gap /= 2)
            for (size_t i = gap; i < lists; i = (i + 1) | gap)
                order_lists(keys + (i - gap) * LIST_SIZE, keys + i * LIST_SIZE, false);
        for (size_t i = 0; i < lists; i++) {
            list_load(list, keys + i * LIST_SIZE);
            order_lanes(list, 4);
            order_lanes(list, 2);
            order_lanes(list, 1);
            order_columns(list);
            list_store(keys + i * LIST_SIZE, list);
        }
    }
}

/* Adds a key to a sorted list of non-negative keys; the largest falls out. */
INLINE void list_insert(ints list[LIST_VECTORS], int32_t key) {
    ints entering = ints_splat(key), before = ints_shift_in_zero(list[LIST_VECTORS - 1]);
    EACH(v, LIST_VECTORS) {
        ints here = list[v];
        list[v] = ints_max(before, ints_min(here, entering));
        before = here;
    }
}

#endif
