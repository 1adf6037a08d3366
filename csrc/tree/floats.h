/* What the tree's float32 screens share. Parameters: those of stored.h. */
#ifndef KD_TREE_FLOATS_H
#define KD_TREE_FLOATS_H

#include "simd/floats.h"
#include "tree/stored.h"

#define ROW_VECTORS (BLOCK / FLOAT_LANES) /* hold one axis of a leaf */

/* The block's coordinates from its vector `first` on, less `centre` and only then rounded. */
INLINE floats offsets_from(double centre, kd_block block, int64_t first) {
    vec offsets[VECS_PER_FLOATS];
    EACH(v, VECS_PER_FLOATS)
        offsets[v] = vec_sub(block_vector(block, first + v), vec_splat(centre));
    return floats_narrowed(offsets);
}

#endif
