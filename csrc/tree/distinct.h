/* A hash set of points, which numbers them in the order in which they first arrive.
 *
 * Equal numbers always mean equal points. The reverse may fail, for 0 and -0 or after many
 * collisions, which costs callers a little time but keeps any input from taking quadratic time. */
#ifndef KD_DISTINCT_H
#define KD_DISTINCT_H

#include <stdlib.h>

#include "metric/probe.h"

#define MAX_DISTINCT_BYTES (4 << 20)
#define MAX_COLLISIONS 16
#define GOLDEN_RATIO 0x9e3779b97f4a7c15u /* its fraction, in 64 bits */

typedef struct {
    double *points; /* [number][dims] */
    int64_t dims;
    int32_t count, capacity;
    int32_t *slots; /* a point's number, or -1 */
    int slot_bits;
} kd_distinct;

ALWAYS_INLINE void distinct_clear(kd_distinct *set) {
    memset(set->slots, -1, (((size_t)1 << set->slot_bits) + MAX_COLLISIONS) * sizeof *set->slots);
    set->count = 0;
}

/* Makes room for `wanted` points, or as many as MAX_DISTINCT_BYTES hold. Returns false if memory
 * ran out. Either way the caller frees set->points. */
ALWAYS_INLINE bool distinct_open(kd_distinct *set, int64_t dims, int64_t wanted) {
    const int64_t most = MAX_DISTINCT_BYTES / (dims * (int64_t)sizeof(double));
    *set = (kd_distinct){.dims = dims, .capacity = (int32_t)MAX(MIN(wanted, most), 1)};
    set->slot_bits = 65 - leading_zeros((uint64_t)set->capacity);
    const size_t coordinates = (size_t)(set->capacity * dims);
    const size_t slots = ((size_t)1 << set->slot_bits) + MAX_COLLISIONS;
    set->points = malloc(coordinates * sizeof *set->points + slots * sizeof *set->slots);
    if (!set->points) return false;
    set->slots = (int32_t *)(set->points + coordinates);
    distinct_clear(set);
    return true;
}

/* Returns the number of the point whose coordinates lie `stride` apart from position `first` of
 * `from`, and adds it if it is new. The set must not be full. */
ALWAYS_INLINE int32_t distinct_add(kd_distinct *set, const void *from, kd_dtype dtype,
                                   int64_t first, int64_t stride) {
    const int64_t dims = set->dims;
    double *point = set->points + set->count * dims;
    uint64_t hash = 0;
    for (int64_t axis = 0; axis < dims; axis++) {
        point[axis] = coordinate_at(from, dtype, first + axis * stride);
        hash += bits_of(point[axis]);
        hash = (hash ^ hash >> 32) * GOLDEN_RATIO;
    }
    int32_t *slot = set->slots + (hash >> (64 - set->slot_bits));
    for (const int32_t *last = slot + MAX_COLLISIONS; *slot >= 0 && slot + 1 < last; slot++) {
        const double *other = set->points + *slot * dims;
        uint64_t differences = 0;
        for (int64_t axis = 0; axis < dims; axis++)
            differences |= bits_of(point[axis]) ^ bits_of(other[axis]);
        if (!differences) return *slot;
    }
    return *slot = set->count++;
}

ALWAYS_INLINE kd_points distinct_points(const kd_distinct *set) {
    return (kd_points){set->points, KD_FLOAT64, set->count, set->dims};
}

#endif
