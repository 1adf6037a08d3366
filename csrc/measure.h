/* The value of each metric, from one query to a group of points or boxes, one to a lane.
 *
 * Terms are added in axis order without fused multiply-adds, so every instruction set gives the
 * same bits. Boxes take the same steps as points; as rounding is monotonic, a box's value bounds
 * those of its points to the last bit. KD_LP is the exception: here it yields only a lower bound,
 * which `offer_block` follows with the exact distance. */
#ifndef KD_MEASURE_H
#define KD_MEASURE_H

#include "power.h"
#include "probe.h"

#define BLOCK_VECTORS (BLOCK / VEC_LANES)

typedef enum { POINTS, NEAREST_CORNERS, FARTHEST_CORNERS } kd_target;

/* Stored axis by axis: for points `vectors` vectors an axis, and for boxes as many of lower edges
 * and then of upper edges. All but `coordinates` should be constants. */
typedef struct {
    kd_target target;
    int vectors; /* at most BLOCK_VECTORS */
    kd_dtype dtype;
    const void *coordinates;
} kd_group;

INLINE vec group_vector(kd_group group, int64_t number) {
    return group.dtype == KD_FLOAT32
               ? vec_load_floats((const float *)group.coordinates + number * VEC_LANES)
               : vec_load((const double *)group.coordinates + number * VEC_LANES);
}

/* The offsets along one axis, of either sign. */
INLINE vec offsets(kd_probe probe, kd_group group, int64_t axis, int v) {
    vec query = vec_splat(probe.query[axis]), near, far;
    if (group.target == POINTS) {
        near = vec_sub(group_vector(group, axis * group.vectors + v), query);
        far = vec_abs(near);
    } else {
        vec low = group_vector(group, 2 * axis * group.vectors + v);
        vec high = group_vector(group, (2 * axis + 1) * group.vectors + v);
        near = vec_sub(vec_max(vec_min(query, high), low), query);
        far = vec_max(vec_sub(high, query), vec_sub(query, low));
    }
    if (!probe.period || probe.period[axis] == INFINITY)
        return group.target == FARTHEST_CORNERS ? far : near;
    vec period = vec_splat(probe.period[axis]);
    if (group.target == FARTHEST_CORNERS) return vec_min(far, vec_sub(period, vec_abs(near)));
    return vec_min(vec_abs(near), vec_sub(period, far));
}

INLINE vec term(kd_probe probe, kd_norm norm, vec offset, int64_t axis, vec scale) {
    switch (norm) {
    case KD_L2: return vec_mul(offset, offset);
    case KD_L2_WIDE: return vec_mul(vec_mul(offset, scale), vec_mul(offset, scale));
    case KD_QUADRATIC: return vec_mul(vec_mul(offset, offset), vec_splat(probe.form[axis]));
    case KD_HAMMING: return vec_nonzero(offset);
    case KD_LP:
        return power_from_below(vec_min(vec_mul(vec_abs(offset), scale), vec_splat(1)), probe.p);
    default: return vec_abs(offset);
    }
}

/* Combines the terms of all axes. Only KD_L2_WIDE and KD_LP read `scales`. */
INLINE void accumulate(kd_probe probe, kd_norm norm, kd_group group, const vec *scales,
                       vec *totals) {
#define TERM(axis, v)                                                                              \
    term(probe, norm, offsets(probe, group, axis, v), axis, scales ? scales[v] : vec_splat(1))
    UNROLL
    for (int v = 0; v < group.vectors; v++) totals[v] = TERM(0, v);
    for (int64_t axis = 1; axis < probe.dims; axis++) {
        UNROLL
        for (int v = 0; v < group.vectors; v++) {
            vec next = TERM(axis, v);
            totals[v] = norm == KD_LINF ? vec_max(totals[v], next) : vec_add(totals[v], next);
        }
    }
#undef TERM
}

INLINE vec positive_normal(vec x) {
    return vec_max(vec_min(x, vec_splat(DBL_MAX)), vec_splat(DBL_MIN));
}

/* Dividing by a power of two near the largest offset changes no bit of the sum but its exponent. */
INLINE void measure_wide(kd_probe probe, kd_group group, vec *values) {
    vec units[BLOCK_VECTORS], scales[BLOCK_VECTORS];
    accumulate(probe, KD_LINF, group, NULL, units);
    for (int v = 0; v < group.vectors; v++) {
        units[v] = power_of_two_below(positive_normal(units[v]));
        scales[v] = vec_div(vec_splat(1), units[v]);
    }
    accumulate(probe, KD_L2_WIDE, group, scales, values);
    for (int v = 0; v < group.vectors; v++) {
        double sum[VEC_LANES], unit[VEC_LANES];
        vec_store(sum, values[v]);
        vec_store(unit, units[v]);
        for (int lane = 0; lane < VEC_LANES; lane++) sum[lane] = wide_value(sum[lane], unit[lane]);
        values[v] = vec_load(sum);
    }
}

/* Relative to the largest offset, the sum of powers is at least 1 and at most dims, for any p. */
INLINE void measure_power(kd_probe probe, kd_group group, vec *values) {
    vec largest[BLOCK_VECTORS], scales[BLOCK_VECTORS];
    const vec one = vec_splat(1);
    accumulate(probe, KD_LINF, group, NULL, largest);
    for (int v = 0; v < group.vectors; v++) scales[v] = vec_div(one, positive_normal(largest[v]));
    accumulate(probe, KD_LP, group, scales, values);
    for (int v = 0; v < group.vectors; v++) {
        vec root = power_from_below(vec_max(values[v], one), 1 / probe.p);
        values[v] = vec_mul(largest[v], vec_max(root, one));
    }
}

/* The directions only add to the weighted squares, so boxes may leave them out. */
INLINE void measure_quadratic(kd_probe probe, kd_group group, vec *values) {
    accumulate(probe, KD_QUADRATIC, group, NULL, values);
    for (int64_t row = 1; group.target == POINTS && row < probe.form_rows; row++) {
        vec along[BLOCK_VECTORS];
        UNROLL
        for (int v = 0; v < group.vectors; v++) along[v] = vec_splat(0);
        for (int64_t axis = 0; axis < probe.dims; axis++) {
            vec direction = vec_splat(probe.form[row * probe.dims + axis]);
            UNROLL
            for (int v = 0; v < group.vectors; v++) {
                along[v] = vec_add(along[v], vec_mul(direction, offsets(probe, group, axis, v)));
            }
        }
        UNROLL
        for (int v = 0; v < group.vectors; v++) {
            values[v] = vec_add(values[v], vec_mul(along[v], along[v]));
        }
    }
}

/* Stores the group's values, and returns a mask of those that are at most `bound`. */
INLINE uint32_t measure(kd_probe probe, kd_group group, double bound, double *stored) {
    vec values[BLOCK_VECTORS];
    switch (probe.norm) {
    case KD_L1: accumulate(probe, KD_L1, group, NULL, values); break;
    case KD_L2: accumulate(probe, KD_L2, group, NULL, values); break;
    case KD_LINF: accumulate(probe, KD_LINF, group, NULL, values); break;
    case KD_HAMMING: accumulate(probe, KD_HAMMING, group, NULL, values); break;
    case KD_LP: measure_power(probe, group, values); break;
    case KD_QUADRATIC: measure_quadratic(probe, group, values); break;
    default: measure_wide(probe, group, values);
    }
    uint32_t mask = 0;
    UNROLL
    for (int v = 0; v < group.vectors; v++) {
        vec_store(stored + v * VEC_LANES, values[v]);
        mask |= vec_le(values[v], vec_splat(bound)) << v * VEC_LANES;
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
    UNROLL
    for (int v = 0; v < vectors; v++) {
        equal |= vec_le(vec_load(values + v * VEC_LANES), lowest) << v * VEC_LANES;
    }
    return equal & mask;
}

#endif
