/* From a float64 image back to its float32 point. */
#ifndef KD_TRANSFORM_RESTORE_H
#define KD_TRANSFORM_RESTORE_H

#include "simd/simd.h"
#include "transform/transform.h"

/* Undoes the subtraction of `addend`. A result no larger than that subtraction's rounding error was
 * 0 originally, and float32 would otherwise keep the error. */
INLINE double add_back(double value, double addend) {
    return fabs(value + addend) < fabs(addend) * 0x1p-36 ? 0 : value + addend;
}

KERNEL void restore_row(const kd_map *map, const double *image, kd_inverse inverse, int64_t dims,
                        float *restrict point) {
    const double *divisors = map->divisors, *centre = map->centre, *factors = map->factors;
    const bool shifted = inverse.offset != 0;
    for (int64_t axis = 0; axis < dims; axis++) {
        double value = image[axis] * inverse.scale;
        if (shifted) value = add_back(value, inverse.offset);
        if (factors) value /= factors[axis];
        if (divisors) value *= divisors[axis];
        point[axis] = (float)(centre ? add_back(value, centre[axis]) : value);
    }
}

INLINE bool is_reversible(const kd_map *map, const double *image, kd_inverse inverse, int64_t dims,
                          const float *point, float *scratch) {
    restore_row(map, image, inverse, dims, scratch);
    int differs = 0;
    for (int64_t axis = 0; axis < dims; axis++) differs |= scratch[axis] != point[axis];
    return !differs;
}

KERNEL void restore(const kd_map *map, const kd_points *images, const kd_inverse *inverses,
                    float *points) {
    const int64_t dims = images->dims;
    for (int64_t i = 0; i < images->count; i++)
        restore_row(map, (const double *)images->coordinates + i * dims,
                    inverses ? inverses[i] : (kd_inverse){1, 0}, dims, points + i * dims);
}

#endif
