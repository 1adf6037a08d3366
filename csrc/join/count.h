/* Counting and weighing the pairs in each shell. */

#define MOST_SWEEPS                                                                                \
    (8 * VEC_LANES) /* beyond this many radii, bisecting for each value is faster                  \
                     */

typedef struct {
    kd_joiner joiner;
    int64_t *counts;
    kd_weights left, right;
    double *totals;
} counter;

/* A mirrored join meets two different boxes in only one of their two orders. */
ALWAYS_INLINE int orders_of(const kd_joiner *j, bool same_box) {
    return j->mirrored && !same_box ? 2 : 1;
}

KERNEL void count_boxes(kd_joiner *j, kd_node left, kd_node right, int64_t shell) {
    ((counter *)j)->counts[shell] +=
        orders_of(j, number_of(left) == number_of(right)) * size_of(left) * size_of(right);
}

KERNEL void weigh_boxes(kd_joiner *j, kd_node left, kd_node right, int64_t shell) {
    const counter *c = (const counter *)j;
    c->totals[shell] += orders_of(j, number_of(left) == number_of(right)) *
                        c->left.boxes[number_of(left)] * c->right.boxes[number_of(right)];
}

KERNEL void count_tile(kd_joiner *j, const kd_tile *tile) {
    int64_t *counts = ((counter *)j)->counts;
    const int64_t inner = tile->inner, outer = MIN(tile->outer, j->n_bounds - 1);
    const int orders = orders_of(j, tile->left_leaf == tile->right_leaf);
    double values[BLOCK * BLOCK + BLOCK];
    int n_values = 0;
    for (int line = 0; line < tile->n_lines; line++)
        n_values += inner == outer
                        ? count_bits(tile->partners[line])
                        : pack_values(values + n_values, tile->values[line], tile->partners[line]);
    if (outer - inner > MOST_SWEEPS) {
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

KERNEL void weigh_tile(kd_joiner *j, const kd_tile *tile) {
    const counter *c = (const counter *)j;
    const int64_t inner = tile->inner, outer = MIN(tile->outer, j->n_bounds - 1);
    const int orders = orders_of(j, tile->left_leaf == tile->right_leaf);
    const double *ours = c->left.points + tile->left_leaf * BLOCK;
    const double *theirs = c->right.points + tile->right_leaf * BLOCK;
    for (int line = 0; line < tile->n_lines; line++) {
        const double weight = orders * ours[tile->lanes[line]], *values = tile->values[line];
        uint32_t left = tile->partners[line];
        if (outer - inner < BLOCK / 4) {
            for (int64_t shell = inner; shell < outer; shell++) {
                uint32_t within = left & lanes_within(values, BLOCK_VECTORS, j->bounds[shell]);
                c->totals[shell] += weight * sum_lanes(theirs, within);
                left &= ~within;
            }
            c->totals[outer] += weight * sum_lanes(theirs, left);
            continue;
        }
        for (; left; left &= left - 1) {
            int lane = lowest_bit(left);
            c->totals[shell_among(j, inner, outer, values[lane])] += weight * theirs[lane];
        }
    }
}

KERNEL kd_status count_pairs(const kd_joiner *joiner, int64_t *counts) {
    counter c = {.joiner = *joiner, .counts = counts};
    c.joiner.take_tile = count_tile;
    c.joiner.take_boxes = count_boxes;
    return join_all(&c.joiner);
}

KERNEL kd_status weigh_pairs(const kd_joiner *joiner, kd_weights left, kd_weights right,
                             double *totals) {
    counter c = {.joiner = *joiner, .left = left, .right = right, .totals = totals};
    c.joiner.take_tile = weigh_tile;
    c.joiner.take_boxes = weigh_boxes;
    return join_all(&c.joiner);
}
