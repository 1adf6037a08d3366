/* Answering queries in batches. A batch meets the rows strip by strip, while the strip is in the
 * cache. */
#ifndef KD_SCAN_SEARCH_H
#define KD_SCAN_SEARCH_H

#include "scan/workspace.h"

#define BATCH_QUERIES (32 * TILE_QUERIES)
#define BATCH_BYTES (1 << 24)
#define STRIP_BYTES (1 << 18)
#define FIRST_STRIP_BLOCKS 64
#define REVIEW_GROWTH 4 /* shortlists are shortened when the rows seen grow by this factor */

/* What measuring a row costs relative to doing so for many queries at once. */
#define BLOCK_SPEEDUP 3

/* Measures every row of the strip for every query of the batch. */
KERNEL void measure_strip(scanner *s, active_query *const *batch, int size, strip where) {
    const kd_points *points = &s->points;
    for (int64_t block = where.first; block < where.first + where.n_blocks; block++) {
        int32_t first_row = first_row_of(s, block), rows[BLOCK];
        const uint32_t present = present_lanes(s, first_row);
        const int32_t last_lane = count_bits(present) - 1;
        for (int lane = 0; lane < BLOCK; lane++) rows[lane] = first_row + MIN(lane, last_lane);
        transpose_rows(points, rows, BLOCK, s->columns);
        if (!keep_going(s, BLOCK * s->row_work / BLOCK_SPEEDUP)) return;
        for (int i = 0; i < size; i++) {
            if (is_settled(&batch[i]->collector, first_row)) continue;
            if (!keep_going(s, BLOCK * s->row_work / BLOCK_SPEEDUP)) return;
            offer_columns(&batch[i]->collector, &batch[i]->probe, s->columns, present, rows);
        }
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
    const int64_t n_blocks = (s->points.count + BLOCK - 1) / BLOCK;
    const int64_t fitting = codes ? STRIP_BYTES / (codes->row_bytes * BLOCK) : STRIP_BLOCKS;
    const int64_t longest = MAX(MIN(fitting, STRIP_BLOCKS), 8);
    int64_t next_review = 0;
    for (strip where = {0, 0}; where.first < n_blocks && s->status == KD_OK;) {
        int64_t length = where.first ? longest : MIN(longest, FIRST_STRIP_BLOCKS);
        where.n_blocks = (int)MIN(length, n_blocks - where.first);
        active_query *unscreened[BATCH_QUERIES];
        const first_strip_plan how =
            codes && !where.first ? plan_first_strip(s, batch[0], where) : (first_strip_plan){0};
        if (!where.first) next_review = REVIEW_GROWTH * where.n_blocks;
        if (how.guess) next_review = next_review * rows_for_bound(batch[0]) / how.rank;
        int n_unscreened = codes ? screen_strip(s, batch, size, where, how, unscreened) : size;
        if (s->first_try && !where.first && 2 * n_unscreened < size)
            size = postpone(s, batch, size, unscreened, n_unscreened);
        else if (n_unscreened)
            measure_strip(s, codes ? unscreened : batch, n_unscreened, where);
        where.first += where.n_blocks;
        bool last = where.first == n_blocks;
        /* Near the end a tighter bound would come too late to pay for itself. */
        if (codes && (last || (where.first >= next_review && 2 * where.first < n_blocks))) {
            for (int i = 0; i < size; i++) shorten_list(s, batch[i], last ? 0 : s->room);
            next_review = REVIEW_GROWTH * where.first;
        }
    }
    return size;
}

/* Scans until every query has its answer, which takes a second pass if squares left their range,
 * or is back on the queue. */
KERNEL void answer_batch(scanner *s, active_query **batch, int size) {
    while (size && s->status == KD_OK) {
        size = scan_rows(s, batch, size);
        int n_again = 0;
        for (int i = 0; i < size && s->status == KD_OK; i++) {
            active_query *q = batch[i];
            if (q->limit > q->guess) {
                s->queue[s->n_queued++] = q->collector.query;
            } else if (collector_finish(&q->collector, q->has_tiny)) {
                s->status = q->collector.status;
            } else {
                begin_query(s, q, q->collector.query, KD_L2_WIDE);
                batch[n_again++] = q;
            }
        }
        size = n_again;
    }
}

/* At an extreme scale all squares are 0 or all infinite, and a pass under KD_L2 would be wasted. */
INLINE kd_norm first_norm(const scanner *s, kd_norm norm) {
    const kd_codes *codes = s->by_row ? s->by_row : s->codes;
    bool extreme = codes && (codes->step < TINY_COORDINATE || codes->step > 0x1p500);
    return norm == KD_L2 && extreme ? KD_L2_WIDE : norm;
}

/* Computes the codes of the queries with these numbers. */
KERNEL void encode_queries(scanner *s, active_query *batch, const kd_points *queries,
                           const int64_t *numbers, int count) {
    const kd_codes *codes = s->codes;
    kd_points encoded = {point_at(queries, s->window), queries->dtype, 0, queries->dims};
    if (s->by_row) {
        for (int i = 0; i < count; i++)
            batch[i].row_error =
                s->by_row->error + encode_by_row(s->by_row, queries, numbers[i], batch[i].levels,
                                                 s->projector.clamped + i * queries->dims);
        encoded = project(s->screen, s->projector, count);
    }
    for (int first = 0; first < count; first += VEC_LANES) {
        int32_t rows[VEC_LANES];
        double errors[VEC_LANES];
        for (int lane = 0; lane < VEC_LANES; lane++) {
            int i = MIN(first + lane, count - 1);
            rows[lane] = s->by_row ? i : (int32_t)(numbers[i] - s->window);
        }
        const uint32_t *lanes = encode(codes, true, &encoded, rows, s->columns, errors);
        for (int lane = 0; lane < MIN(count - first, VEC_LANES); lane++) {
            copy_query_code(codes, lanes + lane, batch[first + lane].code);
            batch[first + lane].error = errors[lane] + codes->error;
        }
    }
}

KERNEL void start_query(scanner *s, active_query *q, const kd_points *queries, int64_t number) {
    const kd_metric *metric = &q->collector.question->metric;
    double *query = (double *)q->probe.query;
    const kd_points alone = {point_at(queries, number), queries->dtype, 1, queries->dims};
    q->has_tiny = s->has_tiny;
    if (inspect(&alone, &q->has_tiny) != KD_OK) s->status = KD_NOT_FINITE;
    widen_point(queries, number, query);
    q->probe = probe_for(metric, metric->norm, queries->dims, query, number);
    begin_query(s, q, number, first_norm(s, metric->norm));
}

/* Answers the `n_queries` from s->window, in batches of up to `size`. */
KERNEL void answer_window(scanner *s, active_query *active, int size, const kd_points *queries,
                          int64_t n_queries) {
    const kd_question *question = active->collector.question;
    /* A guess takes the totals of the first strip for distances, of rows that may be neighbours. */
    const bool may_guess = s->codes && s->codes->layout == KD_BYTES && !s->by_row &&
                           s->codes->norm == question->metric.norm && !has_filter(question);
    for (s->n_queued = 0; s->n_queued < n_queries; s->n_queued++)
        s->queue[s->n_queued] = s->window + s->n_queued;
    for (int64_t done = 0; done < s->n_queued && s->status == KD_OK;) {
        active_query *batch[BATCH_QUERIES];
        const int64_t *numbers = s->queue + done;
        s->first_try = done < n_queries;
        s->guessing = s->first_try && may_guess && 4 * (s->n_queued - n_queries) <= done;
        const int count = (int)MIN(size, (s->first_try ? n_queries : s->n_queued) - done);
        if (s->codes) encode_queries(s, active, queries, numbers, count);
        for (int i = 0; i < count; i++) start_query(s, batch[i] = active + i, queries, numbers[i]);
        keep_going(s, count * s->row_work);
        done += count;
        answer_batch(s, batch, count);
    }
}

/* Enough queries to share the reading of the codes. They too should stay in the cache. */
INLINE int batch_size(const kd_codes *codes, size_t query_bytes, int64_t n_queries) {
    int64_t tiles = codes ? 4 + codes->n_rows * codes->row_bytes / (STRIP_BYTES / 4) : 16;
    int64_t affordable = MAX(BATCH_BYTES / (int64_t)query_bytes, 1);
    if (affordable > TILE_QUERIES) affordable -= affordable % TILE_QUERIES;
    return (int)MIN(MIN(tiles * TILE_QUERIES, BATCH_QUERIES), MIN(affordable, n_queries));
}

/* See kd_scan_search. */
KERNEL kd_status search(const kd_rows *rows, const kd_screen *screen, const kd_question *question,
                        const kd_points *queries, int64_t start, int64_t stop, kd_poll *poll) {
    const int64_t n_rows = rows->points.count, dims = rows->points.dims;
    const int64_t k = question->goal == KD_NEAREST ? MIN(question->k, n_rows) : 0;
    scanner s = {.points = rows->points,
                 .has_tiny = rows->has_tiny,
                 .screen = screen,
                 .codes = screen ? &screen->tiled : NULL,
                 .by_row = screen && screen->n_components ? &screen->by_row : NULL,
                 .poll = poll,
                 .steps_per_unit = screen ? steps_per_unit(&screen->tiled, &question->metric) : 1,
                 .row_work = (dims + 16) * (question->metric.norm == KD_LP ? 8 : 1)};
    s.room = (s.by_row ? 4096 : 1024) + 8 * k;
    kd_arena each = {0}, all = {0};
    allot_query(&s, &(active_query){0}, &each);
    const int size =
        batch_size(s.codes, arena_size(each) + 4 * (size_t)k * sizeof(kd_candidate), stop - start);
    allot_scanner(&s, size, stop - start, &all);
    carve(&all, size, arena_size(each));
    void *memory = allocate(&all);
    if (!memory) return KD_NO_MEMORY;

    active_query *active = allot_scanner(&s, size, stop - start, &all);
    int n_open = 0;
    for (; n_open < size && s.status == KD_OK; n_open++) {
        allot_query(&s, active + n_open, &all);
        if (!collector_open(&active[n_open].collector, question, n_rows, poll, NULL))
            s.status = KD_NO_MEMORY;
    }
    for (s.window = start; s.window < stop && s.status == KD_OK; s.window += WINDOW_QUERIES)
        answer_window(&s, active, size, queries, MIN(stop - s.window, WINDOW_QUERIES));
    for (int i = 0; i < n_open; i++) collector_close(&active[i].collector);
    free(memory);
    return s.status;
}

#endif
