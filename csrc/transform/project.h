/* The projections of transform.h. */
#include "transform/unit.h"

/* Rounding to float32 moves the pole this far. */
#define MAX_LATITUDE ((double)1.57079637f)

INLINE kd_anchor to_unit(double *row, int64_t dims) {
    double largest = largest_magnitude(row, dims);
    if (largest == 0) return (kd_anchor){1, 0};
    for (int64_t axis = 0; axis < dims; axis++) row[axis] /= largest;
    double shrink = inverse_length(row, dims, 1);
    for (int64_t axis = 0; axis < dims; axis++) row[axis] *= shrink;
    return (kd_anchor){largest / shrink, 0};
}

/* Measuring from the first value cancels a common offset before anything rounds, and makes a
 * constant row exactly zero. */
INLINE kd_anchor to_centred_unit(double *row, int64_t dims) {
    double first = row[0], shrink = largest_magnitude(row, dims) > DBL_MAX / 2 ? 0.5 : 1;
    for (int64_t axis = 0; axis < dims; axis++) row[axis] = row[axis] * shrink - first * shrink;
    double largest = largest_magnitude(row, dims), sum = 0;
    if (largest == 0) return (kd_anchor){0, first};
    for (int64_t axis = 0; axis < dims; axis++) row[axis] /= largest;
    for (int64_t axis = 0; axis < dims; axis++) sum += row[axis];
    double mean = sum / (double)dims, unit = largest / shrink;
    for (int64_t axis = 0; axis < dims; axis++) row[axis] -= mean;
    return (kd_anchor){to_unit(row, dims).scale * unit, first + mean * unit};
}

INLINE int onto_sphere(const kd_points *points, double *images, uint8_t *flags) {
    int found = 0;
    for (int64_t i = 0; i < points->count; i++, images += 3) {
        double latitude = coordinate_at(points->coordinates, points->dtype, 2 * i);
        double longitude = coordinate_at(points->coordinates, points->dtype, 2 * i + 1);
        bool valid = fabs(latitude) <= MAX_LATITUDE && isfinite(longitude);
        found |= flags[i] = valid ? 0 : KD_OUT_OF_RANGE;
        double ring = cos(latitude);
        images[0] = ring * cos(longitude);
        images[1] = ring * sin(longitude);
        images[2] = sin(latitude);
    }
    return found;
}
