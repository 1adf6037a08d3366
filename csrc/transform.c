#include "transform.h"

#include "probe.h"

/* Rounding to float32 moves the pole this far. */
#define MAX_LATITUDE ((double)1.57079637f)

static double largest_magnitude(const double *values, int64_t count) {
    double largest[4] = {0}; /* four chains hide each comparison's latency */
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int j = 0; j < 4; j++) largest[j] = MAX(largest[j], fabs(values[i + j]));
    for (; i < count; i++) largest[0] = MAX(largest[0], fabs(values[i]));
    return MAX(MAX(largest[0], largest[1]), MAX(largest[2], largest[3]));
}

kd_unit_divisors kd_find_unit_divisors(const double *values, int64_t count) {
    double largest = largest_magnitude(values, count), squares = 0;
    if (largest == 0) return (kd_unit_divisors){1, 1};
    for (int64_t i = 0; i < count; i++) {
        double ratio = values[i] / largest;
        squares += ratio * ratio;
    }
    return (kd_unit_divisors){largest, 1 / sqrt(squares)};
}

static kd_anchor to_unit(double *row, int64_t dims) {
    kd_unit_divisors divisors = kd_find_unit_divisors(row, dims);
    for (int64_t axis = 0; axis < dims; axis++)
        row[axis] = row[axis] / divisors.largest * divisors.shrink;
    return (kd_anchor){divisors.largest / divisors.shrink, 0};
}

/* Measuring from the first value cancels a common offset before anything rounds, and makes a
 * constant row exactly zero. */
static kd_anchor to_centred_unit(double *row, int64_t dims) {
    double first = row[0], shrink = largest_magnitude(row, dims) > DBL_MAX / 2 ? 0.5 : 1;
    for (int64_t axis = 0; axis < dims; axis++) row[axis] = row[axis] * shrink - first * shrink;
    double largest = largest_magnitude(row, dims), sum = 0;
    if (largest == 0) return (kd_anchor){0, first};
    for (int64_t axis = 0; axis < dims; axis++) sum += row[axis] /= largest;
    double mean = sum / (double)dims, unit = largest / shrink;
    for (int64_t axis = 0; axis < dims; axis++) row[axis] -= mean;
    return (kd_anchor){to_unit(row, dims).scale * unit, first + mean * unit};
}

static int onto_sphere(const kd_points *points, double *images, uint8_t *flags) {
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

static void rescale(const kd_map *map, const kd_points *points, double *restrict out) {
    const int64_t dims = points->dims, size = points->count * dims;
    const double *divisors = map->divisors, *centre = map->centre, *factors = map->factors;
    for (int64_t i = 0; i < size; i++)
        out[i] = coordinate_at(points->coordinates, points->dtype, i);
    for (int64_t start = 0; divisors && start < size; start += dims)
        for (int64_t axis = 0; axis < dims; axis++) out[start + axis] /= divisors[axis];
    for (int64_t start = 0; centre && start < size; start += dims)
        for (int64_t axis = 0; axis < dims; axis++)
            out[start + axis] = (out[start + axis] - centre[axis]) * (factors ? factors[axis] : 1);
}

/* out = points @ matrix, summed in axis order. */
static void mix_axes(const double *points, int64_t count, int64_t dims, const double *matrix,
                     double *out) {
    memset(out, 0, (size_t)(count * dims) * sizeof *out);
    /* Four rows of the matrix serve every point while they are in cache, and share each load and
     * store of a sum. */
    int64_t axis = 0;
    for (; axis + 4 <= dims; axis += 4) {
        const double *a = matrix + axis * dims, *b = a + dims, *c = b + dims, *d = c + dims;
        for (int64_t i = 0; i < count; i++) {
            const double *x = points + i * dims + axis;
            double xa = x[0], xb = x[1], xc = x[2], xd = x[3], *sums = out + i * dims;
            for (int64_t j = 0; j < dims; j++)
                sums[j] = sums[j] + xa * a[j] + xb * b[j] + xc * c[j] + xd * d[j];
        }
    }
    for (; axis < dims; axis++)
        for (int64_t i = 0; i < count; i++) {
            double x = points[i * dims + axis];
            for (int64_t j = 0; j < dims; j++) out[i * dims + j] += x * matrix[axis * dims + j];
        }
}

/* Brings NaN and infinity into range, and flags their rows. */
static int clip(double *images, int64_t count, int64_t dims, uint8_t *flags) {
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

/* A sum that is only the rounding error of its `addend` stands for 0. */
ALWAYS_INLINE double add_back(double value, double addend) {
    return fabs(value + addend) < fabs(addend) * 0x1p-36 ? 0 : value + addend;
}

static void restore_row(const kd_map *map, const double *image, kd_anchor anchor, int64_t dims,
                        float *restrict point) {
    const double *divisors = map->divisors, *centre = map->centre, *factors = map->factors;
    const bool shifted = anchor.offset != 0;
    for (int64_t axis = 0; axis < dims; axis++) {
        double value = image[axis] * anchor.scale;
        if (shifted) value = add_back(value, anchor.offset);
        if (centre) value = add_back(factors ? value / factors[axis] : value, centre[axis]);
        point[axis] = (float)(divisors ? value * divisors[axis] : value);
    }
}

static bool is_reversible(const kd_map *map, const double *image, kd_anchor anchor, int64_t dims,
                          const float *point, float *scratch) {
    restore_row(map, image, anchor, dims, scratch);
    int differs = 0;
    for (int64_t axis = 0; axis < dims; axis++) differs |= scratch[axis] != point[axis];
    return !differs;
}

int kd_transform(const kd_map *map, const kd_points *points, bool reversibly, double *images,
                 kd_anchor *anchors, uint8_t *flags, double *scratch) {
    const int64_t count = points->count, dims = points->dims;
    if (map->projection == KD_SPHERE) return onto_sphere(points, images, flags);
    rescale(map, points, map->matrix ? scratch : images);
    if (map->matrix) mix_axes(scratch, count, dims, map->matrix, images);
    int found = clip(images, count, dims, flags);
    for (int64_t i = 0; i < count && (map->projection != KD_FLAT || reversibly); i++) {
        double *image = images + i * dims;
        kd_anchor anchor = map->projection == KD_UNIT           ? to_unit(image, dims)
                           : map->projection == KD_CENTRED_UNIT ? to_centred_unit(image, dims)
                                                                : (kd_anchor){1, 0};
        if (anchors) anchors[i] = anchor;
        if (!reversibly) continue;
        const float *point = (const float *)points->coordinates + i * dims;
        if (!is_reversible(map, image, anchor, dims, point, (float *)scratch))
            found |= flags[i] |= KD_IRREVERSIBLE;
    }
    return found;
}

void kd_restore(const kd_map *map, const kd_points *images, const kd_anchor *anchors,
                float *points) {
    const int64_t dims = images->dims;
    for (int64_t i = 0; i < images->count; i++)
        restore_row(map, (const double *)images->coordinates + i * dims,
                    anchors ? anchors[i] : (kd_anchor){1, 0}, dims, points + i * dims);
}

void kd_column_sums(const kd_points *points, const double *centre, double *restrict units,
                    double *restrict sums, double *restrict squares) {
    const kd_points p = *points;
    const int64_t dims = p.dims, size = p.count * dims;
    for (int64_t axis = 0; axis < dims; axis++) units[axis] = MAX(fabs(centre[axis]), DBL_MIN);
    for (int64_t start = 0; start < size; start += dims)
        for (int64_t axis = 0; axis < dims; axis++)
            units[axis] =
                MAX(units[axis], fabs(coordinate_at(p.coordinates, p.dtype, start + axis)));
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
