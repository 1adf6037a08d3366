/* Summing a density in a tree.
 *
 * The heights of a box's rows lie between those of its farthest and its nearest corner. Taking the
 * middle for all of them errs by at most half that range times their weight. A box is taken whole
 * in that way if the error is within its share of the tolerance, and its share is its part of the
 * total weight. The relative tolerance is taken of what the sum is already known to exceed, so the
 * nearest boxes are opened first. It is never below rounding, which lets even an exact sum skip the
 * far tails.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_DENSITY_DESCEND_H
#define KD_DENSITY_DESCEND_H

#include "density/sum.h"
#include "tree/layout.h"

#define ROUNDING 0x1p-53

_Static_assert(KD_FANOUT == SUM_LANES, "each of a node's boxes is added to a lane of its own");

typedef struct {
    kd_sum sum;
    const kd_tree *tree;
    const double *point_weights, *box_weights;
    double total_weight;
    kd_probe probe;
    double atol;  /* in the units of the heights */
    double slack; /* the most by which the whole boxes may have raised the sum */
    kd_poll *poll;
} kd_descent;

/* Relative to the largest offset, the sum of powers is at least 1 and at most dims, for any p. */
KERNEL void measure_powers(kd_probe probe, kd_block block, double *values) {
    const vec one = vec_splat(1);
    const bool is_cheap = probe.p == 3 || probe.p == 4 || probe.p == 1.5; /* see power_term */
    probe.period = NULL;
    for (int v = 0; v < block.vectors; v++) {
        vec largest = accumulate_one(probe, KD_LINF, block, v, one), sum = vec_splat(0);
        vec unit = positive_normal(largest);
        for (int64_t axis = 0; axis < probe.dims; axis++) {
            vec base = vec_min(vec_div(vec_abs(offsets(probe, block, axis, v)), unit), one);
            sum = vec_add(sum, is_cheap ? power_term(base, probe.p) : power_of(base, probe.p));
        }
        vec_store(values + v * VEC_LANES,
                  vec_mul(largest, power_of(vec_max(sum, one), 1 / probe.p)));
    }
}

INLINE void measure_scaled(const kd_descent *d, kd_block block, double *values) {
    if (d->probe.norm == KD_LP) {
        measure_powers(d->probe, block, values);
        return;
    }
    const vec scale = vec_splat(d->sum.scale);
    vec totals[BLOCK_VECTORS];
    kd_probe probe = d->probe;
    probe.period = NULL;
    /* Under a profile without tails, the bound ends the sum over many axes early. */
    const double bound = d->sum.has_tails ? INFINITY : d->sum.bound;
    if (probe.norm == KD_L2)
        accumulate(probe, KD_L2_WIDE, block, 0, block.vectors, scale, bound, totals);
    else if (probe.norm == KD_L1)
        accumulate(probe, KD_L1, block, 0, block.vectors, scale, bound, totals);
    else
        accumulate(probe, KD_LINF, block, 0, block.vectors, scale, bound, totals);
    EACH(v, block.vectors) vec_store(values + v * VEC_LANES, totals[v]);
}

KERNEL void add_leaf(kd_descent *d, int64_t leaf, bool may_be_nearest) {
    const kd_tree *tree = d->tree;
    const int64_t start = leaf * BLOCK * tree->dims;
    double values[BLOCK];
    if (tree->dtype == KD_FLOAT32) {
        const float *points = (const float *)tree->leaves + start;
        measure_scaled(d, (kd_block){POINTS, BLOCK_VECTORS, KD_FLOAT32, points}, values);
    } else {
        const double *points = (const double *)tree->leaves + start;
        measure_scaled(d, (kd_block){POINTS, BLOCK_VECTORS, KD_FLOAT64, points}, values);
    }
    for (int64_t lane = tree->n_rows - leaf * BLOCK; lane < BLOCK; lane++) values[lane] = INFINITY;

    const double before = d->sum.lowest_exponent;
    add_block(&d->sum, values, d->point_weights + leaf * BLOCK, may_be_nearest);
    if (d->sum.lowest_exponent == before) return;
    d->slack = vec_first(rescaled(&d->sum, vec_splat(d->slack), before));
    if (d->sum.density.log_atol > -INFINITY)
        d->atol = exp(d->sum.density.log_atol + (d->sum.lowest_exponent + HEADROOM) * LN_2);
}

/* Adds those of the `open` boxes that may be taken whole, and returns the rest. `heights` has those
 * of the nearest corners, and then those of the farthest. */
INLINE uint32_t add_whole_boxes(kd_descent *d, const double *heights, const double *weights,
                                uint32_t open) {
    const double known = MAX(total_of(d->sum.lanes) - d->slack, 0);
    const double tolerance = d->atol + MAX(d->sum.density.rtol, ROUNDING) * known;
    const vec allowed = vec_splat(tolerance / d->total_weight), half = vec_splat(0.5);
    double errors[KD_FANOUT];
    EACH_VECTOR(i, KD_FANOUT) {
        vec highest = vec_load(heights + i), lowest = vec_load(heights + KD_FANOUT + i);
        vec error = vec_mul(vec_sub(highest, lowest), half);
        uint32_t whole = vec_le(error, allowed) & open >> i;
        vec weight = vec_zero_others(vec_load(weights + i), whole);
        vec term = vec_mul(weight, vec_add(lowest, error));
        vec_store(d->sum.lanes + i, vec_add(vec_load(d->sum.lanes + i), term));
        vec_store(errors + i, vec_mul(weight, error));
        open &= ~(whole << i);
    }
    d->slack += total_of(errors);
    return open;
}

/* Adds the boxes of a level from `first` on that share a parent. Returns false if interrupted. */
KERNEL bool add_boxes(kd_descent *d, int level, int64_t first) {
    const kd_tree *tree = d->tree;
    if (interrupted(d->poll, KD_FANOUT * BLOCK * (tree->dims + 8))) return false;
    const int64_t number = tree->level_start[level] + first;
    const double *edges = box_edges(tree, tree->dims, (uint64_t)number);
    const double *weights = d->box_weights + number;
    double values[2 * KD_FANOUT], heights[2 * KD_FANOUT];
    measure_scaled(d, (kd_block){NEAREST_CORNERS, BOX_VECTORS, KD_FLOAT64, edges}, values);
    measure_scaled(d, (kd_block){FARTHEST_CORNERS, BOX_VECTORS, KD_FLOAT64, edges},
                   values + KD_FANOUT);
    apply_profile(&d->sum, values, 2 * KD_FANOUT, heights);
    uint32_t open = ~lanes_within(weights, BOX_VECTORS, 0) & ((1u << KD_FANOUT) - 1);

    /* Under a profile with tails, `heights` still holds exponents. They can become heights once no
     * box is left that may hold a nearer row. */
    for (bool may_be_nearest = d->sum.has_tails, may_take_whole = true; open;) {
        uint32_t nearest = may_be_nearest || level ? smallest_lanes(values, BOX_VECTORS, open) : 0;
        /* None is nearest if a damaged file has put NaN in the boxes. */
        int box = lowest_bit(nearest ? nearest : open);
        may_be_nearest = may_be_nearest && heights[box] < d->sum.lowest_exponent;
        if (may_take_whole && !may_be_nearest) {
            if (d->sum.has_tails && d->sum.lowest_exponent == INFINITY) break;
            if (d->sum.has_tails) exponents_to_heights(&d->sum, 2 * KD_FANOUT, heights);
            open = add_whole_boxes(d, heights, weights, open);
            may_take_whole = false;
            continue;
        }
        open &= ~(1u << box);
        if (level == 0)
            add_leaf(d, first + box, may_be_nearest);
        else if (!add_boxes(d, level - 1, (first + box) * KD_FANOUT))
            return false;
    }
    return true;
}

#endif
