/* The steps of a map that treat each value alone: widening, rescaling and clipping. */
#ifndef KD_TRANSFORM_RESCALE_H
#define KD_TRANSFORM_RESCALE_H

#include "metric/probe.h"
#include "simd/narrow.h"
#include "transform/transform.h"

/* A division, and a multiplication that follows it, for values and a divisor that float32 can hold.
 *
 * Two products then give the quotient's bits, several times as fast. Split 1 / divisor into `high`,
 * its first 29 bits, and the rest, `low`. Then x * high is exact, and x * high + x * low is within
 * 2^-80 of the quotient, relatively, before it is rounded. But a quotient of 24-bit numbers is
 * never within 2^-78 of a midpoint between float64s, so the two round alike. */
typedef struct {
    double high, low, factor;
} narrow_division;

ALWAYS_INLINE narrow_division narrow_division_by(double divisor, double factor) {
    const double high = double_of(bits_of(1 / divisor) >> 24 << 24);
    return (narrow_division){high, (1 - high * divisor) / divisor, factor};
}

/* With no division, `x` itself. */
INLINE vec divided(vec x, const narrow_division *by) {
    if (!by) return x;
    const vec quotient = vec_add(vec_mul(x, vec_splat(by->high)), vec_mul(x, vec_splat(by->low)));
    return vec_mul(quotient, vec_splat(by->factor));
}

/* Widens and divides `count` values, from the one at `start` in the whole matrix. */
INLINE void widen(const kd_points *points, int64_t start, int64_t count, const narrow_division *by,
                  double *restrict out) {
    const void *all = points->coordinates;
    int64_t i = 0;
#define WIDEN(type, load_vector, value)                                                            \
    UNROLL                                                                                         \
    for (; i + VEC_LANES <= count; i += VEC_LANES)                                                 \
        vec_store(out + i, divided(load_vector((const type *)all + start + i), by));               \
    for (; i < count; i++)                                                                         \
        out[i] = vec_first(divided(vec_splat(value(((const type *)all)[start + i])), by));         \
    return
    switch (points->dtype) {
    case KD_FLOAT32: WIDEN(float, vec_load_floats, (double));
    case KD_FLOAT64: WIDEN(double, vec_load, (double));
    case KD_FLOAT16: WIDEN(uint16_t, vec_load_halves, half_value);
    case KD_INT8: WIDEN(int8_t, vec_load_int8, (double));
    case KD_UINT8: WIDEN(uint8_t, vec_load_uint8, (double));
    }
#undef WIDEN
}

ALWAYS_INLINE bool rescales(const kd_map *map) {
    return map->centre || map->divisors || map->factors;
}

/* Applies the centre, divisors and factors to `size` values: rows of `width` axes from `first`. */
INLINE void rescale(const kd_map *map, int64_t first, int64_t width, int64_t size,
                    double *restrict out) {
    const double *divisors = map->divisors, *centre = map->centre, *factors = map->factors;
    for (int64_t start = 0; centre && start < size; start += width)
        for (int64_t axis = 0; axis < width; axis++) out[start + axis] -= centre[first + axis];
    for (int64_t start = 0; divisors && start < size; start += width)
        for (int64_t axis = 0; axis < width; axis++) out[start + axis] /= divisors[first + axis];
    for (int64_t start = 0; factors && start < size; start += width)
        for (int64_t axis = 0; axis < width; axis++) out[start + axis] *= factors[first + axis];
}

INLINE bool all_finite(const double *values, int64_t count) {
    /* Adding 1 to an exponent of all ones carries into the sign, a test that any CPU vectorises. */
    uint64_t carries = 0;
    for (int64_t i = 0; i < count; i++)
        carries |= (bits_of(values[i]) & bits_of(INFINITY)) + bits_of(DBL_MIN);
    return !(carries >> 63);
}

/* Replaces NaN and infinity by the largest finite values, and says whether there were any. */
INLINE bool clip(double *values, int64_t count) {
    if (all_finite(values, count)) return false;
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i])) values[i] = values[i] < 0 ? -DBL_MAX : DBL_MAX;
    return true;
}

INLINE bool any_tiny(const double *values, int64_t count) {
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++)
        found |= (fabs(values[i]) <= TINY_COORDINATE) & (values[i] != 0);
    return found != 0;
}

#endif
