/* Why the codes may hold a projection of the rows, which is shorter than they are.
 *
 * Let x' and q' be a row and a query, clamped to the grid of the codes by row and measured in
 * FRACTIONS-ths of its step. As in codes.h, |x' - q'| <= FRACTIONS |x - q| / step. Their
 * projections are x'B and q'B, for any matrix B of m columns, the basis. If no eigenvalue of B^T B
 * exceeds g^2,
 *
 *     |x'B - q'B| <= g |x' - q'|,
 *
 * so the tiled codes have a stretch of g FRACTIONS / step. By Gershgorin's theorem, the largest sum
 * of magnitudes in a row of B^T B will do for g^2. It is computed from the basis as it is stored,
 * so nothing rests on how the basis was found.
 *
 * Projections are computed in 16-bit integers, twice as fast as in float32. The basis is scaled and
 * rounded to whole numbers, such that no product with any x' leaves 32 bits. Each of the n
 * coordinates of x' is rounded to float32 and then to a whole number, which moves the projection by
 * less than 0.51 g sqrt(n). The sums are exact, and storing them as float32 moves each by at most
 * 2^6. kd_screen.projection_error is those two together. */
#ifndef KD_SCAN_PROJECTION_H
#define KD_SCAN_PROJECTION_H

#include "scan/encode.h"
#include "scan/matrix.h"

#define FRACTIONS 32
#define AXES_AT_ONCE 16 /* are made whole numbers in one loop, which compilers vectorise */

/* The basis is stored as a tile reads fine codes: each element holds two axes of one component. */
ALWAYS_INLINE int64_t basis_pairs(const kd_screen *screen) { return (screen->by_row.dims + 1) / 2; }

ALWAYS_INLINE uint16_t *basis_element(const kd_screen *screen, int64_t pair, int64_t component) {
    const int64_t first = (component / FINE_ROWS * basis_pairs(screen) + pair) * FINE_ROWS;
    return screen->basis + 2 * (first + component % FINE_ROWS);
}

ALWAYS_INLINE int64_t basis_size(const kd_screen *screen) {
    return 2 * basis_pairs(screen) * round_up(screen->n_components, FINE_ROWS);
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

/* Scales and rounds the `basis` in place, stores it, and sets the stretch and error that go with
 * it. Rounding lengthens a column by at most sqrt(n) / 2, which is far less than the 1000 to spare.
 */
KERNEL void set_basis(kd_screen *screen, matrix basis) {
    const double root_dims = sqrt((double)basis.n_rows);
    const double longest = MIN(INT32_MAX / (BYTE_MIDDLE * FRACTIONS * root_dims), INT16_MAX) - 1000;
    double squares[KD_MOST_COMPONENTS] = {0}, largest = DBL_MIN;
    for (int64_t i = 0; i < basis.n_rows; i++)
        for (int64_t j = 0; j < basis.n_columns; j++)
            squares[j] += (double)*entry(basis, i, j) * *entry(basis, i, j);
    for (int64_t j = 0; j < basis.n_columns; j++) largest = MAX(largest, squares[j]);
    const double scale = longest / sqrt(largest);
    memset(screen->basis, 0, (size_t)basis_size(screen) * sizeof *screen->basis);
    for (int64_t i = 0; i < basis.n_rows; i++)
        for (int64_t j = 0; j < basis.n_columns; j++) {
            const double whole = *entry(basis, i, j) * scale + ROUNDER;
            *entry(basis, i, j) = (float)(whole - ROUNDER);
            basis_element(screen, i / 2, j)[i % 2] = (uint16_t)bits_of(whole);
        }
    const double stretch = largest_stretch(basis);
    screen->tiled.stretch = stretch * FRACTIONS / screen->by_row.step;
    screen->projection_error = 0.51 * stretch * root_dims + 0x1p6 * sqrt((double)basis.n_columns);
}

/* Room to project some points. */
typedef struct {
    float *clamped;     /* [point][axis], for encode_by_row to fill */
    float *projections; /* [point][component] */
    int16_t *wholes;    /* [TILE_QUERIES][axis], padded */
} projector;

INLINE projector allot_projector(const kd_screen *screen, int64_t count, kd_arena *a) {
    projector p = {0};
    if (!count) return p;
    p.clamped = take(a, count * screen->by_row.dims, sizeof(float));
    p.projections = take(a, count * screen->n_components, sizeof(float));
    p.wholes = take(a, TILE_QUERIES * 2 * basis_pairs(screen), sizeof(int16_t));
    return p;
}

/* Rounds as ROUNDER does, which is defined even for the NaN of a query that is about to be refused.
 */
ALWAYS_INLINE int16_t whole_fractions(float clamped) {
    const float sum = clamped * FRACTIONS + 0x1.8p23f;
    uint32_t bits;
    memcpy(&bits, &sum, sizeof bits);
    return (int16_t)bits;
}

INLINE void store_wholes(int16_t *restrict to, const float *restrict clamped, int64_t dims) {
    int64_t axis = 0;
    for (; axis + AXES_AT_ONCE <= dims; axis += AXES_AT_ONCE)
        for (int i = 0; i < AXES_AT_ONCE; i++) to[axis + i] = whole_fractions(clamped[axis + i]);
    for (; axis < round_up(dims, 2); axis++)
        to[axis] = axis < dims ? whole_fractions(clamped[axis]) : 0;
}

/* FINE_ROWS components of TILE_QUERIES points. */
KERNEL void project_tile(const uint16_t *basis, const int16_t *wholes, int64_t n_pairs,
                         int32_t (*out)[FINE_ROWS]) {
    elements sums[TILE_QUERIES];
    UNROLL
    for (int i = 0; i < TILE_QUERIES; i++) sums[i] = elements_repeat(0);
    int64_t pair = 0;
    do {
        const elements weights = elements_load((const element *)(basis + 2 * pair * FINE_ROWS));
        UNROLL
        for (int i = 0; i < TILE_QUERIES; i++) {
            uint32_t two_axes;
            memcpy(&two_axes, wholes + 2 * (i * n_pairs + pair), sizeof two_axes);
            sums[i] = add_fine_products(sums[i], weights, two_axes);
        }
    } while (++pair < n_pairs);
    UNROLL
    for (int i = 0; i < TILE_QUERIES; i++) {
        const elements sum = sums[i];
        memcpy(out[i], &sum, sizeof sum);
    }
}

/* The projections of the first `count` clamped points. */
KERNEL kd_rows project(const kd_screen *screen, projector p, int64_t count) {
    const int64_t dims = screen->by_row.dims, size = screen->n_components,
                  n_pairs = basis_pairs(screen);
    for (int64_t first = 0; first < count; first += TILE_QUERIES) {
        for (int i = 0; i < TILE_QUERIES; i++)
            store_wholes(p.wholes + 2 * i * n_pairs, p.clamped + MIN(first + i, count - 1) * dims,
                         dims);
        for (int64_t component = 0; component < size; component += FINE_ROWS) {
            int32_t sums[TILE_QUERIES][FINE_ROWS];
            project_tile(basis_element(screen, 0, component), p.wholes, n_pairs, sums);
            for (int i = 0; i < MIN(TILE_QUERIES, count - first); i++)
                for (int j = 0; j < MIN(FINE_ROWS, size - component); j += KD_COMPONENT_STEP)
                    for (int lane = 0; lane < KD_COMPONENT_STEP; lane++)
                        p.projections[(first + i) * size + component + j + lane] =
                            (float)sums[i][j + lane];
        }
    }
    return plain_rows((kd_points){p.projections, KD_FLOAT32, count, size});
}

#endif
