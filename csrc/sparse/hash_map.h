/* A hash map from row or column numbers to float64, sized afresh for each use. */
#ifndef KD_SPARSE_HASH_MAP_H
#define KD_SPARSE_HASH_MAP_H

#include <stdbool.h>
#include <stdlib.h>
#include "base/compiler.h"

#define SLOTS_A_KEY 4

/* Keys and values stand in order of arrival from position 1. Position 0 holds the value 0, and an
 * empty slot points there, so looking up a missing key takes no extra branch. */
typedef struct {
    double *values;
    int32_t *keys, *slots;
    int64_t capacity;
    int32_t count;
    int shift;
} hash_map;

/* Empties the map and makes room for `n_keys`. Returns false if memory ran out. */
ALWAYS_INLINE bool map_reset(hash_map *map, int64_t n_keys) {
    int bits = 1;
    while (bits < 32 && (int64_t)1 << bits < SLOTS_A_KEY * n_keys) bits++;
    int64_t n_slots = (int64_t)1 << bits, capacity = MAX(n_slots / SLOTS_A_KEY, n_keys) + 1;
    if (capacity > map->capacity) {
        free(map->values);
        map->values =
            malloc((size_t)capacity * (sizeof(double) + (1 + SLOTS_A_KEY) * sizeof(int32_t)));
        map->capacity = map->values ? capacity : 0;
        if (!map->values) return false;
        map->keys = (int32_t *)(map->values + capacity);
        map->slots = map->keys + capacity;
    }
    memset(map->slots, 0, (size_t)n_slots * sizeof *map->slots);
    map->values[0] = map->keys[0] = map->count = 0;
    map->shift = 32 - bits;
    return true;
}

/* The slot that holds `key`'s position, or the empty one where that belongs. */
ALWAYS_INLINE int32_t *map_slot(const hash_map *map, int32_t key) {
    uint32_t slot = (uint32_t)key * 0x9e3779b1u >> map->shift;
    /* The minimum is 0 at an empty slot or a matching key, which makes two tests one branch. */
    while (UNLIKELY(MIN((uint32_t)map->slots[slot], (uint32_t)(map->keys[map->slots[slot]] ^ key))))
        slot = (slot + 1) & (UINT32_MAX >> map->shift);
    return map->slots + slot;
}

/* Adds `value` to the key's, which starts at 0. */
ALWAYS_INLINE void map_add(hash_map *map, int32_t key, double value) {
    int32_t *slot = map_slot(map, key);
    if (*slot) {
        map->values[*slot] += value;
    } else {
        *slot = ++map->count;
        map->keys[*slot] = key;
        map->values[*slot] = value;
    }
}

#endif
