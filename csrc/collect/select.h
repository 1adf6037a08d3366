/* Finding the 32-bit key of a given rank, in linear time on any input.
 *
 * As in Floyd and Rivest's selection, each round sorts a sample, takes two of its keys that should
 * bracket the wanted one, and keeps only the keys in whichever of the three parts holds it. */
#ifndef KD_SELECT_H
#define KD_SELECT_H

#include "collect/network.h"

#define SAMPLED_ROUNDS 12 /* after which bisecting the keys' range guarantees the end */
#define BRACKET 3         /* sample ranks on each side of the expected one */

/* The position of sample i. There is one in each of `samples` equal strides, at an irregular place
 * within it, so that periodic data is sampled fairly. */
ALWAYS_INLINE int64_t sample_position(int64_t count, int samples, int i) {
    uint32_t jitter = (uint32_t)(i + 1) * 0x9e3779b9u;
    return (int64_t)((uint64_t)count * ((uint64_t)i << 16 | jitter >> 16) /
                     ((uint64_t)samples << 16));
}

INLINE void sort_list_into(const int32_t *from, int32_t *to) {
    ints list[LIST_VECTORS];
    list_load(list, from);
    list_sort(list);
    list_store(to, list);
}

typedef struct {
    int32_t key;
    int64_t smaller; /* how many keys are below it */
} kd_pivot;

/* The key of the given rank. `count` is a multiple of LIST_SIZE; `spare` holds LIST_SIZE more. */
INLINE kd_pivot select_key(const int32_t *keys, int64_t count, int64_t rank, int32_t *spare) {
    int32_t sorted[2 * LIST_SIZE];
    int64_t floor = INT32_MIN, ceiling = INT32_MAX, smaller = 0;
    for (int round = 0; count > 2 * LIST_SIZE; round++) {
        int64_t low = (floor + ceiling) >> 1, high = low;
        if (round < SAMPLED_ROUNDS) {
            for (int i = 0; i < LIST_SIZE; i++)
                sorted[i] = keys[sample_position(count, LIST_SIZE, i)];
            sort_list_into(sorted, sorted);
            int64_t expected = (rank - smaller) * LIST_SIZE / count;
            low = sorted[list_position(MAX(expected - BRACKET, 0))];
            high = sorted[list_position(MIN(expected + BRACKET, LIST_SIZE - 1))];
            high -= high > low; /* so that the bracket never holds every key of two values */
        }
        int64_t below = 0, above = 0;
        for (int64_t i = 0; i < count; i += INT_LANES) {
            ints some = ints_load(keys + i);
            uint32_t present = count - i < INT_LANES ? (1u << (count - i)) - 1 : 0xff;
            below += count_bits(ints_lt(some, ints_splat((int32_t)low)));
            above += count_bits(ints_lt(ints_splat((int32_t)high), some) & present);
        }
        if (rank - smaller < below) {
            ceiling = low - 1;
        } else if (rank - smaller < count - above) {
            floor = low, ceiling = high, smaller += below;
        } else {
            floor = high + 1, smaller += count - above;
        }
        if (floor == ceiling) return (kd_pivot){(int32_t)floor, smaller};
        int64_t kept = 0;
        for (int64_t i = 0; i < count; i += INT_LANES) {
            ints some = ints_load(keys + i);
            ints clamped =
                ints_max(ints_min(some, ints_splat((int32_t)ceiling)), ints_splat((int32_t)floor));
            kept += ints_pack(spare + kept, some, ints_eq(some, clamped));
        }
        /* Padding may be counted as keys from here on; being the largest, it changes no rank. */
        list_fill(spare + kept, INT32_MAX);
        keys = spare;
        count = kept;
    }
    const int size = count > LIST_SIZE ? 2 * LIST_SIZE : LIST_SIZE;
    if (size == LIST_SIZE) {
        sort_list_into(keys, sorted);
    } else {
        for (int i = 0; i < size; i += INT_LANES) ints_store(sorted + i, ints_load(keys + i));
        sort_lists(sorted, 2);
    }
    int32_t key = sorted[lists_position(rank - smaller)];
    for (int i = 0; i < size; i += INT_LANES)
        smaller += count_bits(ints_lt(ints_load(sorted + i), ints_splat(key)));
    return (kd_pivot){key, smaller};
}

#endif
