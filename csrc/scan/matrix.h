/* The little linear algebra that finding a projection needs, in float32.
 *
 * BLAS would do it no faster, and would start threads of its own in the middle of a search. */
#ifndef KD_SCAN_MATRIX_H
#define KD_SCAN_MATRIX_H

#include "scan/arena.h"
#include "scan/scan.h"
#include "simd/floats.h"

#define PRODUCT_ROWS 6
#define PRODUCT_VECTORS 2
#define PRODUCT_COLUMNS (PRODUCT_VECTORS * FLOAT_LANES)
#define PRODUCT_DEPTH 512 /* so many rows of the right factor stay in the cache */

/* Entry (i, j) is at values[i * row_step + j * column_step]. */
typedef struct {
    float *values;
    int64_t n_rows, n_columns, row_step, column_step;
} matrix;

/* A matrix whose rows are padded, as right factors, products and bases must be. */
ALWAYS_INLINE matrix take_matrix(kd_arena *a, int64_t n_rows, int64_t n_columns) {
    const int64_t step = round_up(n_columns, PRODUCT_COLUMNS);
    return (matrix){take(a, n_rows * step, sizeof(float)), n_rows, n_columns, step, 1};
}

ALWAYS_INLINE float *entry(matrix m, int64_t i, int64_t j) {
    return m.values + i * m.row_step + j * m.column_step;
}

ALWAYS_INLINE matrix transposed(matrix m) {
    return (matrix){m.values, m.n_columns, m.n_rows, m.column_step, m.row_step};
}

ALWAYS_INLINE matrix some_rows(matrix m, int64_t first, int64_t count) {
    return (matrix){entry(m, first, 0), count, m.n_columns, m.row_step, m.column_step};
}

ALWAYS_INLINE matrix some_columns(matrix m, int64_t first, int64_t count) {
    return transposed(some_rows(transposed(m), first, count));
}

ALWAYS_INLINE void clear(matrix m) {
    memset(m.values, 0, (size_t)(m.n_rows * m.row_step) * sizeof(float));
}

KERNEL void copy_matrix(matrix to, matrix from) {
    clear(to);
    for (int64_t i = 0; i < to.n_rows; i++)
        for (int64_t j = 0; j < to.n_columns; j++) *entry(to, i, j) = *entry(from, i, j);
}

/* Adds to PRODUCT_COLUMNS columns of up to PRODUCT_ROWS rows. Missing rows repeat the last. */
KERNEL void add_product_tile(const matrix *out, const matrix *left, const matrix *right,
                             int64_t row, int64_t column) {
    floats sums[PRODUCT_ROWS][PRODUCT_VECTORS];
    const float *factors[PRODUCT_ROWS], *weights = right->values + column;
    float *results[PRODUCT_ROWS];
    UNROLL
    for (int i = 0; i < PRODUCT_ROWS; i++) {
        factors[i] = entry(*left, MIN(row + i, left->n_rows - 1), 0);
        results[i] = entry(*out, MIN(row + i, left->n_rows - 1), column);
        UNROLL
        for (int v = 0; v < PRODUCT_VECTORS; v++)
            sums[i][v] = floats_load(results[i] + v * FLOAT_LANES);
    }
    const int64_t step = left->column_step, end = left->n_columns * step;
    for (int64_t at = 0; at < end; at += step, weights += right->row_step) {
        UNROLL
        for (int i = 0; i < PRODUCT_ROWS; i++) {
            UNROLL
            for (int v = 0; v < PRODUCT_VECTORS; v++)
                sums[i][v] = floats_mul_add(floats_splat(factors[i][at]),
                                            floats_load(weights + v * FLOAT_LANES), sums[i][v]);
        }
    }
    UNROLL
    for (int i = 0; i < PRODUCT_ROWS; i++) {
        UNROLL
        for (int v = 0; v < PRODUCT_VECTORS; v++)
            floats_store(results[i] + v * FLOAT_LANES, sums[i][v]);
    }
}

/* out += left * right */
KERNEL void add_product(matrix out, matrix left, matrix right) {
    for (int64_t first = 0; first < left.n_columns; first += PRODUCT_DEPTH) {
        const int64_t depth = MIN(PRODUCT_DEPTH, left.n_columns - first);
        const matrix a = some_columns(left, first, depth), b = some_rows(right, first, depth);
        for (int64_t row = 0; row < left.n_rows; row += PRODUCT_ROWS)
            for (int64_t column = 0; column < right.n_columns; column += PRODUCT_COLUMNS)
                add_product_tile(&out, &a, &b, row, column);
    }
}

/* out = left * right */
INLINE void multiply(matrix out, matrix left, matrix right) {
    clear(some_rows(out, 0, left.n_rows));
    add_product(out, left, right);
}

/* Adds `factor` times `from` to `to`, which are padded rows, from the vector that holds `first`. */
INLINE void add_multiple(float *to, const float *from, float factor, int64_t first, int64_t count) {
    for (int64_t j = first - first % FLOAT_LANES; j < count; j += FLOAT_LANES)
        floats_store(to + j, floats_mul_add(floats_splat(factor), floats_load(from + j),
                                            floats_load(to + j)));
}

/* Modified Gram-Schmidt, on up to KD_MOST_COMPONENTS columns. If they are nearly dependent, it
 * takes a second call to make them orthogonal. One that depends wholly on those before it becomes
 * zero. */
KERNEL void orthonormalize(matrix m) {
    for (int64_t j = 0; j < m.n_columns; j++) {
        float products[KD_MOST_COMPONENTS] = {0};
        for (int64_t i = 0; i < m.n_rows; i++)
            add_multiple(products, entry(m, i, 0), *entry(m, i, j), j, m.n_columns);
        const float scale = products[j] > 1e-30f ? 1 / sqrtf(products[j]) : 0;
        for (int64_t c = 0; c < m.n_columns; c++) products[c] *= c > j ? -scale : 0;
        for (int64_t i = 0; i < m.n_rows; i++) {
            const float unit = *entry(m, i, j) * scale;
            add_multiple(entry(m, i, 0), products, unit, j, m.n_columns);
            *entry(m, i, j) = unit;
        }
    }
}

#endif
