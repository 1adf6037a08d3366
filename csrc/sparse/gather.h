/* Answering a query that overlaps few rows, which is to say that few have any of its columns.
 *
 * Only those rows are scored. The others are disjoint from the query, and so the nearest of them
 * are those with the smallest norms. The time does not grow with the index.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_SPARSE_GATHER_H
#define KD_SPARSE_GATHER_H

#include "sparse/shortlist.h"

/* Gathering a posting costs as much time as sweeping this many rows. */
#define SWEPT_ROWS_A_POSTING 32

ALWAYS_INLINE bool gathering_pays(const sparse_query *q) {
    return q->n_terms == 0 && !q->has_large &&
           q->n_postings < q->shared->index->rows.count / SWEPT_ROWS_A_POSTING;
}

/* The G of shortlist.h, for a query that is 0 in every large column. */
ALWAYS_INLINE float half_large_gaps(const kd_inverted *index, int64_t row) {
    const double *values = index->large + place_in_strips(row, index->n_large);
    double sum = 0;
    for (int64_t slot = 0; slot < index->n_large; slot++)
        sum += summand(index->norm, values[slot * STRIP] * index->scale);
    return (float)MIN(sum, LARGEST_GAPS) / 2;
}

INLINE void score_overlapping(sparse_query *q, hash_map *overlapping) {
    const float *size_terms = q->shared->index->size_terms;
    for (const list_cursor *list = q->lists; list < q->lists + q->n_lists; list++) {
        for (const posting *next = list->next; next < list->end; next++) {
            PREFETCH(size_terms + next->row);
            map_add(overlapping, next->row,
                    product(q->shared->index->norm, list->weight, next->value));
        }
        if (!keep_going(q, 8 * (list->end - list->next))) return;
    }
    for (int32_t first = 1; first <= overlapping->count && keep_going(q, BLOCK); first += BLOCK) {
        int32_t rows[BLOCK] = {0};
        float scores[BLOCK];
        uint32_t mask = 0;
        for (int lane = 0; lane < MIN(overlapping->count + 1 - first, BLOCK); lane++) {
            rows[lane] = overlapping->keys[first + lane];
            scores[lane] = (float)overlapping->values[first + lane] -
                           half_large_gaps(q->shared->index, rows[lane]) -
                           q->row_factor * size_terms[rows[lane]];
            mask |= (uint32_t)(scores[lane] > q->threshold) << lane;
        }
        if (mask) shortlist(q, scores, mask, rows);
    }
}

/* The first rank after `rank` whose row has a larger norm. */
ALWAYS_INLINE int64_t end_of_equal_norms(const kd_inverted *index, int64_t rank) {
    double norm = index->norm_values[index->by_norm[rank]];
    int64_t end = index->rows.count;
    if (index->divisors) return end;
    while (end - rank > 1) {
        int64_t middle = rank + (end - rank) / 2;
        if (index->norm_values[index->by_norm[middle]] == norm)
            rank = middle;
        else
            end = middle;
    }
    return end;
}

/* Offers the rows that are not in `overlapping`, by rising norm, until the bound is passed. */
INLINE void offer_disjoint(sparse_query *q, const hash_map *overlapping) {
    static const double no_dots[BLOCK] = {0};
    const kd_inverted *index = q->shared->index;
    kd_collector *c = &q->collector;
    for (int64_t rank = 0; rank < index->rows.count && keep_going(q, BLOCK);) {
        double value = index->norm_values[index->by_norm[rank]] + q->norm_value;
        if (value > c->bound) return;
        if (value == c->bound && index->by_norm[rank] > c->bound_row) {
            rank = end_of_equal_norms(index, rank);
            continue;
        }
        int32_t rows[BLOCK] = {0};
        int count = 0;
        for (; count < BLOCK && rank < index->rows.count; rank++) {
            rows[count] = index->by_norm[rank];
            count += !*map_slot(overlapping, rows[count]);
        }
        offer_products(q, rows, no_dots, count);
    }
}

KERNEL void gather(sparse_query *q) {
    hash_map *overlapping = &q->shared->overlapping;
    if (!map_reset(overlapping, q->n_postings)) {
        q->collector.status = KD_NO_MEMORY;
        return;
    }
    score_overlapping(q, overlapping);
    trim_shortlist(q, 0);
    tighten_bound(&q->collector);
    offer_disjoint(q, overlapping);
}

#endif
