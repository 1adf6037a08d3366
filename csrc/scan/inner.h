/* Why a Euclidean screen on the rows' directions can rule rows out under KD_INNER.
 *
 * Let a row x and a query q of n columns be at an angle whose cosine is c. Their value, as it is
 * computed, is -c |x| |q| with an error of at most (n + 1) 2^-53 |x| |q|, plus less than DBL_MIN
 * for products that underflow. So if t = -bound - DBL_MIN, a row within the bound has
 *
 *     c >= t / (|x| |q|) - (n + 1) 2^-53.
 *
 * The right side is smallest for the longest row of a strip if t > 0, and otherwise for the
 * shortest. The directions of x and q are sqrt(2 - 2 c) apart, which the screen can test like any
 * distance.
 *
 * Lengths and directions are computed with errors of at most (n + 4) 2^-53 of their size. With the
 * term above, that comes to less than INNER_MARGIN (n + 8) in 2 - 2 c, wherever |c| <= 2. A zero
 * row has no direction, but it is within the bound only if t <= 0, and then its strip is not
 * screened. The caller refuses a query whose inner products could overflow.
 *
 * The screen holds the rows longest first. A strip's lengths then differ little, and a query is
 * finished as soon as no row that is left could reach its bound even with c = 1. */
#ifndef KD_SCAN_INNER_H
#define KD_SCAN_INNER_H

#include "scan/rows.h"
#include "transform/unit.h"

#define INNER_MARGIN 0x1p-48
#define NO_REACH (-1.0)

/* The length of a row, from the scales that take it to length 1. */
ALWAYS_INLINE double length_of(const kd_rows *directions, int64_t row) {
    const double *scales =
        directions->scales + stored_at(directions, row) * kd_scale_count(&directions->map);
    return scales[KD_LARGEST] / scales[KD_SHRINK];
}

/* Stores the query's direction, and returns its length. */
KERNEL double find_direction(const double *query, int64_t dims, double *direction) {
    const double largest = largest_magnitude(query, dims), divisor = largest ? largest : 1;
    vec squares = vec_splat(0);
    double sum = 0;
    int64_t axis = 0;
    for (; axis + VEC_LANES <= dims; axis += VEC_LANES) {
        const vec ratios = vec_div(vec_load(query + axis), vec_splat(divisor));
        squares = vec_add(squares, vec_mul(ratios, ratios));
        vec_store(direction + axis, ratios);
    }
    for (; axis < dims; axis++) {
        direction[axis] = query[axis] / divisor;
        sum += direction[axis] * direction[axis];
    }
    const double norm = sqrt(sum + sum_of_lanes(squares)), shrink = largest ? 1 / norm : 1;
    for (axis = 0; axis < dims; axis++) direction[axis] *= shrink;
    return largest * norm;
}

/* How far the direction of a row within the bound can be from the query's, or else NO_REACH.
 * Lengths below DBL_MIN have lost digits, so they are rounded up to it or down to 0, whichever is
 * safe. The query's length may have overflowed although no inner product does, and then a negative
 * cosine cannot be ruled out. */
ALWAYS_INLINE double direction_reach(double bound, double query_length, kd_lengths rows,
                                     int64_t dims) {
    const double needed = -bound - DBL_MIN;
    double product = MAX(MAX(rows.longest, DBL_MIN) * MAX(query_length, DBL_MIN), DBL_MIN);
    if (needed <= 0) {
        product = rows.shortest * query_length;
        const double smallest = MIN(MIN(rows.shortest, query_length), product);
        if (!(smallest >= DBL_MIN && product <= DBL_MAX)) return INFINITY;
    }
    const double square = 2 - 2 * (needed / product) + INNER_MARGIN * (double)(dims + 8);
    return square < 0 ? NO_REACH : square < 4 ? sqrt(square) : INFINITY;
}

#endif
