/* Measuring rows exactly, and offering them to a collector. A row's terms must be added in axis
 * order, so each row takes one lane of a vector. */
#ifndef KD_SCAN_EXACT_H
#define KD_SCAN_EXACT_H

#include "collect/collect.h"
#include "scan/rows.h"

#define PICKED 8 /* scattered rows are measured this many at a time */
#define PICKED_VECTORS (PICKED / VEC_LANES)

/* Whether k copies of the query precede `row`, so that no row from there on need be looked at. */
ALWAYS_INLINE bool is_settled(const kd_collector *c, int32_t row) {
    return c->bound == 0 && row > c->bound_row && c->norm != KD_L2_WIDE;
}

/* Measures and offers a block of ascending `rows`, which transpose_rows has put in `columns`. */
KERNEL void offer_columns(kd_collector *c, const kd_probe *probe, const double *columns,
                          uint32_t present, const int32_t *rows) {
    const kd_block block = {POINTS, BLOCK_VECTORS, KD_FLOAT64, columns};
    /* Worth a copy of the code in which the norm and the period are constant. */
    const kd_probe squares = {.norm = KD_L2, .dims = probe->dims, .query = probe->query};
    /* After the bound's own row a tie loses, which keeps piles of equal rows from the collector. */
    const double bound = double_of(bits_of(c->bound) - (rows[0] > c->bound_row && c->bound > 0));
    double values[BLOCK];
    uint32_t mask = probe->norm == KD_L2 && !probe->period ? measure(squares, block, bound, values)
                                                           : measure(*probe, block, bound, values);
    if (mask &= present) offer_measured(c, *probe, block, values, mask, rows);
}

INLINE vec add_square(vec sum, vec coordinates, double query) {
    vec offset = vec_sub(coordinates, vec_splat(query));
    return vec_add(sum, vec_mul(offset, offset));
}

/* Transposes in registers, which is twice as fast as going through memory. */
INLINE uint32_t measure_squares(const kd_points *points, kd_dtype dtype, const double *query,
                                const int32_t *rows, double bound, double *values) {
    const int64_t dims = points->dims;
    const void *picked[PICKED];
    vec sums[PICKED_VECTORS];
    UNROLL
    for (int i = 0; i < PICKED; i++) picked[i] = point_at(points, rows[i]);
    UNROLL
    for (int v = 0; v < PICKED_VECTORS; v++) sums[v] = vec_splat(0);
    int64_t axis = 0;
    for (; axis + VEC_LANES <= dims; axis += VEC_LANES) {
        UNROLL
        for (int v = 0; v < PICKED_VECTORS; v++) {
            vec square[VEC_LANES];
            load_square(picked + v * VEC_LANES, dtype, axis, square);
            UNROLL
            for (int i = 0; i < VEC_LANES; i++)
                sums[v] = add_square(sums[v], square[i], query[axis + i]);
        }
    }
    uint32_t mask = 0;
    UNROLL
    for (int v = 0; v < PICKED_VECTORS; v++) {
        for (int64_t last = axis; last < dims; last++)
            sums[v] =
                add_square(sums[v], load_axis(picked + v * VEC_LANES, dtype, last), query[last]);
        vec_store(values + v * VEC_LANES, sums[v]);
        mask |= vec_le(sums[v], vec_splat(bound)) << v * VEC_LANES;
    }
    return mask;
}

/* Measures and offers the first `count` of `rows`, which holds BLOCK valid row numbers. */
KERNEL void offer_picked(kd_collector *c, const kd_probe *probe, const kd_points *points,
                         const int32_t *rows, int count, double *columns) {
    double values[BLOCK] = {0};
    uint32_t mask = 0;
    for (int lane = 0; lane < count; lane += PICKED) {
        const int32_t *some = rows + lane;
        if (probe->norm != KD_L2) {
            transpose_rows(points, some, PICKED, columns);
            kd_block block = {POINTS, PICKED_VECTORS, KD_FLOAT64, columns};
            offer_block(c, *probe, block, leading_lanes(MIN(count - lane, PICKED)), some);
        } else if (points->dtype == KD_FLOAT32) {
            mask |= measure_squares(points, KD_FLOAT32, probe->query, some, c->bound, values + lane)
                    << lane;
        } else {
            mask |= measure_squares(points, KD_FLOAT64, probe->query, some, c->bound, values + lane)
                    << lane;
        }
    }
    if (mask &= leading_lanes(count)) c->offer(c, values, mask, rows);
}

#endif
