/* out = points @ matrix for a square matrix, with each sum taken in axis order. */
#ifndef KD_TRANSFORM_PRODUCT_H
#define KD_TRANSFORM_PRODUCT_H

#include "simd/simd.h"

#define PRODUCT_ROWS 4
#define PRODUCT_VECTORS 2
#define PRODUCT_COLUMNS (PRODUCT_VECTORS * VEC_LANES)

/* Computes PRODUCT_ROWS x PRODUCT_COLUMNS outputs. If fewer rows are left, the last is done again.
 */
INLINE void multiply_tile(const double *points, int64_t count, int64_t dims, const double *columns,
                          double *out) {
    vec sums[PRODUCT_ROWS][PRODUCT_VECTORS];
    int64_t starts[PRODUCT_ROWS];
    EACH(i, PRODUCT_ROWS) {
        starts[i] = MIN(i, count - 1) * dims;
        for (int v = 0; v < PRODUCT_VECTORS; v++) sums[i][v] = vec_splat(0);
    }
    for (int64_t axis = 0; axis < dims; axis++) {
        EACH(i, PRODUCT_ROWS) {
            vec x = vec_splat(points[starts[i] + axis]);
            EACH(v, PRODUCT_VECTORS) {
                vec weights = vec_load(columns + axis * dims + v * VEC_LANES);
                sums[i][v] = vec_add(sums[i][v], vec_mul(x, weights));
            }
        }
    }
    EACH(i, PRODUCT_ROWS)
        for (int v = 0; v < PRODUCT_VECTORS; v++)
            vec_store(out + starts[i] + v * VEC_LANES, sums[i][v]);
}

KERNEL void multiply_rows(const double *points, int64_t count, int64_t dims, const double *matrix,
                          double *out) {
    if (dims < PRODUCT_COLUMNS) {
        for (int64_t start = 0; start < count * dims; start += dims)
            for (int64_t j = 0; j < dims; j++) {
                double sum = 0;
                for (int64_t axis = 0; axis < dims; axis++)
                    sum += points[start + axis] * matrix[axis * dims + j];
                out[start + j] = sum;
            }
        return;
    }
    /* A strip of the matrix's columns serves every point while it is in cache. The last strip
     * overlaps the one before it, so that it stays inside the matrix. */
    for (int64_t next = 0; next < dims; next += PRODUCT_COLUMNS) {
        int64_t j = MIN(next, dims - PRODUCT_COLUMNS);
        for (int64_t i = 0; i < count; i += PRODUCT_ROWS)
            multiply_tile(points + i * dims, count - i, dims, matrix + j, out + i * dims + j);
    }
}

#endif
