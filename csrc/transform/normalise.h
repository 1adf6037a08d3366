/* The normalisations of transform.h. */
#ifndef KD_TRANSFORM_NORMALISE_H
#define KD_TRANSFORM_NORMALISE_H

#include "metric/probe.h"
#include "simd/simd.h"
#include "transform/transform.h"
#include "transform/unit.h"

/* The pole's latitude in float32, which is slightly more than pi / 2. */
#define MAX_LATITUDE ((double)1.57079637f)

/* As largest_magnitude, but four vectors at a time, so that no comparison waits for the last. */
INLINE double largest_of(const double *values, int64_t count) {
    const int64_t whole = count - count % (4 * VEC_LANES);
    if (!whole) return largest_magnitude(values, count);
    vec largest[4] = {vec_splat(0), vec_splat(0), vec_splat(0), vec_splat(0)};
    for (int64_t i = 0; i < whole; i += 4 * VEC_LANES) {
        EACH(v, 4) largest[v] = vec_max(largest[v], vec_abs(vec_load(values + i + v * VEC_LANES)));
    }
    double lanes[VEC_LANES + 1] = {largest_magnitude(values + whole, count - whole)};
    vec_store(lanes + 1, vec_max(vec_max(largest[0], largest[1]), vec_max(largest[2], largest[3])));
    return largest_magnitude(lanes, VEC_LANES + 1);
}

INLINE void divide(double *values, int64_t count, double divisor, double factor) {
    for (int64_t i = 0; i < count; i++) values[i] = values[i] / divisor * factor;
}

/* Subtracting the first value cancels a common offset before anything rounds, and makes a constant
 * row exactly zero. Huge values are halved first, so that their differences are finite. */
INLINE void subtract_first(double *values, int64_t count, const double *scales) {
    const double halving = scales[KD_HALVING], first = scales[KD_FIRST] * halving;
    for (int64_t i = 0; i < count; i++) values[i] = values[i] * halving - first;
}

INLINE void subtract(double *values, int64_t count, double mean) {
    for (int64_t i = 0; i < count; i++) values[i] -= mean;
}

/* A zero row is divided by 1, and so stays zero. */
ALWAYS_INLINE double as_divisor(double largest) { return largest > 0 ? largest : 1; }

/* Each row's sum of values or of squares, in axis order. One row's additions would wait for each
 * other, so the rows take turns. */
INLINE void sum_rows(const double *rows, int count, int64_t dims, bool of_squares, double *sums) {
    const double *row[KD_TRANSFORM_ROWS];
    double sum[KD_TRANSFORM_ROWS] = {0};
    EACH(i, KD_TRANSFORM_ROWS) row[i] = rows + MIN(i, count - 1) * dims;
    for (int64_t axis = 0; axis < dims; axis++) {
        EACH(i, KD_TRANSFORM_ROWS)
            sum[i] += of_squares ? row[i][axis] * row[i][axis] : row[i][axis];
    }
    memcpy(sums, sum, sizeof sum);
}

typedef double row_scales[KD_MOST_SCALES];

/* Subtracts their means from up to KD_TRANSFORM_ROWS rows, and records the scales that it took. */
INLINE void centre_rows(double *rows, int count, int64_t dims, row_scales *scales) {
    double sums[KD_TRANSFORM_ROWS];
    for (int i = 0; i < count; i++) {
        double *row = rows + i * dims;
        scales[i][KD_HALVING] = largest_of(row, dims) > DBL_MAX / 2 ? 0.5 : 1;
        scales[i][KD_FIRST] = row[0];
        subtract_first(row, dims, scales[i]);
        scales[i][KD_SPREAD] = as_divisor(largest_of(row, dims));
        divide(row, dims, scales[i][KD_SPREAD], 1);
    }
    sum_rows(rows, count, dims, false, sums);
    for (int i = 0; i < count; i++)
        subtract(rows + i * dims, dims, scales[i][KD_MEAN] = sums[i] / (double)dims);
}

/* Likewise takes them to length 1, in the steps of unit.h. */
INLINE void scale_rows(double *rows, int count, int64_t dims, row_scales *scales) {
    double sums[KD_TRANSFORM_ROWS];
    for (int i = 0; i < count; i++) {
        scales[i][KD_LARGEST] = largest_of(rows + i * dims, dims);
        divide(rows + i * dims, dims, as_divisor(scales[i][KD_LARGEST]), 1);
    }
    sum_rows(rows, count, dims, true, sums);
    for (int i = 0; i < count; i++) {
        const double shrink = scales[i][KD_SHRINK] = 1 / sqrt(as_divisor(sums[i]));
        for (int64_t axis = 0; axis < dims; axis++) rows[i * dims + axis] *= shrink;
    }
}

/* Repeats those steps on some values of one row. */
INLINE void normalise_again(kd_normalisation how, double *values, int64_t count,
                            const double *scales) {
    if (how == KD_CENTRED_UNIT) {
        subtract_first(values, count, scales);
        divide(values, count, scales[KD_SPREAD], 1);
        subtract(values, count, scales[KD_MEAN]);
    }
    divide(values, count, as_divisor(scales[KD_LARGEST]), scales[KD_SHRINK]);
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
