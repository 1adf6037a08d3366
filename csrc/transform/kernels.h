/* The transforms for one instruction set. All give the same bits.
 *
 * Parameters: KERNELS, the name of the table to export, by default the portable one; those of
 * simd.h. */

/* These are plain loops, which GCC vectorises only from this level. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("O3", "fp-contract=off", "no-math-errno")
#endif

#include "metric/probe.h"
#include "simd/simd.h"
#include "transform/normalise.h"
#include "transform/product.h"
#include "transform/rescale.h"
#include "transform/table.h"

#ifndef KERNELS
#define KERNELS kd_transform_portable
#endif

/* Transforms `count` rows from `first`. `scales` may be NULL. */
KERNEL void transform_rows(const kd_map *map, const kd_points *points, int64_t first, int64_t count,
                           double *images, double *scales, uint8_t *flags, double *scratch) {
    const int64_t dims = points->dims, size = count * dims;
    const int n_scales = kd_scale_count(map);
    double *rescaled = map->matrix ? scratch : images;
    widen(points, first * dims, size, NULL, rescaled);
    rescale(map, 0, dims, size, rescaled);
    if (map->matrix) multiply_rows(rescaled, count, dims, map->matrix, images);
    const bool is_finite = all_finite(images, size);
    for (int64_t i = 0; i < count; i++)
        flags[i] = !is_finite && clip(images + i * dims, dims) ? KD_OUT_OF_RANGE : 0;
    for (int64_t row = 0; n_scales && row < count; row += KD_TRANSFORM_ROWS) {
        const int some = (int)MIN(count - row, KD_TRANSFORM_ROWS);
        row_scales found[KD_TRANSFORM_ROWS];
        if (map->normalisation == KD_CENTRED_UNIT)
            centre_rows(images + row * dims, some, dims, found);
        scale_rows(images + row * dims, some, dims, found);
        for (int i = 0; i < some; i++) {
            if (found[i][KD_LARGEST] == 0) flags[row + i] |= KD_NO_DIRECTION;
            if (scales)
                memcpy(scales + (row + i) * n_scales, found[i], (size_t)n_scales * sizeof(double));
        }
    }
}

KERNEL int transform(const kd_map *map, const kd_points *points, double *images, double *scales,
                     uint8_t *flags, double *scratch) {
    const int64_t count = points->count, dims = points->dims;
    if (map->normalisation == KD_SPHERE) return onto_sphere(points, images, flags);
    if (images) transform_rows(map, points, 0, count, images, NULL, flags, scratch);
    /* No ratio of float32s is tiny, nor any difference of two such ratios. */
    const bool may_be_tiny = points->dtype == KD_FLOAT64 || rescales(map);
    for (int64_t row = 0; !images && row < count; row += KD_TRANSFORM_ROWS) {
        const int64_t some = MIN(count - row, KD_TRANSFORM_ROWS);
        transform_rows(map, points, row, some, scratch, scales + row * kd_scale_count(map),
                       flags + row, NULL);
        for (int64_t i = 0; may_be_tiny && i < some; i++)
            if (any_tiny(scratch + i * dims, dims)) flags[row + i] |= KD_TINY;
    }
    int found = 0;
    for (int64_t row = 0; row < count; row++) found |= flags[row];
    return found;
}

KERNEL void read_image(const kd_rows *rows, int64_t row, int64_t first, int64_t count,
                       double *out) {
    const kd_map *map = &rows->map;
    const int64_t start = row * rows->points.dims + first;
    const double *scales = rows->scales + row * kd_scale_count(map);
    if (map->normalisation == KD_UNIT && !rescales(map) && rows->points.dtype != KD_FLOAT64) {
        const narrow_division by =
            narrow_division_by(as_divisor(scales[KD_LARGEST]), scales[KD_SHRINK]);
        widen(&rows->points, start, count, &by, out);
        return;
    }
    widen(&rows->points, start, count, NULL, out);
    if (rescales(map)) {
        rescale(map, first, count, count, out);
        clip(out, count);
    }
    if (map->normalisation != KD_UNNORMALISED)
        normalise_again(map->normalisation, out, count, scales);
}

KERNEL void column_sums(const kd_points *points, const double *centre, double *restrict units,
                        double *restrict sums, double *restrict squares) {
    const kd_points p = *points;
    const int64_t dims = p.dims, size = p.count * dims;
    for (int64_t axis = 0; axis < dims; axis++) units[axis] = MAX(fabs(centre[axis]), DBL_MIN);
    for (int64_t start = 0; start < size; start += dims)
        for (int64_t axis = 0; axis < dims; axis++) {
            double magnitude = fabs(coordinate_at(p.coordinates, p.dtype, start + axis));
            units[axis] = MAX(units[axis], magnitude);
        }
    /* The units' inverses are exact, and keep every square within range. */
    for (int64_t axis = 0; axis < dims; axis++) {
        units[axis] = 1 / double_of(bits_of(units[axis]) & bits_of(INFINITY));
        sums[axis] = squares[axis] = 0;
    }
    for (int64_t start = 0; start < size; start += dims)
        for (int64_t axis = 0; axis < dims; axis++) {
            double value = coordinate_at(p.coordinates, p.dtype, start + axis);
            double offset = value * units[axis] - centre[axis] * units[axis];
            sums[axis] += offset;
            squares[axis] += offset * offset;
        }
    for (int64_t axis = 0; axis < dims; axis++) units[axis] = 1 / units[axis];
}

const kd_transform_kernels KERNELS = {transform, read_image, column_sums};
