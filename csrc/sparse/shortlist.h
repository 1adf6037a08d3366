/* Ruling rows out from the sketch.
 *
 * In the sketch's units, half a squared distance is h = E - q.x + G. Here G is half the sum of
 * squared differences in the large columns, q.x is the product over the other columns, and E is the
 * sum of the two vectors' size terms over those. As |q.x| <= E, G is at most h. A row's score is
 *
 *     score = q.x - G - shrink * row's size term
 *
 * Let the query have n terms, and u = 2^-24. In float32, q.x - G is within 2 (n + 4) u (E + G) of
 * the truth, in any order of summing, while n u <= 1/2. Rounding the size terms, the score, the
 * threshold and `shrink` adds less than 16 u (E + h). The float64 value that decides (exact.h) is
 * off by under 2^-47 m h, for m entries in the longest vector. So with an allowance
 * a = 2 (n + 16) u + 2^-47 m, and shrink = 1 - a, the error is below a (E + h), and
 *
 *     h >= shrink * (shrink * query's size term - score - SLACK)
 *     h <= ((1 + a) * query's size term + 2 a * row's size term - score + SLACK) / shrink
 *
 * SLACK covers the coordinates and size terms that were too small to keep. The first line gives
 * the threshold that a score must pass, and the second is the row's ceiling.
 *
 * All of that holds for half a Manhattan distance too, with magnitudes in place of squares.
 *
 * Under KD_INNER, h = -q.x, and the same errors are below a |q| |x|. The size terms are -|q| and
 * -|x|, each made 2^-26 larger to cover the coordinates that were too small to keep. So
 *
 *     score = q.x + a |q| |x|,    h >= -score - SLACK,    h <= 2 a |q| |x| - score + SLACK
 *
 * where SLACK now covers the float64 products that underflow. A query holds either case as
 *
 *     score = q.x - G - row_factor * row's size term
 *     (own_floor - score) / stretch <= h
 *     h <= (own_ceiling + row_error * |row's size term| - score) * stretch
 *
 * Measuring a row costs a hundred times as much as scoring it. So rows wait on a shortlist, while
 * the k-th lowest ceiling stands in for the bound. In the end little more than k are measured.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_SPARSE_SHORTLIST_H
#define KD_SPARSE_SHORTLIST_H

#include "sparse/exact.h"

#define MOST_TERMS (1 << 20)
/* 2 G is cut off here, to fit a float32. That keeps the threshold true, but not the ceiling. */
#define LARGEST_GAPS 0x1p120

/* The collector's bound as an h. */
INLINE double bound_in_sketch(const sparse_query *q) {
    const kd_collector *c = &q->collector;
    const double scale = q->shared->index->scale;
    if (c->bound == -INFINITY) return -INFINITY;
    if (c->norm == KD_INNER) return ldexp(c->bound, ilogb(scale) + ilogb(q->scale));
    return summand(c->norm, collector_reach(c) * scale) / 2;
}

/* Only rows whose score is above the threshold can be part of the answer. A row that the sketch
 * cannot describe has an infinite score, and always passes. */
INLINE void update_threshold(sparse_query *q) {
    const double bound = bound_in_sketch(q);
    const double threshold = q->own_floor - MIN(bound, q->ceilings.bound) * q->stretch;
    q->threshold = threshold > -FLT_MAX ? (float)MIN(threshold, FLT_MAX) : -INFINITY;
}

/* Starts an empty shortlist, for a query that has been sketched. */
INLINE void begin_shortlist(sparse_query *q) {
    const kd_inverted *index = q->shared->index;
    const int64_t n_terms = q->n_terms + q->n_lists, longest = index->longest_row + q->vector.size;
    const double allowance =
        (double)(MIN(n_terms, MOST_TERMS) + 16) * 0x1p-23 + (double)longest * 0x1p-47;
    if (index->norm == KD_INNER) {
        q->row_factor = (float)(allowance * -q->size_term);
        q->row_error = 2 * (double)q->row_factor;
        q->stretch = 1;
        q->own_ceiling = 0x1p-100 + ldexp(1, ilogb(index->scale) + ilogb(q->scale) - 1040);
        q->own_floor = -q->own_ceiling;
    } else {
        const double slack = index->norm == KD_L1 ? 0x1p-38 : 0x1p-69;
        const double shrink = q->row_factor = (float)(1 - allowance);
        q->row_error = 2 - 2 * shrink;
        q->stretch = 1 / shrink;
        q->own_ceiling = (2 - shrink) * fabsf(q->size_term) + slack;
        q->own_floor = shrink * q->size_term - slack;
    }
    if (n_terms >= MOST_TERMS) q->own_floor = -INFINITY, q->own_ceiling = INFINITY;
    q->n_shortlisted = 0;
    collector_begin(&q->ceilings, q->collector.query, index->norm);
    update_threshold(q);
}

/* Drops the rows whose scores no longer pass the threshold, and measures the rest if more than
 * `room`. */
KERNEL void trim_shortlist(sparse_query *q, int64_t room) {
    tighten_bound(&q->ceilings);
    update_threshold(q);
    int64_t kept = 0;
    for (int64_t i = 0; i < q->n_shortlisted; i++) {
        scored_row next = q->shortlist[i];
        q->shortlist[kept] = next;
        kept += next.score > q->threshold;
    }
    q->n_shortlisted = kept > room ? 0 : kept;
    if (kept > room) measure_rows(q, q->shortlist, kept);
    update_threshold(q);
}

/* Lists the rows in `mask`, whose scores are above the threshold. `rows` holds BLOCK. */
KERNEL void shortlist(sparse_query *q, const float *scores, uint32_t mask, const int32_t *rows) {
    if (has_filter(q->collector.question) && !(mask = without_excluded(&q->collector, mask, rows)))
        return;
    if (q->n_shortlisted + BLOCK > q->shared->shortlist_size)
        trim_shortlist(q, q->shared->shortlist_size / 2);
    double ceilings[BLOCK] = {0};
    uint32_t lower = 0;
    for (; mask; mask &= mask - 1) {
        int lane = lowest_bit(mask);
        if (q->shared->index->earlier_duplicates[rows[lane]] >= q->shared->enough_duplicates)
            continue;
        q->shortlist[q->n_shortlisted++] = (scored_row){rows[lane], scores[lane]};
        if (UNLIKELY(scores[lane] < -LARGEST_GAPS / 4)) continue;
        /* A size term of -infinity, on either side, makes this infinite or NaN. */
        double of_row = q->row_error * fabsf(q->shared->index->size_terms[rows[lane]]);
        double ceiling = (q->own_ceiling + of_row - scores[lane]) * q->stretch;
        ceilings[lane] = ceiling < INFINITY ? ceiling : INFINITY;
        lower |= (uint32_t)(ceilings[lane] < q->ceilings.bound) << lane;
    }
    if (!lower || q->collector.question->goal != KD_NEAREST) return;
    q->ceilings.offer(&q->ceilings, ceilings, lower, rows);
    update_threshold(q);
}

#endif
