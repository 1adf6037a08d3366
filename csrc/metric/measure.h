/* The value of each metric, from one query to a block of points or boxes, one to a lane.
 *
 * Terms are added in axis order without fused multiply-adds, so every instruction set gives the
 * same bits. Boxes take the same steps as points; as rounding is monotonic, a box's value bounds
 * those of its points to the last bit. KD_LP is the exception: here it yields only a lower bound,
 * which `offer_powers` (collect.h) follows with the exact distance.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_MEASURE_H
#define KD_MEASURE_H

#include "metric/power.h"
#include "metric/probe.h"

#define BLOCK_VECTORS (BLOCK / VEC_LANES)
#define AXES_BETWEEN_EXITS 32

typedef enum { POINTS, NEAREST_CORNERS, FARTHEST_CORNERS } kd_target;

/* Points or boxes that are measured together, stored axis by axis. For points an axis has `vectors`
 * vectors; for boxes it has as many of lower edges and then as many of upper edges. Every field but
 * `coordinates` should be a constant, so that the loops unroll. */
typedef struct {
    kd_target target;
    int vectors; /* at most BLOCK_VECTORS */
    kd_dtype dtype;
    const void *coordinates;
} kd_block;

INLINE vec block_vector(kd_block block, int64_t number) {
    return block.dtype == KD_FLOAT32
               ? vec_load_floats((const float *)block.coordinates + number * VEC_LANES)
               : vec_load((const double *)block.coordinates + number * VEC_LANES);
}

/* The offsets along one axis, of either sign. */
INLINE vec offsets(kd_probe probe, kd_block block, int64_t axis, int v) {
    vec query = vec_splat(probe.query[axis]), near, far;
    if (block.target == POINTS) {
        near = vec_sub(block_vector(block, axis * block.vectors + v), query);
        far = vec_abs(near);
    } else {
        vec low = block_vector(block, 2 * axis * block.vectors + v);
        vec high = block_vector(block, (2 * axis + 1) * block.vectors + v);
        near = vec_sub(vec_max(vec_min(query, high), low), query);
        far = vec_max(vec_sub(high, query), vec_sub(query, low));
    }
    if (!probe.period || probe.period[axis] == INFINITY)
        return block.target == FARTHEST_CORNERS ? far : near;
    vec period = vec_splat(probe.period[axis]);
    if (block.target == FARTHEST_CORNERS) return vec_min(far, vec_sub(period, vec_abs(near)));
    return vec_min(vec_abs(near), vec_sub(period, far));
}

INLINE vec term(kd_probe probe, kd_norm norm, vec offset, int64_t axis, vec scale) {
    switch (norm) {
    case KD_L2: return vec_mul(offset, offset);
    case KD_L2_WIDE: return vec_mul(vec_mul(offset, scale), vec_mul(offset, scale));
    case KD_QUADRATIC: return vec_mul(vec_mul(offset, offset), vec_splat(probe.form[axis]));
    case KD_HAMMING: return vec_nonzero(offset);
    case KD_LP: return power_term(vec_min(vec_mul(vec_abs(offset), scale), vec_splat(1)), probe.p);
    case KD_BOX: /* these two are no functions of the offsets, so they never come here */
    case KD_INNER:
    case KD_L1:
    case KD_LINF: break;
    }
    return vec_abs(offset);
}

/* Combines the terms of all axes, for `count` vectors from `first`. Totals only grow, so it may
 * stop once all exceed `bound`. */
INLINE void accumulate(kd_probe probe, kd_norm norm, kd_block block, int first, int count,
                       vec scale, double bound, vec *totals) {
    EACH(v, count) {
        totals[v] = term(probe, norm, offsets(probe, block, 0, first + v), 0, scale);
    }
    for (int64_t axis = 1;;) {
        for (int64_t end = MIN(axis + AXES_BETWEEN_EXITS, probe.dims); axis < end; axis++) {
            EACH(v, count) {
                vec next = term(probe, norm, offsets(probe, block, axis, first + v), axis, scale);
                totals[v] = norm == KD_LINF ? vec_max(totals[v], next) : vec_add(totals[v], next);
            }
        }
        if (axis >= probe.dims) return;
        vec lowest = totals[0];
        UNROLL
        for (int v = 1; v < count; v++) lowest = vec_min(lowest, totals[v]);
        if (!vec_le(lowest, vec_splat(bound))) return;
    }
}

INLINE vec accumulate_one(kd_probe probe, kd_norm norm, kd_block block, int v, vec scale) {
    vec total;
    accumulate(probe, norm, block, v, 1, scale, INFINITY, &total);
    return total;
}

INLINE vec positive_normal(vec x) {
    return vec_max(vec_min(x, vec_splat(DBL_MAX)), vec_splat(DBL_MIN));
}

/* Dividing by a power of two near the largest offset changes no bit of the sum but its exponent. */
INLINE vec measure_wide(kd_probe probe, kd_block block, int v, vec largest) {
    double sums[VEC_LANES], units[VEC_LANES];
    vec unit = power_of_two_below(positive_normal(largest));
    vec_store(units, unit);
    vec_store(sums, accumulate_one(probe, KD_L2_WIDE, block, v, vec_div(vec_splat(1), unit)));
    for (int lane = 0; lane < VEC_LANES; lane++) sums[lane] = wide_value(sums[lane], units[lane]);
    return vec_load(sums);
}

/* Relative to the largest offset, the sum of powers is at least 1 and at most dims, for any p. */
INLINE vec measure_power(kd_probe probe, kd_block block, int v, vec largest) {
    const vec one = vec_splat(1);
    vec sum = accumulate_one(probe, KD_LP, block, v, vec_div(one, positive_normal(largest)));
    return vec_mul(largest, vec_max(power_from_below(vec_max(sum, one), 1 / probe.p), one));
}

/* The directions only add to the weighted squares, so boxes may leave them out. */
INLINE vec measure_quadratic(kd_probe probe, kd_block block, int v, double bound) {
    vec total = accumulate_one(probe, KD_QUADRATIC, block, v, vec_splat(1));
    for (int64_t row = 1;
         block.target == POINTS && row < probe.form_rows && vec_le(total, vec_splat(bound));
         row++) {
        vec along = vec_splat(0);
        for (int64_t axis = 0; axis < probe.dims; axis++) {
            vec direction = vec_splat(probe.form[row * probe.dims + axis]);
            along = vec_add(along, vec_mul(direction, offsets(probe, block, axis, v)));
        }
        total = vec_add(total, vec_mul(along, along));
    }
    return total;
}

/* The largest step by which a point lies outside the query's box, which is 0 only inside it: with
 * denormals, the difference of two unequal numbers is never rounded to 0. */
INLINE vec measure_outside(kd_probe probe, kd_block block, int v) {
    const int sides = block.target == POINTS ? 1 : 2;
    vec largest = vec_splat(0);
    for (int64_t axis = 0; axis < probe.dims; axis++) {
        const vec low = block_vector(block, sides * axis * block.vectors + v);
        const vec high = block_vector(block, (sides * axis + sides - 1) * block.vectors + v);
        const bool farthest = block.target == FARTHEST_CORNERS;
        const vec below = vec_sub(vec_splat(probe.query[axis]), farthest ? low : high);
        const vec above = vec_sub(farthest ? high : low, vec_splat(probe.form[axis]));
        largest = vec_max(largest, vec_max(below, above));
    }
    return vec_abs(largest);
}

/* The rarer metrics go one vector at a time, which keeps their code small. */
INLINE vec measure_one(kd_probe probe, kd_block block, int v, double bound) {
    const vec one = vec_splat(1);
    switch (probe.norm) {
    case KD_L2: return accumulate_one(probe, KD_L2, block, v, one);
    case KD_L1: return accumulate_one(probe, KD_L1, block, v, one);
    case KD_QUADRATIC: probe.period = NULL; return measure_quadratic(probe, block, v, bound);
    case KD_BOX: return measure_outside(probe, block, v);
    case KD_HAMMING: /* has no periodic form, so `measure` never sends it here */
    case KD_INNER:
    case KD_LINF:
    case KD_L2_WIDE:
    case KD_LP: break;
    }
    vec largest = accumulate_one(probe, KD_LINF, block, v, one);
    if (probe.norm == KD_L2_WIDE) return measure_wide(probe, block, v, largest);
    if (probe.norm == KD_LP && vec_le(largest, vec_splat(bound)))
        return measure_power(probe, block, v, largest);
    return largest;
}

INLINE uint32_t measure_all(kd_probe probe, kd_norm norm, kd_block block, double bound,
                            double *stored) {
    vec values[BLOCK_VECTORS];
    uint32_t mask = 0;
    probe.period = NULL;
    accumulate(probe, norm, block, 0, block.vectors, vec_splat(1), bound, values);
    EACH(v, block.vectors) {
        vec_store(stored + v * VEC_LANES, values[v]);
        mask |= vec_le(values[v], vec_splat(bound)) << v * VEC_LANES;
    }
    return mask;
}

/* Returns a mask of the block's values that are at most `bound`, and stores at least those. */
INLINE uint32_t measure(kd_probe probe, kd_block block, double bound, double *stored) {
    if (probe.norm == KD_L2 && !probe.period)
        return measure_all(probe, KD_L2, block, bound, stored);
    if (probe.norm == KD_L1 && !probe.period)
        return measure_all(probe, KD_L1, block, bound, stored);
    if (probe.norm == KD_LINF && !probe.period)
        return measure_all(probe, KD_LINF, block, bound, stored);
    if (probe.norm == KD_HAMMING) return measure_all(probe, KD_HAMMING, block, bound, stored);
    uint32_t mask = 0;
    NO_UNROLL
    for (int v = 0; v < block.vectors; v++) {
        vec values = measure_one(probe, block, v, bound);
        vec_store(stored + v * VEC_LANES, values);
        mask |= vec_le(values, vec_splat(bound)) << v * VEC_LANES;
    }
    return mask;
}

INLINE uint32_t lanes_within(const double *values, int vectors, double bound) {
    uint32_t mask = 0;
    EACH(v, vectors) {
        mask |= vec_le(vec_load(values + v * VEC_LANES), vec_splat(bound)) << v * VEC_LANES;
    }
    return mask;
}

/* The lanes of the smallest of the stored values that `mask` selects. */
INLINE uint32_t smallest_lanes(const double *values, int vectors, uint32_t mask) {
    vec lowest = vec_keep(vec_load(values), mask);
    UNROLL
    for (int v = 1; v < vectors; v++) {
        lowest = vec_min(lowest, vec_keep(vec_load(values + v * VEC_LANES), mask >> v * VEC_LANES));
    }
    lowest = vec_lowest(lowest);
    uint32_t equal = 0;
    EACH(v, vectors) {
        equal |= vec_le(vec_load(values + v * VEC_LANES), lowest) << v * VEC_LANES;
    }
    return equal & mask;
}

#endif
