/* The values that vectors leave unfinished, for one row at a time.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_FORMULA_ONE_ROW_H
#define KD_FORMULA_ONE_ROW_H

#include "formula/terms.h"

/* The coordinate of the row at `place` on one of the query's axes. */
ALWAYS_INLINE double stored_coordinate(const formula_query *q, int64_t place,
                                       const query_axis *own) {
    const kd_formula_index *index = q->index;
    int64_t position = (place / BLOCK * index->dims + own->axis) * BLOCK + place % BLOCK;
    return coordinate_at(index->blocks, index->dtype, position);
}

/* The distance, given the sum that `evaluate` found. */
NEVER_INLINE double small_power_distance(const formula_query *q, int64_t place, double sum) {
    const double p = q->index->p;
    if (p == 0.5) return sum * sum;
    sum = 0;
    for (const query_axis *own = q->axes; own < q->axes + q->n_axes; own++) {
        const double x = stored_coordinate(q, place, own), gap = fabs(x - own->coordinate);
        sum += gap <= DBL_MAX
                   ? pow(gap, p) * own->parameter
                   : pow(fabs(x / 2 - own->coordinate / 2), p) * own->parameter * exp2(p);
    }
    return pow(sum, 1 / p);
}

/* Bray-Curtis where a sum overflows. Scaling both points leaves it as it is. */
NEVER_INLINE double scaled_bray_curtis(const formula_query *q, int64_t place) {
    double gaps = 0, magnitudes = 0;
    for (const query_axis *own = q->axes; own < q->axes + q->n_axes; own++) {
        double x = stored_coordinate(q, place, own) * 0x1p-64, y = own->coordinate * 0x1p-64;
        gaps += fabs(x - y);
        magnitudes += fabs(x + y);
    }
    return gaps / magnitudes;
}

/* The KD_NAN_EUCLIDEAN value under KD_L2_WIDE, or NaN if the two share no axis. */
NEVER_INLINE double wide_nan_euclidean(const formula_query *q, int64_t place) {
    const double dims = (double)q->index->dims;
    double largest = DBL_MIN, sum = 0, count = 0;
    for (const query_axis *own = q->axes; own < q->axes + q->n_axes; own++)
        largest = fmax(largest, fabs(stored_coordinate(q, place, own) - own->coordinate));
    const double unit = ldexp(1, ilogb(MIN(largest, DBL_MAX)));
    for (const query_axis *own = q->axes; own < q->axes + q->n_axes; own++) {
        double offset = (stored_coordinate(q, place, own) - own->coordinate) / unit;
        if (!isnan(offset)) sum += offset * offset, count++;
    }
    return count ? wide_value(count == dims ? sum : sum * dims / count, unit) : NAN;
}

#endif
