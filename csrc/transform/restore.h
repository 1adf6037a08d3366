/* From a float64 image back to its float32 point. */

/* A sum that is only the rounding error of its `addend` stands for 0. */
INLINE double add_back(double value, double addend) {
    return fabs(value + addend) < fabs(addend) * 0x1p-36 ? 0 : value + addend;
}

KERNEL void restore_row(const kd_map *map, const double *image, kd_anchor anchor, int64_t dims,
                        float *restrict point) {
    const double *divisors = map->divisors, *centre = map->centre, *factors = map->factors;
    const bool shifted = anchor.offset != 0;
    for (int64_t axis = 0; axis < dims; axis++) {
        double value = image[axis] * anchor.scale;
        if (shifted) value = add_back(value, anchor.offset);
        if (factors) value /= factors[axis];
        if (divisors) value *= divisors[axis];
        point[axis] = (float)(centre ? add_back(value, centre[axis]) : value);
    }
}

INLINE bool is_reversible(const kd_map *map, const double *image, kd_anchor anchor, int64_t dims,
                          const float *point, float *scratch) {
    restore_row(map, image, anchor, dims, scratch);
    int differs = 0;
    for (int64_t axis = 0; axis < dims; axis++) differs |= scratch[axis] != point[axis];
    return !differs;
}

KERNEL void restore(const kd_map *map, const kd_points *images, const kd_anchor *anchors,
                    float *points) {
    const int64_t dims = images->dims;
    for (int64_t i = 0; i < images->count; i++)
        restore_row(map, (const double *)images->coordinates + i * dims,
                    anchors ? anchors[i] : (kd_anchor){1, 0}, dims, points + i * dims);
}
