/* The normalisations of transform.h. */
#ifndef KD_TRANSFORM_NORMALISE_H
#define KD_TRANSFORM_NORMALISE_H

#include "metric/probe.h"
#include "simd/simd.h"
#include "transform/transform.h"
#include "transform/unit.h"

/* The pole's latitude in float32, which is slightly more than pi / 2. */
#define MAX_LATITUDE ((double)1.57079637f)

INLINE kd_inverse to_unit(double *row, int64_t dims) {
    double largest = largest_magnitude(row, dims);
    if (largest == 0) return (kd_inverse){1, 0};
    for (int64_t axis = 0; axis < dims; axis++) row[axis] /= largest;
    double shrink = inverse_length(row, dims, 1);
    for (int64_t axis = 0; axis < dims; axis++) row[axis] *= shrink;
    return (kd_inverse){largest / shrink, 0};
}

/* Subtracting the first value cancels a common offset before anything rounds, and makes a constant
 * row exactly zero. Huge values are halved first, so that their differences are finite. */
INLINE kd_inverse to_centred_unit(double *row, int64_t dims) {
    double first = row[0], shrink = largest_magnitude(row, dims) > DBL_MAX / 2 ? 0.5 : 1;
    for (int64_t axis = 0; axis < dims; axis++) row[axis] = row[axis] * shrink - first * shrink;
    double largest = largest_magnitude(row, dims), sum = 0;
    if (largest == 0) return (kd_inverse){0, first};
    for (int64_t axis = 0; axis < dims; axis++) row[axis] /= largest;
    for (int64_t axis = 0; axis < dims; axis++) sum += row[axis];
    double mean = sum / (double)dims, unit = largest / shrink;
    for (int64_t axis = 0; axis < dims; axis++) row[axis] -= mean;
    return (kd_inverse){to_unit(row, dims).scale * unit, first + mean * unit};
}

INLINE int onto_sphere(const kd_points *points, double *images, uint8_t *flags) {
    int found = 0;
    for (int64_t i = 0; i < points->count; i++, images += 3) {
        double latitude = coordinate_at(points->coordinates, points->dtype, 2 * i);
        double longitude = coordinate_at(points->coordinates, points->dtype, 2 * i + 1);
        bool valid = fabs(latitude) <= MAX_LATITUDE && isfinite(longitude);
        found |= flags[i] = valid ? 0 : KD_OUT_OF_RANGE;
        double parallel_radius = cos(latitude);
        images[0] = parallel_radius * cos(longitude);
        images[1] = parallel_radius * sin(longitude);
        images[2] = sin(latitude);
    }
    return found;
}

#endif
