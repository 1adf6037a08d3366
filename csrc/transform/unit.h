/* Taking a vector to length 1, to the same bits whether it is dense or sparse. */
#ifndef KD_TRANSFORM_UNIT_H
#define KD_TRANSFORM_UNIT_H

#include "metric/values.h"

/* Divide by `largest`, then multiply by `shrink`. The division keeps the squares in range, and
 * gives exact multiples of one vector the same image. */
typedef struct {
    double largest, shrink;
} kd_unit_divisors;

/* This compares the magnitudes' bits, which are in the same order, because compilers vectorise a
 * maximum only of integers. */
ALWAYS_INLINE double largest_magnitude(const double *values, int64_t count) {
    int64_t largest = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t bits = (int64_t)(bits_of(values[i]) & INT64_MAX);
        largest = MAX(largest, bits);
    }
    return double_of((uint64_t)largest);
}

ALWAYS_INLINE double inverse_length(const double *values, int64_t count, double divisor) {
    double squares = 0;
    for (int64_t i = 0; i < count; i++) {
        double ratio = values[i] / divisor;
        squares += ratio * ratio;
    }
    return 1 / sqrt(squares);
}

/* Both are 1 for a zero vector, which therefore stays zero. */
ALWAYS_INLINE kd_unit_divisors unit_divisors_of(const double *values, int64_t count) {
    double largest = largest_magnitude(values, count);
    if (largest == 0) return (kd_unit_divisors){1, 1};
    return (kd_unit_divisors){largest, inverse_length(values, count, largest)};
}

#endif
