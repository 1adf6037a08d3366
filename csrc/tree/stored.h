/* The type in which a tree's kernels expect its points.
 *
 * Parameters: STORES_FLOAT32, 1 or by default 0; those of simd/simd.h. */
#ifndef KD_STORED_H
#define KD_STORED_H

#include "metric/measure.h"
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

INLINE kd_block leaf_points(const kd_tree *tree, int64_t dims, int64_t leaf) {
    return (kd_block){POINTS, BLOCK_VECTORS, DTYPE,
                      (const stored *)tree->leaves + leaf * BLOCK * dims};
}

#endif
