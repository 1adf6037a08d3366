/* Building a screen. scan.h describes the steps. */
#ifndef KD_SCAN_SCREEN_H
#define KD_SCAN_SCREEN_H

#include "scan/grid.h"
#include "scan/projection.h"

#define ROWS_AT_ONCE (3 * BLOCK) /* they stay in the cache, and fill the tiles of a product */

INLINE void allot_codes(kd_codes *codes, kd_arena *a) {
    codes->centre = take(a, centre_size(codes), sizeof(double));
    codes->levels = take(a, codes->n_blocks * BLOCK, (size_t)codes->row_bytes);
    codes->first_rows = take(a, codes->n_blocks, sizeof(int32_t));
}

INLINE void allot_screen(kd_screen *screen, kd_arena *a) {
    allot_codes(&screen->tiled, a);
    if (!screen->n_components) return;
    allot_codes(&screen->by_row, a);
    screen->basis = take_matrix(a, screen->by_row.dims, screen->n_components).values;
}

KERNEL size_t plan_screen(kd_screen *screen, const kd_rows *rows, kd_norm norm, kd_layout layout,
                          int64_t n_components) {
    const int64_t n_rows = rows->points.count, dims = rows->points.dims;
    screen->n_components = n_components;
    screen->tiled = plan_codes(layout, norm, n_rows, n_components ? n_components : dims);
    if (n_components) screen->by_row = plan_codes(KD_BY_ROW, KD_L2, n_rows, dims);
    kd_arena a = {0};
    allot_screen(screen, &a);
    return arena_size(a);
}

/* A fixed rotation in no particular direction, made from a linear congruential sequence. */
KERNEL void make_rotation(matrix rotation) {
    uint64_t state = 1;
    clear(rotation);
    for (int64_t i = 0; i < rotation.n_rows; i++)
        for (int64_t j = 0; j < rotation.n_columns; j++) {
            state = state * 6364136223846793005u + 1;
            *entry(rotation, i, j) = (float)(state >> 40) * 0x1p-24f - 0.5f;
        }
    orthonormalize(rotation);
}

/* Sets the basis, and fits the tiled codes' grid to the projections of a sample. */
KERNEL kd_status fit_projection(kd_screen *screen, const kd_rows *rows, const float *components) {
    const int64_t dims = rows->points.dims, size = screen->n_components;
    const int64_t count = MIN(rows->points.count, ROWS_AT_ONCE);
    kd_arena a = {0};
    allot_projector(screen, count, &a);
    take_matrix(&a, size, size);
    void *memory = allocate(&a);
    if (!memory) return KD_NO_MEMORY;
    const projector p = allot_projector(screen, count, &a);
    const matrix rotation = take_matrix(&a, size, size);

    /* All axes of a grid have the same step, so a rotation shares the variance among them. */
    make_rotation(rotation);
    multiply(basis_of(screen), (matrix){(float *)components, dims, size, size, 1}, rotation);
    bound_projection(screen);
    for (int64_t i = 0; i < count; i++)
        encode_by_row(&screen->by_row, &rows->points, sampled_row(rows->points.count, i),
                      screen->by_row.levels, p.clamped + i * dims);
    const kd_points sample = project(screen, p, count);
    const kd_status status = fit_grid(&screen->tiled, &sample);
    free(memory);
    return status;
}

KERNEL kd_status fit_screen(kd_screen *screen, const kd_rows *rows, void *memory,
                            const float *components) {
    kd_arena a = arena_at(memory);
    allot_screen(screen, &a);
    if (!screen->n_components) return fit_grid(&screen->tiled, &rows->points);
    const kd_status status = fit_grid(&screen->by_row, &rows->points);
    return status == KD_OK ? fit_projection(screen, rows, components) : status;
}

KERNEL kd_status fill_screen(const kd_screen *screen, const kd_rows *rows, int64_t start,
                             int64_t stop, kd_rounding *rounding) {
    const kd_points *points = &rows->points;
    const int64_t n_projected = screen->n_components ? ROWS_AT_ONCE : 0;
    kd_arena a = {0};
    allot_projector(screen, n_projected, &a);
    take(&a, 1, encoding_bytes(screen->tiled.dims));
    void *memory = allocate(&a);
    if (!memory) return KD_NO_MEMORY;
    const projector p = allot_projector(screen, n_projected, &a);
    double *room = take(&a, 1, encoding_bytes(screen->tiled.dims));

    *rounding = (kd_rounding){0, 0};
    for (int64_t first = start; first < stop; first += ROWS_AT_ONCE) {
        const int64_t count = MIN(stop - first, ROWS_AT_ONCE);
        for (int64_t i = 0; n_projected && i < count; i++) {
            double error =
                encode_by_row(&screen->by_row, points, first + i,
                              row_levels(&screen->by_row, first + i), p.clamped + i * points->dims);
            rounding->by_row = MAX(rounding->by_row, error);
        }
        const kd_points some =
            n_projected ? project(screen, p, count)
                        : (kd_points){point_at(points, first), points->dtype, count, points->dims};
        double error = encode_blocks(&screen->tiled, &some, first, room);
        rounding->tiled = MAX(rounding->tiled, error);
    }
    free(memory);
    return KD_OK;
}

#endif
