/* What the tree's two float32 screens share. Parameters: those of stored.h. */
#ifndef KD_TREE_FLOATS_H
#define KD_TREE_FLOATS_H

#include "metric/measure.h"
#include "simd/floats.h"
#include "tree/stored.h"

#define ALL_FLOATS ((1u << FLOAT_LANES) - 1)

/* The block's coordinates from its vector `first` on, less `centre` and only then rounded. */
INLINE floats offsets_from(double centre, kd_block block, int64_t first) {
    vec offsets[VECS_PER_FLOATS];
    EACH(v, VECS_PER_FLOATS)
        offsets[v] = vec_sub(block_vector(block, first + v), vec_splat(centre));
    return floats_narrowed(offsets);
}

INLINE floats add_square(floats sum, floats gap) { return floats_mul_add(gap, gap, sum); }

#endif
