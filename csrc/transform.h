/* Maps of row-major float64 points, each of which treats a row the same in any batch. */
#ifndef FASTKD_TRANSFORM_H
#define FASTKD_TRANSFORM_H

#include <stdbool.h>
#include <stdint.h>

/* What takes a vector to length 1: divide by `largest`, then by `length`. The first division
 * keeps the squares in range, and gives exact multiples of one vector the same image. */
typedef struct {
    double largest, length;
} kd_unit_divisors;

/* Both divisors are 1 for a zero vector, which therefore stays zero. */
kd_unit_divisors kd_find_unit_divisors(const double *values, int64_t count);

/* Scales each row to length 1, after subtracting its own mean if `centred`. */
void kd_unit_rows(const double *points, int64_t count, int64_t dims, bool centred, double *out);

/* out = points @ matrix, for a square matrix, summed in axis order. */
void kd_mix_axes(const double *points, int64_t count, int64_t dims, const double *matrix,
                 double *out);

/* From (latitude, longitude) in radians to a unit vector in three dimensions. */
void kd_onto_sphere(const double *points, int64_t count, double *out);

#endif
