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
#include "transform/restore.h"
#include "transform/table.h"

#ifndef KERNELS
#define KERNELS kd_transform_portable
#endif

KERNEL void rescale(const kd_map *map, const kd_points *points, double *restrict out) {
    const int64_t dims = points->dims, size = points->count * dims;
    const double *divisors = map->divisors, *centre = map->centre, *factors = map->factors;
    for (int64_t i = 0; i < size; i++)
        out[i] = coordinate_at(points->coordinates, points->dtype, i);
    for (int64_t start = 0; centre && start < size; start += dims)
        for (int64_t axis = 0; axis < dims; axis++) out[start + axis] -= centre[axis];
    for (int64_t start = 0; divisors && start < size; start += dims)
        for (int64_t axis = 0; axis < dims; axis++) out[start + axis] /= divisors[axis];
    for (int64_t start = 0; factors && start < size; start += dims)
        for (int64_t axis = 0; axis < dims; axis++) out[start + axis] *= factors[axis];
}

/* Replaces NaN and infinity by the largest finite values, and flags their rows. */
INLINE int clip(double *images, int64_t count, int64_t dims, uint8_t *flags) {
    /* Adding 1 to an exponent of all ones carries into the sign, a test that any CPU vectorises. */
    uint64_t carries = 0;
    for (int64_t i = 0; i < count * dims; i++)
        carries |= (bits_of(images[i]) & bits_of(INFINITY)) + bits_of(DBL_MIN);
    memset(flags, 0, (size_t)count);
    if (!(carries >> 63)) return 0;
    for (int64_t i = 0; i < count * dims; i++) {
        if (isfinite(images[i])) continue;
        images[i] = images[i] < 0 ? -DBL_MAX : DBL_MAX;
        flags[i / dims] = KD_OUT_OF_RANGE;
    }
    return KD_OUT_OF_RANGE;
}

KERNEL int transform(const kd_map *map, const kd_points *points, bool reversibly, double *images,
                     kd_inverse *inverses, uint8_t *flags, double *scratch) {
    const int64_t count = points->count, dims = points->dims;
    if (map->normalisation == KD_SPHERE) return onto_sphere(points, images, flags);
    rescale(map, points, map->matrix ? scratch : images);
    if (map->matrix) multiply_rows(scratch, count, dims, map->matrix, images);
    int found = clip(images, count, dims, flags);
    for (int64_t i = 0; i < count && (map->normalisation != KD_UNNORMALISED || reversibly); i++) {
        double *image = images + i * dims;
        kd_inverse inverse = map->normalisation == KD_UNIT           ? to_unit(image, dims)
                             : map->normalisation == KD_CENTRED_UNIT ? to_centred_unit(image, dims)
                                                                     : (kd_inverse){1, 0};
        if (inverses) inverses[i] = inverse;
        if (!reversibly) continue;
        const float *point = (const float *)points->coordinates + i * dims;
        if (!is_reversible(map, image, inverse, dims, point, (float *)scratch))
            found |= flags[i] |= KD_IRREVERSIBLE;
    }
    return found;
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

const kd_transform_kernels KERNELS = {transform, restore, column_sums};
