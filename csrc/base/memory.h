/* Carving one allocation into arrays that each start on a cache line.
 *
 * Write one function that carves every array, and run it twice: on an arena at NULL to learn the
 * size, and then on an arena at that much memory. */
#ifndef KD_MEMORY_H
#define KD_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#define CACHE_LINE 64

typedef struct {
    uintptr_t next; /* an integer, because C allows no arithmetic on a null pointer */
} kd_arena;

static inline kd_arena arena_at(void *memory) { return (kd_arena){(uintptr_t)memory}; }

/* The next array, of `count` items of `size` bytes. */
static inline void *carve(kd_arena *arena, int64_t count, size_t size) {
    uintptr_t start = (arena->next + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    arena->next = start + (size_t)count * size;
    return (void *)start;
}

/* The bytes that hold what was carved from an arena at NULL, wherever they start. */
static inline size_t arena_size(kd_arena measured) { return measured.next + CACHE_LINE; }

/* The first aligned address in an allocation that has CACHE_LINE bytes to spare. */
static inline void *next_cache_line(void *memory) {
    kd_arena arena = arena_at(memory);
    return carve(&arena, 0, 0);
}

#endif
