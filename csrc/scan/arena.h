/* Many arrays in one allocation. The code that lays them out runs twice: on an empty arena, which
 * only adds up their sizes, and again once that much memory has been allocated. */
#ifndef KD_SCAN_ARENA_H
#define KD_SCAN_ARENA_H

#include <stdbool.h>
#include <stdlib.h>

#include "base/compiler.h"

typedef struct {
    void *memory;
    size_t used;
} arena;

ALWAYS_INLINE void *take(arena *a, int64_t count, size_t size) {
    void *piece = a->memory ? (char *)next_cache_line(a->memory) + a->used : NULL;
    /* An odd number of cache lines keeps arrays of one size out of each other's cache sets. */
    a->used += (((size_t)count * size / CACHE_LINE + 1) | 1) * CACHE_LINE;
    return piece;
}

/* The bytes to allocate for all that has been taken. */
ALWAYS_INLINE size_t arena_size(const arena *a) { return a->used + CACHE_LINE; }

/* Allocates them, and starts again from the first. The caller frees a->memory. */
ALWAYS_INLINE bool allocate(arena *a) {
    *a = (arena){malloc(arena_size(a)), 0};
    return a->memory != NULL;
}

ALWAYS_INLINE int64_t round_up(int64_t count, int64_t multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

#endif
