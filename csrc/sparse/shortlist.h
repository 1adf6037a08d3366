/* Ruling rows out from the sketch.
 *
 * In the sketch's units, half a squared distance is E - q.x, where E is the sum of the two vectors'
 * energies. Let the query have n terms, and u = 2^-24. The float32 value of q.x is within
 * 2 (n + 3) u |q||x| <= 2 (n + 3) u E of the truth, in any order of summing, while n u <= 1/2.
 * Rounding the energies, the score, the threshold and `shrink` adds less than 12 u E. The float64
 * value that decides is off by under (4m + 8) 2^-52 E, for m entries in the longest vector. So with
 * an allowance a = 2 (n + 16) u + m 2^-50, and shrink = 1 - a, the half value lies between
 *
 *     floor = shrink * query's energy - score - SLACK, where score = q.x - shrink * row's energy
 *     ceiling = floor + 2 a E + 2 SLACK
 *
 * SLACK covers the coordinates and energies that were too small to keep.
 *
 * Measuring a row costs a hundred times as much as scoring it. So rows wait on a shortlist, while
 * the k-th lowest ceiling stands in for the bound. In the end little more than k are measured. */

#define SLACK 0x1p-50
#define MOST_TERMS (1 << 22)

/* Only rows whose score is above the threshold can be part of the answer. */
INLINE void update_threshold(sparse_query *q) {
    const kd_collector *c = &q->collector;
    double bound = -INFINITY;
    if (c->bound > -INFINITY) {
        double reach = collector_reach(c) * q->shared->index->scale;
        bound = MIN(reach * reach / 2, q->ceilings.bound);
    }
    double threshold = q->shrink * q->energy - bound - 2 * SLACK;
    q->threshold = threshold > -FLT_MAX ? (float)threshold : -INFINITY;
}

/* `squares` is the sum of squares of the query's sketch. */
INLINE void begin_shortlist(sparse_query *q, double squares) {
    int64_t n_terms = q->n_terms + q->n_lists;
    int64_t longest = MAX(q->shared->index->longest_row, q->vector.size);
    double allowance =
        (double)(MIN(n_terms, MOST_TERMS) + 16) * 0x1p-23 + (double)longest * 0x1p-50;
    q->shrink = (float)(1 - allowance);
    q->energy = n_terms < MOST_TERMS ? energy_of(squares) : -INFINITY;
    q->n_listed = 0;
    collector_begin(&q->ceilings, q->collector.query, KD_L2);
    update_threshold(q);
}

/* Drops the rows that the threshold has overtaken, and measures the rest if more than `room`. */
KERNEL void review(sparse_query *q, int64_t room) {
    tighten_bound(&q->ceilings);
    update_threshold(q);
    int64_t kept = 0;
    for (int64_t i = 0; i < q->n_listed; i++) {
        listed_row next = q->shortlist[i];
        q->shortlist[kept] = next;
        kept += next.score > q->threshold;
    }
    q->n_listed = kept > room ? 0 : kept;
    if (kept > room) measure_rows(q, q->shortlist, kept);
    update_threshold(q);
}

/* Lists the rows in `mask`, whose scores are above the threshold. `rows` holds BLOCK. */
KERNEL void shortlist(sparse_query *q, const float *scores, uint32_t mask, const int32_t *rows) {
    if (q->n_listed + BLOCK > q->shared->shortlist_size) review(q, q->shared->shortlist_size / 2);
    const double widened = 2 - (double)q->shrink, doubled_allowance = 2 - 2 * (double)q->shrink;
    double ceilings[BLOCK] = {0};
    uint32_t lower = 0;
    for (; mask; mask &= mask - 1) {
        int lane = lowest_bit(mask);
        if (q->shared->index->earlier_twins[rows[lane]] >= q->shared->enough_twins) continue;
        q->shortlist[q->n_listed++] = (listed_row){rows[lane], scores[lane]};
        /* An energy of -infinity, on either side, makes this infinite or NaN. */
        ceilings[lane] = widened * fabs(q->energy) - scores[lane] + 2 * SLACK +
                         doubled_allowance * fabsf(q->shared->index->energies[rows[lane]]);
        lower |= (uint32_t)(ceilings[lane] < q->ceilings.bound) << lane;
    }
    if (!lower || q->collector.question->goal != KD_NEAREST) return;
    q->ceilings.offer(&q->ceilings, ceilings, lower, rows);
    update_threshold(q);
}
