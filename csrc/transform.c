#include "transform.h"

#include <float.h>
#include <math.h>
#include <string.h>

static double largest_magnitude(const double *values, int64_t count) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fabs(values[i]) > largest ? fabs(values[i]) : largest;
    return largest;
}

kd_unit_divisors kd_find_unit_divisors(const double *values, int64_t count) {
    double largest = largest_magnitude(values, count), squares = 0;
    if (largest == 0) return (kd_unit_divisors){1, 1};
    for (int64_t i = 0; i < count; i++) {
        double ratio = values[i] / largest;
        squares += ratio * ratio;
    }
    return (kd_unit_divisors){largest, sqrt(squares)};
}

/* Leaves a multiple of the row less its mean. Measuring from the first value cancels a common
 * offset before anything rounds, and makes a constant row exactly zero. */
static void centre_row(const double *row, int64_t dims, double *out) {
    double shrink = largest_magnitude(row, dims) > DBL_MAX / 2 ? 0.5 : 1;
    for (int64_t axis = 0; axis < dims; axis++) out[axis] = row[axis] * shrink - row[0] * shrink;
    double largest = largest_magnitude(out, dims), sum = 0;
    if (largest == 0) return;
    for (int64_t axis = 0; axis < dims; axis++) sum += out[axis] /= largest;
    double mean = sum / (double)dims;
    for (int64_t axis = 0; axis < dims; axis++) out[axis] -= mean;
}

void kd_unit_rows(const double *points, int64_t count, int64_t dims, bool centred, double *out) {
    for (int64_t i = 0; i < count; i++, points += dims, out += dims) {
        if (centred) centre_row(points, dims, out);
        const double *row = centred ? out : points;
        kd_unit_divisors divisors = kd_find_unit_divisors(row, dims);
        for (int64_t axis = 0; axis < dims; axis++)
            out[axis] = row[axis] / divisors.largest / divisors.length;
    }
}

void kd_mix_axes(const double *points, int64_t count, int64_t dims, const double *matrix,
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

void kd_onto_sphere(const double *points, int64_t count, double *out) {
    for (int64_t i = 0; i < count; i++, points += 2, out += 3) {
        double latitude = points[0], longitude = points[1], ring = cos(latitude);
        out[0] = ring * cos(longitude);
        out[1] = ring * sin(longitude);
        out[2] = sin(latitude);
    }
}
