/* Why the codes may hold a projection of the rows, which is shorter than they are.
 *
 * Let x' and q' be a row and a query, clamped to the grid of the codes by row and measured in its
 * steps. As in codes.h, |x' - q'| <= |x - q| / step. Their projections are x'B and q'B, for any
 * matrix B of m columns, the basis. If no eigenvalue of B^T B exceeds g^2, then
 *
 *     |x'B - q'B| <= g |x' - q'|,
 *
 * so the tiled codes have a stretch of g / step. By Gershgorin's theorem, the largest sum of
 * magnitudes in a row of B^T B will do for g^2. It is computed from the basis as it is stored, so
 * nothing rests on how the basis was found. An orthonormal one has g = 1.
 *
 * Projections are computed in float32. In any order, a dot product of n terms errs by at most
 * 1.01 n 2^-24 times the product of the two lengths, and rounding x' to float32 counts as one more
 * term. x' is no longer than middle * sqrt(n), and no column of B is longer than g. So each of the
 * m components, for a row and for a query, has a known error; kd_screen.projection_error is their
 * joint length. Clamping first is what keeps outliers and extreme scales out of float32. */
#ifndef KD_SCAN_PROJECTION_H
#define KD_SCAN_PROJECTION_H

#include "scan/encode.h"
#include "scan/matrix.h"

ALWAYS_INLINE matrix basis_of(const kd_screen *screen) {
    const int64_t count = screen->n_components;
    return (matrix){screen->basis, screen->by_row.dims, count, round_up(count, PRODUCT_COLUMNS), 1};
}

/* The g above. The float64 sums are off by far less than the last factor. */
KERNEL double largest_stretch(matrix basis) {
    double largest = 0;
    for (int64_t j = 0; j < basis.n_columns; j++) {
        double products[KD_MOST_COMPONENTS] = {0}, sum = 0;
        for (int64_t i = 0; i < basis.n_rows; i++) {
            const vec factor = vec_splat(*entry(basis, i, j));
            for (int64_t c = 0; c < basis.n_columns; c += VEC_LANES)
                vec_store(products + c,
                          vec_add(vec_load(products + c),
                                  vec_mul(factor, vec_load_floats(entry(basis, i, c)))));
        }
        for (int64_t c = 0; c < basis.n_columns; c++) sum += fabs(products[c]);
        largest = MAX(largest, sum);
    }
    return sqrt(largest) * MARGIN;
}

/* Sets the stretch and the error that go with the screen's basis and its grid by row. */
INLINE void bound_projection(kd_screen *screen) {
    const double dims = (double)screen->by_row.dims, stretch = largest_stretch(basis_of(screen));
    const double longest = screen->by_row.middle * sqrt(dims);
    screen->tiled.stretch = stretch / screen->by_row.step;
    screen->projection_error =
        1.01 * (dims + 2) * 0x1p-24 * longest * stretch * sqrt((double)screen->n_components);
}

/* Room to project some points. */
typedef struct {
    float *clamped;     /* [point][axis], for encode_by_row to fill */
    float *projections; /* [point][component] */
    matrix padded;
} projector;

INLINE projector allot_projector(const kd_screen *screen, int64_t count, kd_arena *a) {
    projector p = {0};
    if (!count) return p;
    p.clamped = take(a, count * screen->by_row.dims, sizeof(float));
    p.projections = take(a, count * screen->n_components, sizeof(float));
    p.padded = take_matrix(a, count, screen->n_components);
    return p;
}

/* The projections of the first `count` clamped points. */
KERNEL kd_rows project(const kd_screen *screen, projector p, int64_t count) {
    const int64_t dims = screen->by_row.dims, size = screen->n_components;
    multiply(p.padded, (matrix){p.clamped, count, dims, dims, 1}, basis_of(screen));
    for (int64_t i = 0; i < count; i++)
        memcpy(p.projections + i * size, entry(p.padded, i, 0), (size_t)size * sizeof(float));
    return plain_rows((kd_points){p.projections, KD_FLOAT32, count, size});
}

#endif
