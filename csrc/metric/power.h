/* A vector lower bound on base^exponent, good to about 1% of the base.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_POWER_H
#define KD_POWER_H

#include "simd/simd.h"

/* The largest power of two that is at most a positive, normal x. */
INLINE vec power_of_two_below(vec x) { return vec_and(x, vec_splat(INFINITY)); }

/* On [1, 2), (m - 1)(1 + 0.3466 (2 - m)) is within 0.0077 of log2 m. Subtracting 0.008 makes it a
 * lower bound, with room to spare for every rounding error here and in the exact distance. */
INLINE vec log2_from_below(vec x) {
    vec biased_exponent =
        vec_sub(vec_or(vec_shift_down_52(x), vec_splat(0x1p52)), vec_splat(0x1p52));
    vec mantissa = vec_or(vec_and(x, vec_splat(double_of(0xfffffffffffffull))), vec_splat(1));
    vec slope = vec_sub(vec_splat(1 + 2 * 0.3466), vec_mul(vec_splat(0.3466), mantissa));
    vec fraction = vec_mul(vec_sub(mantissa, vec_splat(1)), slope);
    return vec_add(vec_sub(biased_exponent, vec_splat(1023.008)), fraction);
}

/* A Taylor polynomial of odd degree lies below the exponential. Results stop at 2^-1000. */
INLINE vec exp2_from_below(vec y) {
    const vec rounder = vec_splat(0x1p52 + 1023);
    y = vec_max(y, vec_splat(-1000));
    vec rounded = vec_add(y, rounder); /* its low bits are the nearest integer's biased exponent */
    vec rest = vec_mul(vec_sub(y, vec_sub(rounded, rounder)), vec_splat(0.6931471805599453));
    vec series = vec_add(vec_splat(0.5), vec_mul(rest, vec_splat(1.0 / 6)));
    series = vec_add(vec_splat(1), vec_mul(rest, series));
    series = vec_add(vec_splat(1), vec_mul(rest, series));
    return vec_mul(series, vec_shift_up_52(rounded));
}

INLINE vec power_from_below(vec base, double exponent) {
    return exp2_from_below(vec_mul(log2_from_below(base), vec_splat(exponent)));
}

/* The same for a term of a sum. The usual powers are rounded either way, but by far less than the
 * bound on the sum's root gives away. */
INLINE vec power_term(vec base, double exponent) {
    if (exponent == 3) return vec_mul(vec_mul(base, base), base);
    if (exponent == 4) return vec_mul(vec_mul(base, base), vec_mul(base, base));
    return exponent == 1.5 ? vec_mul(base, vec_sqrt(base)) : power_from_below(base, exponent);
}

#endif
