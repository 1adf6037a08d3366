/* Measuring rows exactly, and offering them to a collector. A row's terms must be added in axis
 * order, so each row takes one lane of a vector. */
#ifndef KD_SCAN_EXACT_H
#define KD_SCAN_EXACT_H

#include "collect/collect.h"
#include "scan/rows.h"

#define PICKED_VECTORS (PICKED / VEC_LANES)

/* Whether k copies of the query precede `row`, so that no row from there on need be looked at. */
ALWAYS_INLINE bool follows_k_copies(const kd_collector *c, int32_t row) {
    return c->bound == 0 && row > c->bound_row && c->norm != KD_L2_WIDE && c->norm != KD_INNER;
}

/* `norm` is KD_L2 or KD_INNER. */
INLINE vec add_term(kd_norm norm, vec sum, vec coordinates, double query) {
    if (norm == KD_INNER) return vec_sub(sum, vec_mul(coordinates, vec_splat(query)));
    vec offset = vec_sub(coordinates, vec_splat(query));
    return vec_add(sum, vec_mul(offset, offset));
}

INLINE uint32_t measure_products(const kd_probe *probe, const double *columns, double bound,
                                 double *values) {
    vec sums[BLOCK_VECTORS];
    UNROLL
    for (int v = 0; v < BLOCK_VECTORS; v++) sums[v] = vec_splat(0);
    for (int64_t axis = 0; axis < probe->dims; axis++, columns += BLOCK) {
        UNROLL
        for (int v = 0; v < BLOCK_VECTORS; v++)
            sums[v] =
                add_term(KD_INNER, sums[v], vec_load(columns + v * VEC_LANES), probe->query[axis]);
    }
    UNROLL
    for (int v = 0; v < BLOCK_VECTORS; v++) vec_store(values + v * VEC_LANES, sums[v]);
    return lanes_within(values, BLOCK_VECTORS, bound);
}

/* Measures and offers a block of `rows`, which transpose_rows has put in `columns`. They ascend,
 * except under KD_INNER. */
KERNEL void offer_columns(kd_collector *c, const kd_probe *probe, const double *columns,
                          uint32_t present, const int32_t *rows) {
    const kd_block block = {POINTS, BLOCK_VECTORS, KD_FLOAT64, columns};
    /* Worth a copy of the code in which the norm and the period are constant. */
    const kd_probe squares = {.norm = KD_L2, .dims = probe->dims, .query = probe->query};
    /* After the bound's own row a tie loses, which keeps piles of equal rows from the collector. */
    const double bound = double_of(bits_of(c->bound) - (rows[0] > c->bound_row && c->bound > 0));
    double values[BLOCK];
    uint32_t mask = probe->norm == KD_L2 && !probe->period ? measure(squares, block, bound, values)
                    : probe->norm == KD_INNER ? measure_products(probe, columns, c->bound, values)
                                              : measure(*probe, block, bound, values);
    if (mask &= present) offer_measured(c, *probe, block, values, mask, rows);
}

/* Adds a slice's terms to the `values` of its PICKED rows. It transposes in registers, which is
 * twice as fast as going through memory. */
INLINE void add_terms(kd_norm norm, kd_dtype dtype, const slice *s, const double *query,
                      double *values) {
    const int64_t n_axes = s->n_axes;
    vec sums[PICKED_VECTORS];
    UNROLL
    for (int v = 0; v < PICKED_VECTORS; v++) sums[v] = vec_load(values + v * VEC_LANES);
    int64_t axis = 0;
    for (; axis + VEC_LANES <= n_axes; axis += VEC_LANES) {
        UNROLL
        for (int v = 0; v < PICKED_VECTORS; v++) {
            vec square[VEC_LANES];
            load_square(s->rows + v * VEC_LANES, dtype, axis, square);
            UNROLL
            for (int i = 0; i < VEC_LANES; i++)
                sums[v] = add_term(norm, sums[v], square[i], query[axis + i]);
        }
    }
    UNROLL
    for (int v = 0; v < PICKED_VECTORS; v++) {
        for (int64_t last = axis; last < n_axes; last++)
            sums[v] = add_term(norm, sums[v], load_axis(s->rows + v * VEC_LANES, dtype, last),
                               query[last]);
        vec_store(values + v * VEC_LANES, sums[v]);
    }
}

/* Measures the first `count` of PICKED `rows` under KD_L2 or KD_INNER. The `values` start at 0. */
INLINE void measure_picked(const kd_probe *probe, const kd_rows *source, const int32_t *rows,
                           int count, double *values) {
    slice_room room;
    for (int64_t axis = 0; axis < probe->dims;) {
        const slice s = read_slice(source, rows, PICKED, count, axis, probe->dims, &room);
        const double *query = probe->query + axis;
        if (probe->norm == KD_L2 && s.dtype == KD_FLOAT32)
            add_terms(KD_L2, KD_FLOAT32, &s, query, values);
        else if (probe->norm == KD_L2)
            add_terms(KD_L2, KD_FLOAT64, &s, query, values);
        else if (s.dtype == KD_FLOAT32)
            add_terms(KD_INNER, KD_FLOAT32, &s, query, values);
        else
            add_terms(KD_INNER, KD_FLOAT64, &s, query, values);
        axis += s.n_axes;
    }
}

/* Measures and offers the first `count` of `rows`, which holds BLOCK valid row numbers. */
KERNEL void offer_picked(kd_collector *c, const kd_probe *probe, const kd_rows *source,
                         const int32_t *rows, int count, double *columns) {
    double values[BLOCK] = {0};
    const bool in_registers = probe->norm == KD_L2 || probe->norm == KD_INNER;
    for (int lane = 0; lane < count; lane += PICKED) {
        const int some = MIN(count - lane, PICKED);
        if (in_registers) {
            measure_picked(probe, source, rows + lane, some, values + lane);
            continue;
        }
        transpose_rows(source, rows + lane, PICKED, 0, probe->dims, columns);
        kd_block block = {POINTS, PICKED_VECTORS, KD_FLOAT64, columns};
        offer_block(c, *probe, block, leading_lanes(some), rows + lane);
    }
    if (!in_registers) return;
    const uint32_t mask = lanes_within(values, BLOCK_VECTORS, c->bound) & leading_lanes(count);
    if (mask) c->offer(c, values, mask, rows);
}

#endif
