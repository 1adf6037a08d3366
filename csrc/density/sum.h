/* One query's sum, to which rows are added a block at a time.
 *
 * A row's *height* is the profile at its distance. Under a profile with tails the height is
 * 2^-exponent, which underflows a few dozen bandwidths from the row. So heights are then kept
 * relative to that of the nearest row so far, and the sum is rescaled when a nearer one turns up.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_DENSITY_SUM_H
#define KD_DENSITY_SUM_H

#include "density/density.h"
#include "density/series.h"
#include "metric/measure.h"

/* The nearest row has the height 2^HEADROOM. Its term is then a normal number even under the
 * smallest weight, and the product of a sum and a height is still finite. */
#define HEADROOM 480
#define TIMES_HEADROOM 0x1p480
/* Smaller heights are raised to 2^(HEADROOM - STEEPEST), which changes no bit of any sum. */
#define STEEPEST 1400

/* Every instruction set keeps this many partial sums, and so rounds alike. */
#define SUM_LANES 8

#define EACH_VECTOR(i, count) for (int i = 0; i < (count); i += VEC_LANES)

typedef struct {
    kd_density density;
    bool has_tails;
    /* Offsets are multiplied by `scale`, a power of two near 1 / bandwidth, before KD_L2 squares
     * them. That rounds nothing, and keeps the squares that matter in range at any scale. */
    double scale, per_bandwidth; /* the second takes a scaled distance to bandwidths */
    double bound;                /* the radius as a value */
    double arcsine_terms[ARCSINE_TERMS];

    double lowest_exponent; /* among the rows so far that have any weight */
    double lanes[SUM_LANES];
} kd_sum;

ALWAYS_INLINE kd_sum sum_for(const kd_density *density) {
    kd_sum sum = {.density = *density, .has_tails = density->profile <= KD_EXPONENTIAL};
    sum.scale = ldexp(1, -MAX(MIN(ilogb(density->bandwidth), 1000), -1000));
    sum.per_bandwidth = 1 / (density->bandwidth * sum.scale);
    sum.bound = density->norm == KD_L2 ? kd_value_bound(KD_L2, false, density->radius * sum.scale)
                                       : density->radius;
    if (density->arcs) find_arcsine_terms(sum.arcsine_terms);
    return sum;
}

ALWAYS_INLINE void start_sum(kd_sum *sum) {
    sum->lowest_exponent = INFINITY;
    memset(sum->lanes, 0, sizeof sum->lanes);
}

ALWAYS_INLINE double total_of(const double lanes[SUM_LANES]) {
    return ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) +
           ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]));
}

ALWAYS_INLINE double logarithm_of(const kd_sum *sum) {
    if (!sum->has_tails) return log(total_of(sum->lanes));
    int exponent;
    double fraction = frexp(total_of(sum->lanes), &exponent);
    return log(fraction) + (exponent - HEADROOM - sum->lowest_exponent) * LN_2;
}

/* The distance in bandwidths. */
INLINE vec ratio_of(const kd_sum *sum, vec value) {
    vec scaled =
        sum->density.norm == KD_L2 ? vec_sqrt(value) : vec_mul(value, vec_splat(sum->scale));
    if (sum->density.arcs) {
        vec half_chord = vec_min(vec_mul(scaled, vec_splat(0.5 / sum->scale)), vec_splat(1));
        scaled = vec_mul(arcsine(sum->arcsine_terms, half_chord), vec_splat(2 * sum->scale));
    }
    return vec_mul(scaled, vec_splat(sum->per_bandwidth));
}

/* `factor` times the square of that, which a sum of squares gives without a root. */
INLINE vec squared_ratio_of(const kd_sum *sum, vec value, double factor) {
    if (sum->density.norm == KD_L2 && !sum->density.arcs)
        return vec_mul(value, vec_splat(factor * sum->per_bandwidth * sum->per_bandwidth));
    vec ratio = ratio_of(sum, value);
    return vec_mul(vec_mul(ratio, ratio), vec_splat(factor));
}

/* Writes the exponents of `count` values under a profile with tails, and else their heights. */
KERNEL void apply_profile(const kd_sum *restrict sum, const double *values, int count,
                          double *restrict results) {
    const kd_profile profile = sum->density.profile;
    const vec one = vec_splat(1);
    EACH_VECTOR(i, count) {
        vec value = vec_load(values + i), result = one;
        if (profile == KD_GAUSSIAN || profile == KD_EPANECHNIKOV)
            result = squared_ratio_of(sum, value, profile == KD_GAUSSIAN ? LOG2_E / 2 : 1);
        else if (profile != KD_TOPHAT)
            result = ratio_of(sum, value);
        if (profile == KD_EXPONENTIAL) result = vec_mul(result, vec_splat(LOG2_E));
        if (profile > KD_TOPHAT) result = vec_max(vec_sub(one, result), vec_splat(0));
        if (profile == KD_COSINE) result = sine(vec_mul(result, vec_splat(HALF_PI)));
        if (profile >= KD_TOPHAT)
            result = vec_zero_others(result, vec_le(value, vec_splat(sum->bound)));
        vec_store(results + i, result);
    }
}

/* The lowest exponent must be finite. Only what has no weight may lie below it. */
INLINE vec height_at(const kd_sum *sum, vec exponent) {
    vec y = vec_sub(vec_splat(sum->lowest_exponent), exponent);
    return shifted_exp2(vec_max(vec_min(y, vec_splat(0)), vec_splat(-STEEPEST)), HEADROOM);
}

KERNEL void exponents_to_heights(const kd_sum *restrict sum, int count, double *restrict numbers) {
    EACH_VECTOR(i, count) vec_store(numbers + i, height_at(sum, vec_load(numbers + i)));
}

/* What some terms become, now that the lowest exponent is no longer what it was `before`. */
INLINE vec rescaled(const kd_sum *sum, vec terms, double before) {
    return vec_mul(vec_mul(terms, height_at(sum, vec_splat(before))),
                   vec_splat(1 / TIMES_HEADROOM));
}

/* Makes heights relative to the nearest of a block's rows, if that is the nearest so far. */
KERNEL void follow_nearest(kd_sum *sum, const double *exponents, const double *weights) {
    vec lowest = vec_splat(INFINITY);
    EACH_VECTOR(i, BLOCK) {
        uint32_t weightless = vec_le(vec_load(weights + i), vec_splat(0));
        lowest = vec_min(lowest, vec_keep(vec_load(exponents + i), ~weightless));
    }
    const double before = sum->lowest_exponent, now = lowest_lane(lowest);
    if (now >= before) return;
    sum->lowest_exponent = now;
    EACH_VECTOR(i, SUM_LANES) {
        vec_store(sum->lanes + i, rescaled(sum, vec_load(sum->lanes + i), before));
    }
}

/* Adds BLOCK rows. Unless they `may_be_nearest`, the lowest exponent must be finite. */
INLINE void add_block(kd_sum *sum, const double *values, const double *weights,
                      bool may_be_nearest) {
    double heights[BLOCK];
    apply_profile(sum, values, BLOCK, heights);
    if (sum->has_tails) {
        if (may_be_nearest) follow_nearest(sum, heights, weights);
        if (sum->lowest_exponent == INFINITY) return;
        exponents_to_heights(sum, BLOCK, heights);
    }
    EACH_VECTOR(lane, SUM_LANES) {
        vec terms = vec_mul(vec_load(heights + lane), vec_load(weights + lane));
        UNROLL
        for (int i = lane + SUM_LANES; i < BLOCK; i += SUM_LANES)
            terms = vec_add(terms, vec_mul(vec_load(heights + i), vec_load(weights + i)));
        vec_store(sum->lanes + lane, vec_add(vec_load(sum->lanes + lane), terms));
    }
}

#endif
