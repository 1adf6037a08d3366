/* Exponentials, powers, sines and arcsines of a vector, to within a few units in the last place.
 *
 * They are Taylor series in plain sums and products, so every instruction set gives the same bits.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_DENSITY_SERIES_H
#define KD_DENSITY_SERIES_H

#include <float.h>

#include "metric/power.h"

#define HALF_PI 1.5707963267948966
#define LN_2 0.6931471805599453
#define LOG2_E 1.4426950408889634
#define ARCSINE_TERMS 24

/* One over the factorials of 0, 2, 4, ..., and of 1, 3, 5, ... */
static const double even_terms[] = {1,           1.0 / 2,       1.0 / 24,       1.0 / 720,
                                    1.0 / 40320, 1.0 / 3628800, 1.0 / 479001600};
static const double odd_terms[] = {1,
                                   1.0 / 6,
                                   1.0 / 120,
                                   1.0 / 5040,
                                   1.0 / 362880,
                                   1.0 / 39916800,
                                   1.0 / 6227020800,
                                   1.0 / 1307674368000,
                                   1.0 / 355687428096000,
                                   1.0 / 121645100408832000.0};

/* The polynomial whose `count` coefficients lie `stride` apart, the constant one first. */
INLINE vec polynomial(const double *coefficients, int count, int stride, vec x) {
    vec total = vec_splat(coefficients[(count - 1) * stride]);
    UNROLL
    for (int i = count - 2; i >= 0; i--)
        total = vec_add(vec_mul(total, x), vec_splat(coefficients[i * stride]));
    return total;
}

/* 2^(y + shift), for a whole shift and a result in float64's normal range. The even and the odd
 * terms are summed apart, so that neither waits for the other. */
INLINE vec shifted_exp2(vec y, double shift) {
    const vec rounder = vec_splat(0x1p52 + 1023 + shift);
    vec rounded = vec_add(y, rounder); /* its low bits are the result's biased exponent */
    vec x = vec_mul(vec_sub(y, vec_sub(rounded, rounder)), vec_splat(LN_2)), square = vec_mul(x, x);
    vec series = vec_add(polynomial(even_terms, 7, 1, square),
                         vec_mul(x, polynomial(odd_terms, 6, 1, square)));
    return vec_mul(series, vec_shift_up_52(rounded));
}

/* For a positive, normal x below 2^1023. The series is that of log((1 + t) / (1 - t)). */
INLINE vec binary_logarithm(vec x) {
    static const double terms[] = {2,        2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,
                                   2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19};
    vec unit = power_of_two_below(vec_mul(x, vec_splat(1.4142135623730951))); /* the nearest one */
    vec exponent =
        vec_sub(vec_or(vec_shift_down_52(unit), vec_splat(0x1p52)), vec_splat(0x1p52 + 1023));
    vec t = vec_div(vec_sub(x, unit), vec_add(x, unit));
    vec rest = vec_mul(vec_mul(t, vec_splat(LOG2_E)), polynomial(terms, 10, 1, vec_mul(t, t)));
    return vec_add(exponent, rest);
}

/* For a positive exponent, and a base and a result from 0 to 2^1000. It never gives below 2^-1000.
 */
INLINE vec power_of(vec base, double exponent) {
    vec y = vec_mul(binary_logarithm(vec_max(base, vec_splat(DBL_MIN))), vec_splat(exponent));
    return shifted_exp2(vec_max(y, vec_splat(-1000)), 0);
}

/* For x from 0 to pi / 2. */
INLINE vec sine(vec x) {
    return vec_mul(x, polynomial(odd_terms, 10, 1, vec_mul(x, vec_mul(x, vec_splat(-1)))));
}

ALWAYS_INLINE void find_arcsine_terms(double terms[ARCSINE_TERMS]) {
    terms[0] = 1;
    for (int i = 1; i < ARCSINE_TERMS; i++)
        terms[i] = terms[i - 1] * ((2 * i - 1) * (2 * i - 1)) / (2 * i * (2 * i + 1));
}

/* For x from 0 to 1. Above 1/2, where the series is slow, it is pi/2 - 2 asin sqrt((1 - x) / 2). */
INLINE vec arcsine(const double terms[ARCSINE_TERMS], vec x) {
    const vec half = vec_splat(0.5);
    vec small = vec_min(x, vec_sqrt(vec_sub(half, vec_mul(half, x))));
    vec square = vec_mul(small, small), fourth = vec_mul(square, square);
    vec series = vec_add(polynomial(terms, ARCSINE_TERMS / 2, 2, fourth),
                         vec_mul(square, polynomial(terms + 1, ARCSINE_TERMS / 2, 2, fourth)));
    vec angle = vec_mul(small, series);
    vec change = vec_sub(vec_splat(HALF_PI), vec_mul(angle, vec_splat(3)));
    return vec_add(angle, vec_zero_others(change, vec_le(half, x)));
}

#endif
