/* Taking a batch of queries through all the rows, strip by strip, while each is in the cache. */
#ifndef KD_SCAN_SWEEP_H
#define KD_SCAN_SWEEP_H

#include "scan/estimate.h"
#include "scan/hits.h"
#include "scan/zeros.h"

#define REVIEW_GROWTH 4 /* shortlists are shortened when the rows seen grow by this factor */

/* What measuring a row costs relative to doing so for many queries at once. */
#define BLOCK_SPEEDUP 3

/* Measures every row of the strip for every query of the batch. */
KERNEL void measure_strip(scanner *s, active_query *const *batch, int size, strip where) {
    for (int64_t block = where.first; size && block < where.first + where.n_blocks; block++) {
        int32_t rows[BLOCK];
        const uint32_t present = rows_of_block(s, block, rows);
        transpose_rows(&s->rows, rows, BLOCK, 0, s->rows.points.dims, s->columns);
        if (!keep_going(s, BLOCK * s->row_work / BLOCK_SPEEDUP)) return;
        for (int i = 0; i < size; i++) {
            if (follows_k_copies(&batch[i]->collector, rows[0])) continue;
            if (!keep_going(s, BLOCK * s->row_work / BLOCK_SPEEDUP)) return;
            offer_columns(&batch[i]->collector, &batch[i]->probe, s->columns, present, rows);
        }
    }
}

/* Estimates pay where a few queries want a small share of the rows. */
INLINE bool should_estimate(const scanner *s, const active_query *q, int size) {
    const bool is_plain = (q->probe.norm == KD_L1 || q->probe.norm == KD_L2) && !q->probe.period;
    return is_plain && size >= FEWEST_ESTIMATED &&
           4 * rows_for_bound(q) + 2 * BLOCK <= s->rows.points.count;
}

/* Offers the batch the rows of a strip without the help of codes. */
KERNEL void offer_unscreened(scanner *s, active_query *const *batch, int size, strip where) {
    const int64_t end = where.first + where.n_blocks;
    for (int64_t first = where.first; first < end && s->status == KD_OK; first += ESTIMATE_BLOCKS) {
        const strip part = {first, (int)MIN(end - first, ESTIMATE_BLOCKS)};
        if (!should_estimate(s, batch[0], size)) {
            measure_strip(s, batch, size, part);
            continue;
        }
        active_query *failed[BATCH_QUERIES];
        int n_failed = 0;
        estimate_strip(s, batch, size, part);
        for (int i = 0; i < size && s->status == KD_OK; i++)
            if (!offer_estimated(s, batch[i], i, part.n_blocks)) failed[n_failed++] = batch[i];
        measure_strip(s, failed, n_failed, part);
    }
    for (int i = 0; s->codes && i < size; i++) tighten_limit(s, batch[i]);
}

/* Moves queries from the batch to the end of the queue, and returns the batch's new size. Those
 * that the screen fails can then share one costly reading of all the points. */
INLINE int postpone(scanner *s, active_query **batch, int size, active_query *const *failed,
                    int n_failed) {
    int kept = 0;
    for (int i = 0, next = 0; i < size; i++) {
        if (next < n_failed && batch[i] == failed[next]) {
            s->queue[s->n_queued++] = failed[next++]->collector.query;
        } else {
            batch[kept++] = batch[i];
        }
    }
    return kept;
}

/* Returns how many of the batch have seen all rows. The others are postponed. */
KERNEL int scan_rows(scanner *s, active_query **batch, int size) {
    const kd_codes *codes = s->codes;
    int64_t next_review = 0;
    for (strip where = strip_from(s, 0); where.n_blocks && s->status == KD_OK;) {
        active_query *unscreened[BATCH_QUERIES];
        if (s->guessing && !totals_predict(s, batch[0]->collector.question))
            s->rank = rank_to_guess(s, batch[0], where.first + where.n_blocks);
        const first_strip_plan how =
            codes && !where.first ? plan_first_strip(s, batch[0], where) : (first_strip_plan){0};
        if (!where.first) next_review = REVIEW_GROWTH * where.n_blocks;
        if (how.guess) next_review = next_review * rows_for_bound(batch[0]) / how.rank;
        /* Making a strip's codes again takes longer than measuring it for one query. */
        const bool screens = codes && (size > 1 || where.first < codes->n_kept_blocks);
        int n_unscreened = screens ? screen_strip(s, batch, size, where, how, unscreened) : size;
        if (s->first_try && !where.first && 2 * n_unscreened < size)
            size = postpone(s, batch, size, unscreened, n_unscreened);
        else if (n_unscreened)
            offer_unscreened(s, screens ? unscreened : batch, n_unscreened, where);
        where = strip_from(s, where.first + where.n_blocks);
        const bool last = !where.n_blocks;
        /* Near the end a tighter bound would come too late to pay for itself. */
        if (codes && (last || (where.first >= next_review && 2 * where.first < codes->n_blocks))) {
            for (int i = 0; i < size; i++) shorten_list(s, batch[i], last ? 0 : s->room);
            next_review = REVIEW_GROWTH * where.first;
        }
    }
    return size;
}

/* The same under KD_INNER. A limit holds for one strip, so no row stays on a shortlist beyond it.
 */
KERNEL void scan_longest_first(scanner *s, active_query *const *batch, int size) {
    active_query *searching[BATCH_QUERIES], *unscreened[BATCH_QUERIES];
    int n_directed = 0;
    for (int i = 0; i < size; i++) {
        if (batch[i]->length == 0)
            offer_zeros(s, batch[i], NULL, 0);
        else
            searching[n_directed++] = batch[i];
    }
    size = n_directed;
    for (strip where = strip_from(s, 0); where.n_blocks && s->status == KD_OK;
         where = strip_from(s, where.first + where.n_blocks)) {
        s->lengths = lengths_in(s, where);
        if (s->lengths.longest == 0) {
            for (int i = 0; i < size; i++)
                offer_zeros(s, searching[i], s->order, first_place_of(s, where.first));
            return;
        }
        int kept = 0;
        for (int i = 0; i < size; i++) {
            update_limit(s, searching[i]);
            if (searching[i]->limit >= 0) searching[kept++] = searching[i];
        }
        if (!(size = kept)) return;
        const first_strip_plan how =
            where.first ? (first_strip_plan){0} : plan_first_strip(s, searching[0], where);
        measure_strip(s, unscreened, screen_strip(s, searching, size, where, how, unscreened),
                      where);
        for (int i = 0; i < size; i++) {
            shorten_list(s, searching[i], 0);
            tighten_bound(&searching[i]->collector);
        }
    }
}

#endif
