/* Building a screen. scan.h describes the steps. */
#ifndef KD_SCAN_SCREEN_H
#define KD_SCAN_SCREEN_H

#include "scan/grid.h"
#include "scan/inner.h"
#include "scan/projection.h"

#define ROWS_AT_ONCE (3 * BLOCK) /* they stay in the cache, and fill the tiles of a product */

INLINE void allot_codes(kd_codes *codes, kd_arena *a) {
    codes->centre = take(a, centre_size(codes), sizeof(double));
    codes->levels = take(a, codes->n_kept_blocks * BLOCK, (size_t)codes->row_bytes);
    codes->first_places =
        take(a, codes->layout == KD_BY_ROW ? 0 : codes->n_blocks, sizeof(int32_t));
}

INLINE void allot_screen(kd_screen *screen, kd_arena *a) {
    allot_codes(&screen->tiled, a);
    screen->lengths = take(a, screen->order ? screen->tiled.n_blocks : 0, sizeof(kd_lengths));
    if (!screen->n_components) return;
    allot_codes(&screen->by_row, a);
    screen->basis = take(a, basis_size(screen), sizeof *screen->basis);
}

/* Keeps as many blocks as fit in so many bytes. */
INLINE void keep_blocks(kd_codes *codes, int64_t bytes) {
    codes->n_kept_blocks = MIN(codes->n_blocks, MAX(bytes, 0) / (codes->row_bytes * BLOCK));
}

KERNEL size_t plan_screen(kd_screen *screen, kd_norm norm, kd_layout layout) {
    const int64_t n_rows = screen->source.points.count, dims = screen->source.points.dims;
    kd_codes *tiled = &screen->tiled;
    *tiled = plan_codes(layout, norm, n_rows, screen->n_components ? screen->n_components : dims);
    if (screen->order) tiled->scatter = 1;
    if (screen->n_components) {
        tiled->n_kept_blocks = tiled->n_blocks;
        screen->by_row = plan_codes(KD_BY_ROW, KD_L2, n_rows, dims);
        keep_blocks(&screen->by_row,
                    screen->most_bytes - tiled->n_blocks * BLOCK * tiled->row_bytes);
    } else {
        keep_blocks(tiled, screen->most_bytes);
    }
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

/* The memory in which rows are encoded. */
typedef struct {
    projector projector;
    matrix rotation, basis;
    double *room;
    uint8_t *unkept; /* takes the levels that are made only for their rounding error */
} encoder;

INLINE encoder allot_encoder(const kd_screen *screen, kd_arena *a) {
    encoder e;
    e.projector = allot_projector(screen, screen->n_components ? ROWS_AT_ONCE : 0, a);
    e.rotation = take_matrix(a, screen->n_components, screen->n_components);
    e.basis = take_matrix(a, screen->by_row.dims, screen->n_components);
    e.room = take(a, 1, encoding_bytes(screen->source.points.dims));
    e.unkept = take(a, MAX(BLOCK * screen->tiled.row_bytes, screen->by_row.row_bytes), 1);
    return e;
}

/* Returns the memory to free, or NULL if there was none. */
KERNEL void *open_encoder(const kd_screen *screen, encoder *e) {
    kd_arena a = {0};
    allot_encoder(screen, &a);
    void *memory = allocate(&a);
    *e = allot_encoder(screen, &a);
    return memory;
}

/* Encodes ROWS_AT_ONCE `rows` by row, raises *worst to their errors, and projects them. */
KERNEL kd_rows project_rows(const kd_screen *screen, const encoder *e, const int32_t *rows,
                            double *worst) {
    const kd_codes *codes = &screen->by_row;
    for (int i = 0; i < ROWS_AT_ONCE; i++) {
        if (i + 2 < ROWS_AT_ONCE) prefetch_row(&screen->source, rows[i + 2]);
        uint8_t *levels = is_kept(codes, rows[i]) ? row_levels(codes, rows[i]) : e->unkept;
        const double error = encode_by_row(codes, &screen->source, rows[i], levels,
                                           e->projector.clamped + i * codes->dims, e->room);
        *worst = MAX(*worst, error);
    }
    return project(screen, e->projector, ROWS_AT_ONCE);
}

/* Sets the basis, and fits the tiled codes' grid to the projections of a sample. */
KERNEL kd_status fit_projection(kd_screen *screen, const float *components) {
    const int64_t dims = screen->by_row.dims, size = screen->n_components;
    encoder e;
    void *memory = open_encoder(screen, &e);
    if (!memory) return KD_NO_MEMORY;

    /* All axes of a grid have the same step, so a rotation shares the variance among them. */
    make_rotation(e.rotation);
    multiply(e.basis, (matrix){(float *)components, dims, size, size, 1}, e.rotation);
    set_basis(screen, e.basis);
    int32_t rows[ROWS_AT_ONCE];
    for (int i = 0; i < ROWS_AT_ONCE; i++) rows[i] = sampled_row(screen->by_row.n_rows, i);
    const kd_rows sample = project_rows(screen, &e, rows, &(double){0});
    const kd_status status = fit_grid(&screen->tiled, &sample);
    free(memory);
    return status;
}

KERNEL void place_screen(kd_screen *screen, void *memory) {
    kd_arena a = arena_at(memory);
    allot_screen(screen, &a);
}

KERNEL kd_status fit_screen(kd_screen *screen, const float *components) {
    if (!screen->n_components) return fit_grid(&screen->tiled, &screen->source);
    const kd_status status = fit_grid(&screen->by_row, &screen->source);
    return status == KD_OK ? fit_projection(screen, components) : status;
}

INLINE kd_lengths lengths_of(const kd_rows *directions, const int32_t *rows) {
    kd_lengths lengths = {INFINITY, 0};
    for (int lane = 0; lane < BLOCK; lane++) {
        const double length = length_of(directions, rows[lane]);
        lengths = (kd_lengths){MIN(lengths.shortest, length), MAX(lengths.longest, length)};
    }
    return lengths;
}

KERNEL kd_status fill_screen(const kd_screen *screen, int64_t start, int64_t stop,
                             kd_rounding *rounding) {
    const kd_codes *codes = &screen->tiled;
    encoder e;
    void *memory = open_encoder(screen, &e);
    if (!memory) return KD_NO_MEMORY;
    *rounding = (kd_rounding){0, 0};
    for (int64_t first = start; first < stop; first += ROWS_AT_ONCE) {
        int32_t rows[ROWS_AT_ONCE], numbers[ROWS_AT_ONCE];
        for (int i = 0; i < ROWS_AT_ONCE; i += BLOCK)
            rows_from_place(screen->order, stop, first + i, rows + i);
        for (int i = 0; i < ROWS_AT_ONCE; i++) numbers[i] = screen->n_components ? i : rows[i];
        const kd_rows source = screen->n_components
                                   ? project_rows(screen, &e, rows, &rounding->by_row)
                                   : screen->source;
        for (int i = 0; i < MIN(ROWS_AT_ONCE, stop - first); i += BLOCK) {
            const int64_t block = (first + i) / BLOCK * codes->scatter % codes->n_blocks;
            codes->first_places[block] = (int32_t)(first + i);
            if (screen->order) screen->lengths[block] = lengths_of(&screen->source, rows + i);
            uint8_t *levels =
                is_kept(codes, block * BLOCK) ? row_levels(codes, block * BLOCK) : e.unkept;
            const double error = encode_block(codes, &source, numbers + i, levels, e.room);
            rounding->tiled = MAX(rounding->tiled, error);
        }
    }
    free(memory);
    return KD_OK;
}

#endif
