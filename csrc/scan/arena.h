/* What the scan adds to the arenas of base/memory.h. */
#ifndef KD_SCAN_ARENA_H
#define KD_SCAN_ARENA_H

#include <stdlib.h>

#include "base/integers.h"
#include "base/memory.h"

/* Like `carve`, but in an odd number of cache lines. That keeps arrays of one size out of each
 * other's cache sets. */
ALWAYS_INLINE void *take(kd_arena *a, int64_t count, size_t size) {
    return carve(a, (int64_t)((size_t)count * size / CACHE_LINE + 1) | 1, CACHE_LINE);
}

/* Allocates what the arena has measured, and moves it there. The caller frees the result. */
ALWAYS_INLINE void *allocate(kd_arena *a) {
    void *memory = malloc(arena_size(*a));
    *a = arena_at(memory);
    return memory;
}

#endif
