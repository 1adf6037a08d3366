/* Ruling rows out from the sketch.
 *
 * In the sketch's units, half a squared distance is h = E - q.x + G. Here G is half the sum of
 * squared differences in the large columns, q.x is the product over the other columns, and E is the
 * sum of the two vectors' half squares over those. As |q.x| <= E, G is at most h. A row's score is
 *
 *     score = q.x - G - shrink * row's half square
 *
 * Let the query have n terms, and u = 2^-24. In float32, q.x - G is within 2 (n + 4) u (E + G) of
 * the truth, in any order of summing, while n u <= 1/2. Rounding the half squares, the score, the
 * threshold and `shrink` adds less than 16 u (E + h). The float64 value that decides (exact.h) is
 * off by under 2^-47 m h, for m entries in the longest vector. So with an allowance
 * a = 2 (n + 16) u + 2^-47 m, and shrink = 1 - a, the error is below a (E + h), and
 *
 *     h >= shrink * (shrink * query's half square - score - SLACK)
 *     h <= ((1 + a) * query's half square + 2 a * row's half square - score + SLACK) / shrink
 *
 * SLACK covers the coordinates and half squares that were too small to keep. The first line gives
 * the threshold that a score must pass, and the second is the row's ceiling.
 *
 * Measuring a row costs a hundred times as much as scoring it. So rows wait on a shortlist, while
 * the k-th lowest ceiling stands in for the bound. In the end little more than k are measured.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_SPARSE_SHORTLIST_H
#define KD_SPARSE_SHORTLIST_H

#include "sparse/exact.h"

#define SLACK 0x1p-70
#define MOST_TERMS (1 << 20)
/* 2 G is cut off here, to fit a float32. That keeps the threshold true, but not the ceiling. */
#define LARGEST_GAPS 0x1p120

/* Only rows whose score is above the threshold can be part of the answer. */
INLINE void update_threshold(sparse_query *q) {
    const kd_collector *c = &q->collector;
    double bound = -INFINITY;
    if (c->bound > -INFINITY) {
        double reach = collector_reach(c) * q->shared->index->scale;
        bound = MIN(reach * reach / 2, q->ceilings.bound);
    }
    double threshold = q->shrink * q->half_square - bound / q->shrink - 2 * SLACK;
    q->threshold = threshold > -FLT_MAX ? (float)threshold : -INFINITY;
}

/* Starts an empty shortlist, for a query that has been sketched. */
INLINE void begin_shortlist(sparse_query *q) {
    int64_t n_terms = q->n_terms + q->n_lists;
    int64_t longest = q->shared->index->longest_row + q->vector.size;
    double allowance =
        (double)(MIN(n_terms, MOST_TERMS) + 16) * 0x1p-23 + (double)longest * 0x1p-47;
    q->shrink = (float)(1 - allowance);
    if (n_terms >= MOST_TERMS) q->half_square = -INFINITY;
    q->n_shortlisted = 0;
    collector_begin(&q->ceilings, q->collector.query, KD_L2);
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
    if (q->n_shortlisted + BLOCK > q->shared->shortlist_size)
        trim_shortlist(q, q->shared->shortlist_size / 2);
    const double widened = 2 - (double)q->shrink, doubled_allowance = 2 - 2 * (double)q->shrink;
    const double inverse_shrink = 1 / (double)q->shrink;
    double ceilings[BLOCK] = {0};
    uint32_t lower = 0;
    for (; mask; mask &= mask - 1) {
        int lane = lowest_bit(mask);
        if (q->shared->index->earlier_duplicates[rows[lane]] >= q->shared->enough_duplicates)
            continue;
        q->shortlist[q->n_shortlisted++] = (scored_row){rows[lane], scores[lane]};
        if (UNLIKELY(scores[lane] < -LARGEST_GAPS / 4)) continue;
        /* A half square of -infinity, on either side, makes this infinite or NaN. */
        double of_row = doubled_allowance * fabsf(q->shared->index->half_squares[rows[lane]]);
        ceilings[lane] =
            (widened * fabs(q->half_square) + of_row - scores[lane] + 2 * SLACK) * inverse_shrink;
        lower |= (uint32_t)(ceilings[lane] < q->ceilings.bound) << lane;
    }
    if (!lower || q->collector.question->goal != KD_NEAREST) return;
    q->ceilings.offer(&q->ceilings, ceilings, lower, rows);
    update_threshold(q);
}

#endif
