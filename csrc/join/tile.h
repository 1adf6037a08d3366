/* Measuring the points of a left leaf against a right node. */
#ifndef KD_JOIN_TILE_H
#define KD_JOIN_TILE_H

#include "join/gaps.h"

INLINE const double *leaf_as_doubles(kd_node leaf, double *scratch) {
    const int64_t size = BLOCK * leaf.tree->dims;
    if (leaf.tree->dtype == KD_FLOAT64) return (const double *)leaf.tree->leaves + leaf.box * size;
    const float *floats = (const float *)leaf.tree->leaves + leaf.box * size;
    for (int64_t i = 0; i < size; i += VEC_LANES)
        vec_store(scratch + i, vec_load_floats(floats + i));
    return scratch;
}

ALWAYS_INLINE uint32_t present_lanes(kd_node leaf) { return UINT32_MAX >> (BLOCK - size_of(leaf)); }

/* The lanes of a leaf whose rows are higher than `row`. */
INLINE uint32_t later_lanes(kd_node leaf, int32_t row) {
    uint32_t later = 0;
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += INT_LANES) {
        ints rows = ints_load(leaf.tree->rows + leaf.box * BLOCK + lane);
        later |= ints_lt(ints_splat(row), rows) << lane;
    }
    return later;
}

/* Replaces KD_LP's lower bounds by distances, and returns the lanes still within the bound. */
NEVER_INLINE uint32_t measure_powers_exactly(kd_probe probe, const double *points, uint32_t lanes,
                                             double bound, double *values) {
    for (uint32_t pending = lanes; pending; pending &= pending - 1) {
        int lane = lowest_bit(pending);
        values[lane] = kd_power_distance(&probe, points + lane, KD_FLOAT64, BLOCK);
        lanes &= ~((uint32_t)(values[lane] > bound) << lane);
    }
    return lanes;
}

/* Returns whether any left point is within the bound of the right box. If that is a leaf, fills in
 * the tile's lines. `point` is scratch for one point's coordinates. */
INLINE bool measure_leaf_with(kd_join_state *j, kd_probe probe, kd_node left, kd_node right,
                              kd_tile *tile, double *point) {
    const double bound = j->bounds[MIN(tile->outer, j->n_bounds - 1)];
    const double *left_points = leaf_as_doubles(left, j->left_leaf);
    uint32_t lanes = present_lanes(left);
    if (tile->outer == j->n_bounds)
        lanes &=
            measure_gaps(j, probe, extents_of(right), (extents){left_points, left_points, BLOCK},
                         BLOCK_VECTORS, NEAREST_CORNERS, bound, tile->values[0]);
    if (!lanes || right.level > 0) return lanes;

    const double *right_points = leaf_as_doubles(right, j->right_leaf);
    const uint32_t present = present_lanes(right);
    int n_lines = 0;
    probe.query = point;
    for (; lanes; lanes &= lanes - 1) {
        int lane = lowest_bit(lanes);
        double *values = tile->values[n_lines];
        UNROLL
        for (int64_t axis = 0; axis < probe.dims; axis++)
            point[axis] = left_points[axis * BLOCK + lane];
        uint32_t neighbours =
            present & measure(probe, (kd_block){POINTS, BLOCK_VECTORS, KD_FLOAT64, right_points},
                              bound, values);
        if (j->later_rows_only)
            neighbours &= later_lanes(right, left.tree->rows[left.box * BLOCK + lane]);
        if (probe.norm == KD_LP)
            neighbours = measure_powers_exactly(probe, right_points, neighbours, bound, values);
        tile->neighbours[n_lines] = neighbours;
        tile->lanes[n_lines] = lane;
        n_lines += neighbours != 0;
    }
    tile->n_lines = n_lines;
    tile->left_leaf = left.box;
    tile->right_leaf = right.box;
    return n_lines;
}

/* With `dims` constant, the compiler keeps the point in registers. */
INLINE bool measure_leaf_in_few_dims(kd_join_state *j, int dims, kd_node left, kd_node right,
                                     kd_tile *tile) {
    double point[3];
    const double origin[3] = {0};
    kd_probe probe = {.norm = KD_L2, .dims = dims, .query = origin};
    return measure_leaf_with(j, probe, left, right, tile, point);
}

KERNEL bool measure_leaf(kd_join_state *j, kd_node left, kd_node right, kd_tile *tile) {
    kd_probe probe = j->probe;
    if (!wraps_around(probe, extents_of(left), extents_of(right))) probe.period = NULL;
    if (probe.norm == KD_L2 && !probe.period) {
        if (probe.dims == 2) return measure_leaf_in_few_dims(j, 2, left, right, tile);
        if (probe.dims == 3) return measure_leaf_in_few_dims(j, 3, left, right, tile);
    }
    return measure_leaf_with(j, probe, left, right, tile, j->point);
}

/* Stores the lanes of a mask one after another, and counts them. May overwrite BLOCK values. */
INLINE int pack_values(double *to, const double *values, uint32_t mask) {
    int count = 0;
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += VEC_LANES) {
        count +=
            vec_pack(to + count, vec_load(values + lane), mask >> lane & ((1u << VEC_LANES) - 1));
    }
    return count;
}

#endif
