/* From the value that a search orders by to the distance that it reports, and back.
 *
 * Under KD_L2 the value is the sum of squares, which spans twice the exponents that a float64 has.
 * A query whose sums leave the safe range is answered again under KD_L2_WIDE. Its values borrow the
 * sign bit as one more exponent bit, so every sum keeps all 53 bits and its place in the order. */
#ifndef KD_VALUES_H
#define KD_VALUES_H

#include <float.h>
#include <math.h>

#include "base/compiler.h"
#include "fastkd.h"

/* If no coordinate lies between 0 and TINY_COORDINATE, no square underflows. If some do, the
 * underflow still cannot change a sum above TINY_SUM. */
#define TINY_COORDINATE 0x1p-400
#define TINY_SUM 0x1p-900

/* Reverses the order of the non-negative floats, and loses no bit. Its own inverse. */
ALWAYS_INLINE double reflected(double x) { return double_of(bits_of(DBL_MAX) - bits_of(x)); }

/* The wide value of sum * unit^2, where unit is a power of two. */
ALWAYS_INLINE double wide_value(double sum, double unit) {
    if (sum * unit * unit >= 4) return sum * (unit * 0x1p-512) * (unit * 0x1p-512);
    double raised = sum * (unit * 0x1p511) * (unit * 0x1p511);
    /* Where the distance is subnormal even `raised` underflows. The distance itself is then used,
     * which lies below every normal `raised` and so keeps the order. */
    return -reflected(raised >= DBL_MIN ? raised : sqrt(sum) * unit);
}

ALWAYS_INLINE double reported_distance(kd_norm norm, bool squared, double value) {
    if (norm == KD_L2 && !squared) return sqrt(value);
    if (norm != KD_L2_WIDE) return value;
    if (value > 0) return squared ? value * 0x1p512 * 0x1p512 : sqrt(value) * 0x1p512;
    double raised = reflected(fabs(value));
    if (squared) return raised * 0x1p-1022;
    return raised >= DBL_MIN ? sqrt(raised) * 0x1p-511 : raised;
}

/* The largest value whose reported distance is at most `radius`; -infinity if there is none. */
double kd_value_bound(kd_norm norm, bool squared, double radius);

#endif
