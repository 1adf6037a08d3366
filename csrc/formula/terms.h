/* Each formula's value, from one query to a block of rows or boxes, one to a lane.
 *
 * Terms are added in axis order without fused multiply-adds, so every instruction set gives the
 * same bits. A box is measured at its point nearest the query. No term falls as a coordinate moves
 * away from the query's, so that gives a lower bound on the values of its rows. It holds to the
 * last bit, because rounding is monotonic, except under Canberra, where a margin is taken off.
 * Bray-Curtis divides that sum by the largest divisor that any point of the box has.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_FORMULA_TERMS_H
#define KD_FORMULA_TERMS_H

#include "collect/collect.h"
#include "formula/layout.h"
#include "simd/missing.h"

/* Adding a smaller magnitude than this to any float64 cannot overflow. */
#define SAFE_ADDEND 0x1p969
#define FEWEST_PAIRED_AXES 8 /* with fewer, pairs_rule_out does not pay */

typedef struct {
    int64_t axis;
    double coordinate, parameter;
} query_axis;

typedef struct {
    const kd_formula_index *index;
    kd_collector *collector;
    query_axis *axes; /* those on which it has a value, and whose terms may be other than 0 */
    int64_t n_axes;
    bool has_tiny, has_huge; /* in it or in any row */
    double size;             /* KD_BRAY_CURTIS: the sum of its magnitudes */
    double total_weight;     /* KD_WEIGHTED_HAMMING */
    double bound, sum_limit; /* KD_SMALL_POWER: a bound, and a sum that no row within it exceeds */
} formula_query;

/* The coordinates of vector `v` of a block on one axis; for boxes, those nearest the query's.
 * Edges of NaN give NaN or the query's own, and either makes a term of 0. */
INLINE vec coordinates_of(kd_block block, query_axis own, int v) {
    if (block.target == POINTS) return block_vector(block, own.axis * BLOCK_VECTORS + v);
    vec low = block_vector(block, 2 * own.axis * BLOCK_VECTORS + v);
    vec high = block_vector(block, (2 * own.axis + 1) * BLOCK_VECTORS + v);
    return vec_max(vec_min(vec_splat(own.coordinate), high), low);
}

INLINE vec canberra_term(double own, vec x) {
    if (own == 0) return vec_nonzero(x);
    if (UNLIKELY(fabs(own) >= SAFE_ADDEND)) own /= 2, x = vec_mul(x, vec_splat(0.5));
    return vec_div(vec_abs(vec_sub(x, vec_splat(own))), vec_add(vec_abs(x), vec_splat(fabs(own))));
}

/* A lower bound on gap^p, which is exact for p = 1/2. */
INLINE vec small_power_term(vec gap, double p) {
    if (p == 0.5) return vec_sqrt(gap);
    return vec_zero_others(power_from_below(gap, p), vec_le(vec_splat(0x1p-1000), gap));
}

INLINE vec formula_term(kd_formula formula, query_axis own, vec x, double p) {
    const vec offset = vec_sub(x, vec_splat(own.coordinate)), gap = vec_abs(offset);
    const vec parameter = vec_splat(own.parameter);
    switch (formula) {
    case KD_CANBERRA: return canberra_term(own.coordinate, x);
    case KD_BRAY_CURTIS: return gap;
    case KD_WEIGHTED_HAMMING: return vec_mul(vec_nonzero(offset), parameter);
    case KD_SMALL_POWER: return vec_mul(small_power_term(gap, p), parameter);
    case KD_NAN_EUCLIDEAN: return vec_missing_as_zero(vec_mul(offset, offset));
    case KD_GOWER: break;
    }
    if (own.parameter == 0) return vec_nonzero(vec_missing_as_zero(gap));
    return vec_missing_as_zero(vec_div(gap, parameter));
}

/* The same where the query's coordinate is so large that a gap could overflow, although a weight or
 * a range brings its term back into range. Both coordinates are divided by 4, which has an exact
 * root. Under another small power the term stays a lower bound. */
INLINE vec term_of_quarters(kd_formula formula, query_axis own, vec x, double p) {
    const bool is_divided = formula == KD_GOWER && own.parameter != 0;
    const double factor = is_divided ? 4 : formula == KD_SMALL_POWER && p == 0.5 ? 2 : 1;
    own.coordinate /= 4;
    return vec_mul(formula_term(formula, own, vec_mul(x, vec_splat(0.25)), p), vec_splat(factor));
}

INLINE void sum_terms(const formula_query *q, kd_formula formula, kd_block block, vec *sums) {
    const double p = q->index->p;
    UNROLL
    for (int v = 0; v < BLOCK_VECTORS; v++) sums[v] = vec_splat(0);
    for (const query_axis *next = q->axes; next < q->axes + q->n_axes; next++) {
        const query_axis own = *next;
        if ((formula == KD_SMALL_POWER || formula == KD_GOWER) &&
            UNLIKELY(fabs(own.coordinate) >= SAFE_ADDEND)) {
            UNROLL
            for (int v = 0; v < BLOCK_VECTORS; v++)
                sums[v] = vec_add(sums[v],
                                  term_of_quarters(formula, own, coordinates_of(block, own, v), p));
            continue;
        }
        UNROLL
        for (int v = 0; v < BLOCK_VECTORS; v++)
            sums[v] =
                vec_add(sums[v], formula_term(formula, own, coordinates_of(block, own, v), p));
    }
}

/* The sums of |q + x|; for boxes, the largest that their rows can have. */
INLINE void sum_magnitudes(const formula_query *q, kd_block block, vec *sums) {
    UNROLL
    for (int v = 0; v < BLOCK_VECTORS; v++) sums[v] = vec_splat(0);
    for (const query_axis *own = q->axes; own < q->axes + q->n_axes; own++) {
        const vec coordinate = vec_splat(own->coordinate);
        const int64_t first = own->axis * BLOCK_VECTORS * (block.target == POINTS ? 1 : 2);
        UNROLL
        for (int v = 0; v < BLOCK_VECTORS; v++) {
            vec size = vec_abs(vec_add(block_vector(block, first + v), coordinate));
            if (block.target != POINTS)
                size = vec_max(size,
                               vec_add(block_vector(block, first + BLOCK_VECTORS + v), coordinate));
            sums[v] = vec_add(sums[v], size);
        }
    }
}

/* How many of the query's axes each row has a value on; for boxes, the most that a row can have. */
INLINE void count_shared_axes(const formula_query *q, kd_block block, vec *counts) {
    UNROLL
    for (int v = 0; v < BLOCK_VECTORS; v++) counts[v] = vec_splat(0);
    for (const query_axis *own = q->axes; own < q->axes + q->n_axes; own++) {
        const int64_t first = own->axis * BLOCK_VECTORS * (block.target == POINTS ? 1 : 2);
        UNROLL
        for (int v = 0; v < BLOCK_VECTORS; v++)
            counts[v] = vec_count_present(counts[v], block_vector(block, first + v));
    }
}

/* The value of a sum over `counts` axes, or NaN for none. Multiplying first lets equal fractions
 * tie, and points without gaps get exactly their Euclidean value. */
INLINE vec over_shared_axes(kd_formula formula, vec sums, vec counts, int64_t dims) {
    if (formula == KD_GOWER) return vec_div(sums, counts);
    const uint32_t whole = vec_le(vec_splat((double)dims), counts);
    vec scaled = vec_div(vec_mul(sums, vec_splat((double)dims)), counts);
    return vec_add(vec_zero_others(sums, whole), vec_zero_others(scaled, ~whole));
}

/* Whether a block of rows is beyond `limit` under Bray-Curtis, given only their sums of gaps. The
 * divisor is at most the sum of the two sizes, and equals it where nothing is negative. */
INLINE bool gaps_rule_out(const formula_query *q, int64_t number, const vec *gaps, double limit) {
    const vec factor =
        vec_splat(MAX(limit, 0x1p-500) * (1 + (double)(q->index->dims + 4) * 0x1p-51));
    uint32_t beyond = leading_lanes(VEC_LANES);
    UNROLL
    for (int v = 0; v < BLOCK_VECTORS; v++) {
        vec sizes =
            vec_add(vec_load(q->index->sizes + number * BLOCK + v * VEC_LANES), vec_splat(q->size));
        vec most = vec_add(vec_mul(sizes, factor), vec_splat(DBL_MIN));
        beyond &= vec_le(most, vec_min(gaps[v], vec_splat(DBL_MAX)));
    }
    return beyond == leading_lanes(VEC_LANES);
}

/* Whether a block of rows is beyond `limit` under Canberra, judged with half as many divisions,
 * which are what takes the time: a / b + c / d = (a d + c b) / (b d). That rounds differently, by
 * less than the margin. Where the query is 0, its term is taken as |x| / (|x| + a tiny number),
 * which is no larger than the true one. */
INLINE bool pairs_rule_out(const formula_query *q, kd_block block, double limit) {
    if (q->n_axes < FEWEST_PAIRED_AXES || q->has_tiny || q->has_huge) return false;
    vec sums[BLOCK_VECTORS];
    UNROLL
    for (int v = 0; v < BLOCK_VECTORS; v++) sums[v] = vec_splat(0);
    for (const query_axis *own = q->axes; own + 1 < q->axes + q->n_axes; own += 2) {
        const vec first = vec_splat(own[0].coordinate), second = vec_splat(own[1].coordinate);
        const vec first_size = vec_max(vec_abs(first), vec_splat(0x1p-500));
        const vec second_size = vec_max(vec_abs(second), vec_splat(0x1p-500));
        UNROLL
        for (int v = 0; v < BLOCK_VECTORS; v++) {
            vec x = coordinates_of(block, own[0], v), y = coordinates_of(block, own[1], v);
            vec a = vec_abs(vec_sub(x, first)), b = vec_add(vec_abs(x), first_size);
            vec c = vec_abs(vec_sub(y, second)), d = vec_add(vec_abs(y), second_size);
            sums[v] =
                vec_add(sums[v], vec_div(vec_add(vec_mul(a, d), vec_mul(c, b)), vec_mul(b, d)));
        }
    }
    vec lowest = sums[0];
    UNROLL
    for (int v = 1; v < BLOCK_VECTORS; v++) lowest = vec_min(lowest, sums[v]);
    return !vec_le(lowest, vec_splat(limit * (1 + (double)(q->n_axes + 8) * 0x1p-51)));
}

/* Bray-Curtis from its two sums. It is NaN where one of them overflowed, but 0 for such a box. */
INLINE vec bray_curtis(kd_block block, vec gaps, vec magnitudes) {
    const uint32_t in_range = vec_le(vec_max(gaps, magnitudes), vec_splat(DBL_MAX));
    vec ratio = vec_zero_others(vec_missing_as_zero(vec_div(gaps, magnitudes)), in_range);
    return block.target == POINTS ? vec_add(ratio, vec_zero_others(vec_splat(NAN), ~in_range))
                                  : ratio;
}

/* Stores the values of the block that has this `number`, and returns a mask of those that are at
 * most `limit`. Under KD_SMALL_POWER they are lower bounds on the sums, which have yet to have
 * their root taken. */
INLINE uint32_t evaluate(const formula_query *q, kd_formula formula, kd_block block, int64_t number,
                         double limit, double *values) {
    const int64_t dims = q->index->dims;
    vec sums[BLOCK_VECTORS], divisors[BLOCK_VECTORS];
    if (formula == KD_CANBERRA && block.target == POINTS && pairs_rule_out(q, block, limit))
        return 0;
    sum_terms(q, formula, block, sums);
    if (formula == KD_BRAY_CURTIS) {
        if (block.target == POINTS && gaps_rule_out(q, number, sums, limit)) return 0;
        sum_magnitudes(q, block, divisors);
    }
    if (takes_missing(formula)) {
        /* No row shares more axes than the query has, so most blocks need no count. */
        vec lowest = sums[0], n_axes = vec_splat((double)q->n_axes);
        UNROLL
        for (int v = 0; v < BLOCK_VECTORS; v++)
            lowest = vec_min(lowest, sums[v]), divisors[v] = n_axes;
        if (!vec_le(over_shared_axes(formula, lowest, n_axes, dims), vec_splat(limit))) return 0;
        if (q->index->has_missing) count_shared_axes(q, block, divisors);
    }
    uint32_t mask = 0;
    UNROLL
    for (int v = 0; v < BLOCK_VECTORS; v++) {
        vec value = sums[v];
        if (takes_missing(formula)) value = over_shared_axes(formula, value, divisors[v], dims);
        if (formula == KD_BRAY_CURTIS) value = bray_curtis(block, value, divisors[v]);
        if (formula == KD_WEIGHTED_HAMMING) value = vec_div(value, vec_splat(q->total_weight));
        if (formula == KD_CANBERRA && block.target != POINTS)
            value = vec_mul(value, vec_splat(1 - (double)(dims + 4) * 0x1p-51));
        uint32_t within = vec_le(value, vec_splat(limit));
        /* A row whose sums overflowed is passed on, to be measured with care. */
        if (formula == KD_BRAY_CURTIS) within |= ~vec_le(value, value) & leading_lanes(VEC_LANES);
        vec_store(values + v * VEC_LANES, vec_keep(value, within));
        mask |= within << v * VEC_LANES;
    }
    return mask;
}

/* Each formula and type of block gets a loop of its own. */
INLINE uint32_t evaluate_any(const formula_query *q, kd_block block, int64_t number, double limit,
                             double *values) {
    switch (q->index->formula) {
    case KD_CANBERRA: return evaluate(q, KD_CANBERRA, block, number, limit, values);
    case KD_BRAY_CURTIS: return evaluate(q, KD_BRAY_CURTIS, block, number, limit, values);
    case KD_WEIGHTED_HAMMING: return evaluate(q, KD_WEIGHTED_HAMMING, block, number, limit, values);
    case KD_SMALL_POWER: return evaluate(q, KD_SMALL_POWER, block, number, limit, values);
    case KD_NAN_EUCLIDEAN: return evaluate(q, KD_NAN_EUCLIDEAN, block, number, limit, values);
    case KD_GOWER: break;
    }
    return evaluate(q, KD_GOWER, block, number, limit, values);
}

KERNEL uint32_t evaluate_rows(const formula_query *q, int64_t number, double limit,
                              double *values) {
    const kd_formula_index *index = q->index;
    const int64_t first = number * BLOCK * index->dims;
    if (index->dtype == KD_FLOAT32) {
        kd_block block = {POINTS, BLOCK_VECTORS, KD_FLOAT32, (const float *)index->blocks + first};
        return evaluate_any(q, block, number, limit, values);
    }
    kd_block block = {POINTS, BLOCK_VECTORS, KD_FLOAT64, (const double *)index->blocks + first};
    return evaluate_any(q, block, number, limit, values);
}

KERNEL uint32_t evaluate_boxes(const formula_query *q, int level, int64_t number, double limit,
                               double *values) {
    const double *edges = q->index->edges[level] + number * BLOCK * 2 * q->index->dims;
    return evaluate_any(q, (kd_block){NEAREST_CORNERS, BLOCK_VECTORS, KD_FLOAT64, edges}, number,
                        limit, values);
}

#endif
