/* Estimating principal components from a sample, and how well they would screen the rows.
 *
 * Only speed depends on any of this: projection.h holds for every basis. */
#ifndef KD_SCAN_COMPONENTS_H
#define KD_SCAN_COMPONENTS_H

#include "scan/grid.h"
#include "scan/projection.h"

#define N_PROBES 64
#define ORDERING_ROUNDS 3
#define USUAL_ROUNDING 0.03f /* the codes' error, as a share of a row's distance from the mean */

typedef struct {
    kd_codes grid;
    uint8_t *levels;                      /* of one row */
    double *room;                         /* likewise */
    matrix sample;                        /* [row][axis], clamped and centred */
    matrix basis, rotated;                /* [axis][component] */
    matrix projections;                   /* [row][component] */
    matrix covariance, order, next_order; /* [component][component] */
    matrix probes, products;              /* [axis][probe] and [row][probe] */
    float *squares;                       /* [row] */
} component_search;

INLINE void allot_component_search(component_search *c, int64_t count, kd_arena *a) {
    const int64_t dims = c->grid.dims;
    c->grid.centre = take(a, centre_size(&c->grid), sizeof(double));
    c->levels = take(a, c->grid.row_bytes, 1);
    c->room = take(a, dims, sizeof(double));
    c->sample = take_matrix(a, KD_COMPONENT_SAMPLE, dims);
    c->basis = take_matrix(a, dims, count);
    c->rotated = take_matrix(a, dims, count);
    c->projections = take_matrix(a, KD_COMPONENT_SAMPLE, count);
    c->covariance = take_matrix(a, count, count);
    c->order = take_matrix(a, count, count);
    c->next_order = take_matrix(a, count, count);
    c->probes = take_matrix(a, dims, N_PROBES);
    c->products = take_matrix(a, KD_COMPONENT_SAMPLE, N_PROBES);
    c->squares = take(a, KD_COMPONENT_SAMPLE, sizeof(float));
}

/* Draws the sample with this `number`. */
KERNEL void draw_sample(component_search *c, const kd_rows *rows, int64_t number) {
    const matrix sample = c->sample;
    const int64_t count = sample.n_rows, dims = sample.n_columns;
    float *mean = c->probes.values;
    clear(sample);
    clear(c->probes);
    for (int64_t i = 0; i < count; i++) {
        encode_by_row(&c->grid, rows, sampled_row(rows->points.count, number * count + i),
                      c->levels, entry(sample, i, 0), c->room);
        add_multiple(mean, entry(sample, i, 0), 1 / (float)count, 0, dims);
    }
    for (int64_t i = 0; i < count; i++) add_multiple(entry(sample, i, 0), mean, -1, 0, dims);
}

/* One round of subspace iteration: multiplies the basis by the sample's covariance. */
KERNEL void improve_basis(component_search *c) {
    multiply(c->projections, c->sample, c->basis);
    multiply(c->basis, transposed(c->sample), c->projections);
    orthonormalize(c->basis);
}

/* Rotates the basis so that its first columns have the most variance. That is the same iteration,
 * on the small covariance of the projections. */
KERNEL void order_basis(component_search *c) {
    multiply(c->projections, c->sample, c->basis);
    multiply(c->covariance, transposed(c->projections), c->projections);
    copy_matrix(c->order, c->covariance);
    for (int round = 1; round < ORDERING_ROUNDS; round++) {
        orthonormalize(c->order);
        multiply(c->next_order, c->covariance, c->order);
        copy_matrix(c->order, c->next_order);
    }
    orthonormalize(c->order);
    multiply(c->rotated, c->basis, c->order);
    orthonormalize(c->rotated);
}

/* The first N_PROBES rows serve as queries. This adds the columns of `rows` to every row's product
 * with each of them, and to its own square. */
KERNEL void add_axes(component_search *c, matrix rows) {
    const matrix probes = some_rows(c->probes, 0, rows.n_columns);
    copy_matrix(probes, transposed(rows));
    add_product(c->products, rows, probes);
    for (int64_t i = 0; i < rows.n_rows; i++) {
        float lanes[FLOAT_LANES];
        floats sums = floats_splat(0);
        int64_t j = 0;
        for (; j + FLOAT_LANES <= rows.n_columns; j += FLOAT_LANES)
            sums = floats_mul_add(floats_load(entry(rows, i, j)), floats_load(entry(rows, i, j)),
                                  sums);
        floats_store(lanes, sums);
        for (; j < rows.n_columns; j++) lanes[0] += *entry(rows, i, j) * *entry(rows, i, j);
        float sum = 0;
        for (int lane = 0; lane < FLOAT_LANES; lane++) sum += lanes[lane];
        c->squares[i] += sum;
    }
}

INLINE void clear_axes(component_search *c) {
    clear(c->products);
    memset(c->squares, 0, KD_COMPONENT_SAMPLE * sizeof(float));
}

/* The squared distances from some probes to a row. */
INLINE floats probe_distances(const component_search *c, int64_t row, int probe) {
    floats squares = floats_mul_add(floats_load(c->squares + probe), floats_splat(1),
                                    floats_splat(c->squares[row]));
    return floats_mul_add(floats_load(entry(c->products, row, probe)), floats_splat(-2), squares);
}

/* For each probe, the squared distance to its nearest row, with an allowance for rounding. */
KERNEL void find_limits(component_search *c, float *limits) {
    clear_axes(c);
    add_axes(c, c->sample);
    float mean_square = 0;
    for (int64_t row = 0; row < KD_COMPONENT_SAMPLE; row++)
        mean_square += c->squares[row] / KD_COMPONENT_SAMPLE;
    for (int probe = 0; probe < N_PROBES; probe += FLOAT_LANES) {
        floats nearest = floats_splat(INFINITY);
        for (int64_t row = N_PROBES; row < KD_COMPONENT_SAMPLE; row++)
            nearest = floats_min(nearest, probe_distances(c, row, probe));
        floats_store(limits + probe, nearest);
    }
    for (int probe = 0; probe < N_PROBES; probe++) {
        float distance = sqrtf(fabsf(limits[probe])) + USUAL_ROUNDING * sqrtf(mean_square);
        limits[probe] = distance * distance + FLT_MIN;
    }
}

/* For each size of projection, how many rows seem as near to a probe as its nearest really is. */
KERNEL void count_passing(component_search *c, double *passing) {
    float limits[N_PROBES];
    find_limits(c, limits);
    multiply(c->projections, c->sample, c->rotated);
    clear_axes(c);
    for (int64_t first = 0; first < c->rotated.n_columns; first += KD_COMPONENT_STEP) {
        add_axes(c, some_columns(c->projections, first, KD_COMPONENT_STEP));
        int64_t count = 0;
        for (int64_t row = N_PROBES; row < KD_COMPONENT_SAMPLE; row++)
            for (int probe = 0; probe < N_PROBES; probe += FLOAT_LANES)
                count += count_bits(
                    floats_lt(probe_distances(c, row, probe), floats_load(limits + probe)));
        *passing++ = MAX((double)count / N_PROBES, 1);
    }
}

/* The components are judged on other rows than those they were fitted to. */
KERNEL kd_status find_components(component_search *c, const kd_rows *rows, double *passing,
                                 kd_poll *poll) {
    draw_sample(c, rows, 0);
    copy_matrix(c->basis, transposed(c->sample));
    orthonormalize(c->basis);
    if (poll->should_stop(poll->context)) return KD_INTERRUPTED;
    improve_basis(c);
    if (poll->should_stop(poll->context)) return KD_INTERRUPTED;
    order_basis(c);
    if (poll->should_stop(poll->context)) return KD_INTERRUPTED;
    draw_sample(c, rows, 1);
    count_passing(c, passing);
    return KD_OK;
}

/* See kd_principal_components. */
KERNEL kd_status principal_components(const kd_rows *rows, int64_t count, float *components,
                                      double *passing, kd_poll *poll) {
    const kd_points *points = &rows->points;
    component_search c = {.grid = plan_codes(KD_BY_ROW, KD_L2, points->count, points->dims)};
    kd_arena a = {0};
    allot_component_search(&c, count, &a);
    void *memory = allocate(&a);
    if (!memory) return KD_NO_MEMORY;
    allot_component_search(&c, count, &a);
    kd_status status = fit_grid(&c.grid, rows);
    if (status == KD_OK) status = find_components(&c, rows, passing, poll);
    if (status == KD_OK)
        copy_matrix((matrix){components, points->dims, count, count, 1}, c.rotated);
    free(memory);
    return status;
}

#endif
