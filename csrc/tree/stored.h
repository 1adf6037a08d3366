/* The type in which a tree's kernels expect its points.
 *
 * Parameters: STORES_FLOAT32, 1 or by default 0; those of simd/simd.h. */
#ifndef KD_STORED_H
#define KD_STORED_H

#include "simd/simd.h"
#include "tree/layout.h"

#ifndef STORES_FLOAT32
#define STORES_FLOAT32 0
#endif

#if STORES_FLOAT32
typedef float stored;
#define DTYPE KD_FLOAT32
#define store_coordinates vec_store_floats
#else
typedef double stored;
#define DTYPE KD_FLOAT64
#define store_coordinates vec_store
#endif

/* A loop of constant length, unrolled so that its vectors stay in registers. */
#define EACH(i, count)                                                                             \
    UNROLL                                                                                         \
    for (int i = 0; i < (count); i++)

INLINE double lowest_lane(vec values) { return vec_first(vec_lowest(values)); }
INLINE double highest_lane(vec values) { return -lowest_lane(vec_mul(values, vec_splat(-1))); }

#endif
