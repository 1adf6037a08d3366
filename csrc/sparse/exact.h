/* The values that answers are made of.
 *
 * With S = |q|^2 + |x|^2 and at most n entries in a vector, the float64 value of S - 2 q.x is
 * within (2n + 2) u S of the squared distance, where u = 2^-53. Where that value is at least S / 4,
 * under two bits have cancelled and it stands. A closer pair is measured again by subtracting
 * first, so a row is at 0 from itself and near-duplicates keep their order. The same goes for the
 * Manhattan distance.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_SPARSE_EXACT_H
#define KD_SPARSE_EXACT_H

#include "sparse/query.h"

#define ROWS_AHEAD 4
#define MARKS (1 << 14)
#define ENTRIES_A_PASS 256

INLINE double exact_value(sparse_query *q, int32_t row, double dot) {
    const kd_inverted *index = q->shared->index;
    kd_norm norm = q->collector.norm;
    if (norm == KD_INNER) {
        /* The collector refuses +infinity, if that is in the answer. The others may well be. */
        if (!(dot < INFINITY)) q->collector.status = KD_OVERFLOW;
        return dot < INFINITY ? 0 - dot : INFINITY;
    }
    double sum = index->norm_values[row] + q->norm_value, value = sum - 2 * dot;
    if (value >= sum / 4 && value >= TINY_SUM)
        return norm == KD_L2_WIDE ? wide_value(value, 1) : value;
    sparse_vector x = indexed_row(index, row);
    q->shared->poll->work += 8 * (q->vector.size + x.size);
    return kd_subtracted_value(q->vector, x, norm);
}

/* Offers up to BLOCK rows, given their dot products with the query. `rows` holds BLOCK. */
KERNEL void offer_products(sparse_query *q, const int32_t *rows, const double *dots, int count) {
    kd_collector *c = &q->collector;
    double values[BLOCK] = {0};
    uint32_t mask = 0;
    for (int lane = 0; lane < count && keep_going(q, 8); lane++) {
        values[lane] = exact_value(q, rows[lane], dots[lane]);
        mask |= (uint32_t)(values[lane] <= c->bound) << lane;
    }
    if (mask) c->offer(c, values, mask, rows);
}

/* Summed in the order of the row's columns. `columns` holds the query's coordinates, and `marks`
 * is set at each of their numbers modulo MARKS. Most entries fail that test, without a branch. */
KERNEL double dot_product(kd_norm norm, const hash_map *columns, const uint8_t *marks,
                          sparse_vector x) {
    kd_unit_divisors divisors = x.divisors ? *x.divisors : (kd_unit_divisors){1, 1};
    double sum = 0;
    for (int64_t first = 0; first < x.size; first += ENTRIES_A_PASS) {
        const int32_t *numbers = x.columns + first;
        const int64_t count = MIN(x.size - first, ENTRIES_A_PASS);
        uint8_t marked[ENTRIES_A_PASS];
        int64_t n_marked = 0;
        for (int64_t i = 0; i < count; i++) {
            marked[n_marked] = (uint8_t)i;
            n_marked += marks[numbers[i] & (MARKS - 1)];
        }
        for (int64_t i = 0; i < n_marked; i++) {
            double value = x.values[first + marked[i]] / divisors.largest;
            sum += product(norm, columns->values[*map_slot(columns, numbers[marked[i]])], value);
        }
    }
    return sum * divisors.shrink;
}

INLINE void prefetch_row(const kd_inverted *index, int32_t row) {
    sparse_vector x = indexed_row(index, row);
    prefetch_bytes(x.columns, x.size * (int64_t)sizeof *x.columns);
    prefetch_bytes(x.values, x.size * (int64_t)sizeof *x.values);
    PREFETCH(x.divisors);
    PREFETCH(index->norm_values + row);
}

/* Offers these rows to the collector, at their exact values. */
KERNEL void measure_rows(sparse_query *q, const scored_row *scored, int64_t n_rows) {
    const kd_inverted *index = q->shared->index;
    hash_map *columns = &q->shared->columns;
    for (int64_t i = 0; i < n_rows; i++) PREFETCH(index->rows.indptr + scored[i].row);
    if (!map_reset(columns, q->vector.size)) {
        q->collector.status = KD_NO_MEMORY;
        return;
    }
    for (int64_t i = 0; i < MIN(n_rows, ROWS_AHEAD); i++) prefetch_row(index, scored[i].row);
    uint8_t marks[MARKS] = {0};
    for (int64_t i = 0; i < q->vector.size; i++) {
        int32_t column = q->vector.columns[i];
        if (column == KD_UNKNOWN_COLUMN) continue;
        map_add(columns, column, entry(q->vector, i));
        marks[column & (MARKS - 1)] = 1;
    }
    for (int64_t first = 0; first < n_rows && keep_going(q, BLOCK); first += BLOCK) {
        int count = (int)MIN(n_rows - first, BLOCK);
        int32_t rows[BLOCK] = {0};
        double dots[BLOCK];
        for (int lane = 0; lane < count; lane++) {
            if (first + lane + ROWS_AHEAD < n_rows)
                prefetch_row(index, scored[first + lane + ROWS_AHEAD].row);
            sparse_vector x = indexed_row(index, rows[lane] = scored[first + lane].row);
            dots[lane] =
                keep_going(q, 4 * x.size) ? dot_product(index->norm, columns, marks, x) : 0;
        }
        offer_products(q, rows, dots, count);
    }
}

#endif
