/* Counting and weighing the pairs in each shell. */
#ifndef KD_JOIN_COUNT_H
#define KD_JOIN_COUNT_H

#include "join/descend.h"

/* A tile's values are compared with one radius after another, unless they span more radii than
 * this. Bisecting for each value is then faster. */
#define MOST_PASSES (8 * VEC_LANES)

typedef struct {
    kd_join_state state;
    int64_t *counts;
    kd_weights left, right;
    double *totals;
} count_state;

/* A symmetric join meets two different boxes in only one of their two orders. */
ALWAYS_INLINE int orders_of(const kd_join_state *j, bool same_box) {
    return j->symmetric && !same_box ? 2 : 1;
}

KERNEL void count_boxes(kd_join_state *j, kd_node left, kd_node right, int64_t shell) {
    ((count_state *)j)->counts[shell] +=
        orders_of(j, number_of(left) == number_of(right)) * size_of(left) * size_of(right);
}

KERNEL void weigh_boxes(kd_join_state *j, kd_node left, kd_node right, int64_t shell) {
    const count_state *c = (const count_state *)j;
    c->totals[shell] += orders_of(j, number_of(left) == number_of(right)) *
                        c->left.boxes[number_of(left)] * c->right.boxes[number_of(right)];
}

KERNEL void count_tile(kd_join_state *j, const kd_tile *tile) {
    int64_t *counts = ((count_state *)j)->counts;
    const int64_t inner = tile->inner, outer = MIN(tile->outer, j->n_bounds - 1);
    const int orders = orders_of(j, tile->left_leaf == tile->right_leaf);
    double values[BLOCK * BLOCK + BLOCK];
    int n_values = 0;
    for (int line = 0; line < tile->n_lines; line++)
        n_values += inner == outer ? count_bits(tile->neighbours[line])
                                   : pack_values(values + n_values, tile->values[line],
                                                 tile->neighbours[line]);
    if (outer - inner > MOST_PASSES) {
        for (int i = 0; i < n_values; i++)
            counts[shell_among(j, inner, outer, values[i])] += orders;
        return;
    }
    for (int i = 0; i < BLOCK; i += VEC_LANES)
        vec_store(values + n_values + i, vec_splat(INFINITY));
    int nearer = 0;
    for (int64_t shell = inner; shell < outer; shell++) {
        int within = 0;
        for (int i = 0; i < n_values; i += BLOCK)
            within += count_bits(lanes_within(values + i, BLOCK_VECTORS, j->bounds[shell]));
        counts[shell] += orders * (within - nearer);
        nearer = within;
    }
    counts[outer] += orders * (n_values - nearer);
}

/* The order of the sum does not depend on the width of a vector, so neither does its rounding. */
INLINE double sum_lanes(const double *terms, uint32_t mask) {
    double sums[INT_LANES];
    UNROLL
    for (int first = 0; first < INT_LANES; first += VEC_LANES) {
        vec sum = vec_splat(0);
        UNROLL
        for (int lane = first; lane < BLOCK; lane += INT_LANES) {
            sum = vec_add(sum, vec_zero_others(vec_load(terms + lane), mask >> lane));
        }
        vec_store(sums + first, sum);
    }
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) +
           ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

KERNEL void weigh_tile(kd_join_state *j, const kd_tile *tile) {
    const count_state *c = (const count_state *)j;
    const int64_t inner = tile->inner, outer = MIN(tile->outer, j->n_bounds - 1);
    const int orders = orders_of(j, tile->left_leaf == tile->right_leaf);
    const double *left_points = c->left.points + tile->left_leaf * BLOCK;
    const double *right_points = c->right.points + tile->right_leaf * BLOCK;
    for (int line = 0; line < tile->n_lines; line++) {
        const double weight = orders * left_points[tile->lanes[line]], *values = tile->values[line];
        uint32_t pending = tile->neighbours[line];
        if (outer - inner < BLOCK / 4) {
            for (int64_t shell = inner; shell < outer; shell++) {
                uint32_t within = pending & lanes_within(values, BLOCK_VECTORS, j->bounds[shell]);
                c->totals[shell] += weight * sum_lanes(right_points, within);
                pending &= ~within;
            }
            c->totals[outer] += weight * sum_lanes(right_points, pending);
            continue;
        }
        for (; pending; pending &= pending - 1) {
            int lane = lowest_bit(pending);
            c->totals[shell_among(j, inner, outer, values[lane])] += weight * right_points[lane];
        }
    }
}

KERNEL kd_status count_pairs(const kd_join_state *state, kd_node node, int64_t *counts) {
    count_state c = {.state = *state, .counts = counts};
    c.state.visit_tile = count_tile;
    c.state.visit_boxes = count_boxes;
    return join_node(&c.state, node);
}

KERNEL kd_status weigh_pairs(const kd_join_state *state, kd_node node, kd_weights left,
                             kd_weights right, double *totals) {
    count_state c = {.state = *state, .left = left, .right = right, .totals = totals};
    c.state.visit_tile = weigh_tile;
    c.state.visit_boxes = weigh_boxes;
    return join_node(&c.state, node);
}

#endif
