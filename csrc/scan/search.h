/* Answering queries in batches: reading and encoding them, and trying again where that is needed.
 */
#ifndef KD_SCAN_SEARCH_H
#define KD_SCAN_SEARCH_H

#include "scan/pairs.h"
#include "scan/sweep.h"
#include "scan/workspace.h"

#define BATCH_BYTES (1 << 24)

/* Scans until every query has its answer, which takes a second pass if squares left their range,
 * or is back on the queue. */
KERNEL void answer_batch(scanner *s, active_query **batch, int size) {
    s->rank = 0;
    while (size && s->status == KD_OK) {
        if (s->order)
            scan_longest_first(s, batch, size);
        else if (s->lists && s->first_try)
            for (int i = 0; i < size; i++) measure_paired(s, batch[i]);
        else
            size = scan_rows(s, batch, size);
        int n_again = 0;
        for (int i = 0; i < size && s->status == KD_OK; i++) {
            active_query *q = batch[i];
            if (q->limit > q->guess || collector_reach(&q->collector) > q->reach_guess) {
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

KERNEL void read_query(scanner *s, active_query *q, const kd_points *queries, int64_t number) {
    const kd_metric *metric = &q->collector.question->metric;
    const kd_points alone = {point_at(queries, number), queries->dtype, 1, queries->dims};
    q->has_tiny = s->rows.has_tiny;
    if (inspect(&alone, &q->has_tiny) != KD_OK) s->status = KD_NOT_FINITE;
    if (alone.dtype != KD_FLOAT64) widen_point(&alone, 0, q->widened);
    const double *query = alone.dtype == KD_FLOAT64 ? alone.coordinates : q->widened;
    q->probe = probe_for(metric, metric->norm, queries->dims, query, number);
}

/* Computes the codes of the queries with these numbers, which have been read. */
KERNEL void encode_queries(scanner *s, active_query *batch, const kd_points *queries,
                           const int64_t *numbers, int count) {
    const kd_codes *codes = s->codes;
    const int64_t dims = queries->dims;
    /* Query i is row rows[i] of `encoded`: at first the window, and then any matrix made from it.
     */
    kd_rows encoded =
        plain_rows((kd_points){point_at(queries, s->window), queries->dtype, 0, dims});
    int32_t rows[BATCH_QUERIES + VEC_LANES];
    for (int i = 0; i < count; i++) rows[i] = (int32_t)(numbers[i] - s->window);
    if (s->order) {
        for (int i = 0; i < count; rows[i] = i, i++)
            batch[i].length = find_direction(batch[i].probe.query, dims, s->directions + i * dims);
        encoded = plain_rows((kd_points){s->directions, KD_FLOAT64, count, dims});
    }
    if (s->by_row) {
        for (int i = 0; i < count; rows[i] = i, i++)
            batch[i].row_error =
                s->by_row->error + encode_by_row(s->by_row, &encoded, rows[i], batch[i].levels,
                                                 s->projector.clamped + i * dims, NULL);
        encoded = project(s->screen, s->projector, count);
    }
    for (int lane = 0; lane < VEC_LANES; lane++) rows[count + lane] = rows[0];
    for (int first = 0; first < count; first += VEC_LANES) {
        double errors[VEC_LANES];
        const uint32_t *lanes = encode(codes, true, &encoded, rows + first, s->columns, errors);
        for (int lane = 0; lane < MIN(count - first, VEC_LANES); lane++) {
            copy_query_code(codes, lanes + lane, batch[first + lane].code);
            batch[first + lane].error = errors[lane] + codes->error;
        }
    }
}

/* Answers the `n_queries` from s->window, in batches of up to `size`. */
KERNEL void answer_window(scanner *s, active_query *active, int size, const kd_points *queries,
                          int64_t n_queries) {
    const kd_question *question = active->collector.question;
    const bool may_guess = s->codes && !s->order && question->goal == KD_NEAREST;
    for (s->n_queued = 0; s->n_queued < n_queries; s->n_queued++)
        s->queue[s->n_queued] = s->window + s->n_queued;
    for (int64_t done = 0; done < s->n_queued && s->status == KD_OK;) {
        active_query *batch[BATCH_QUERIES];
        const int64_t *numbers = s->queue + done;
        s->first_try = done < n_queries;
        s->guessing = s->first_try && may_guess && 4 * (s->n_queued - n_queries) <= done;
        const int count = (int)MIN(size, (s->first_try ? n_queries : s->n_queued) - done);
        for (int i = 0; i < count; i++) read_query(s, batch[i] = active + i, queries, numbers[i]);
        if (s->codes) encode_queries(s, active, queries, numbers, count);
        for (int i = 0; i < count; i++)
            begin_query(s, batch[i], numbers[i], first_norm(s, question->metric.norm));
        keep_going(s, count * s->row_work);
        done += count;
        answer_batch(s, batch, count);
    }
}

/* Enough queries to share the reading of the codes. They too should stay in the cache. */
INLINE int batch_size(const kd_codes *codes, size_t query_bytes, int64_t n_queries) {
    int64_t tiles = codes ? 4 + codes->n_rows * codes->row_bytes / (STRIP_BYTES / 4) : 32;
    int64_t affordable = MAX(BATCH_BYTES / (int64_t)query_bytes, 1);
    if (affordable > TILE_QUERIES) affordable -= affordable % TILE_QUERIES;
    return (int)MIN(MIN(tiles * TILE_QUERIES, BATCH_QUERIES), MIN(affordable, n_queries));
}

/* See kd_scan_search. */
KERNEL kd_status search(const kd_rows *rows, const kd_screen *screen, const kd_shortlists *lists,
                        const kd_question *question, const kd_points *queries, int64_t start,
                        int64_t stop, kd_poll *poll) {
    const int64_t n_rows = rows->points.count, dims = rows->points.dims;
    const int64_t k = question->goal == KD_NEAREST ? MIN(question->k, n_rows) : 0;
    scanner s = {.rows = *rows,
                 .screen = screen,
                 .codes = screen ? &screen->tiled : NULL,
                 .by_row = screen && screen->n_components ? &screen->by_row : NULL,
                 .order = screen ? screen->order : NULL,
                 .lists = lists,
                 .poll = poll,
                 .steps_per_unit = screen ? steps_per_unit(&screen->tiled, &question->metric) : 1,
                 .row_work = (dims + 16) * (question->metric.norm == KD_LP ? 8 : 1)};
    s.measures_all = question->goal != KD_NEAREST && stop - start >= BLOCK &&
                     (question->metric.norm == KD_L1 || question->metric.norm == KD_L2);
    s.room = (s.by_row ? 4096 : 1024) + 8 * k;
    kd_arena each = {0}, all = {0};
    allot_query(&s, &(active_query){0}, queries, &each);
    take(&each, s.order ? dims : 0, sizeof *s.directions);
    const int size =
        batch_size(s.codes, arena_size(each) + 4 * (size_t)k * sizeof(kd_candidate), stop - start);
    allot_scanner(&s, size, stop - start, &all);
    carve(&all, size, arena_size(each));
    void *memory = allocate(&all);
    if (!memory) return KD_NO_MEMORY;

    active_query *active = allot_scanner(&s, size, stop - start, &all);
    int n_open = 0;
    for (; n_open < size && s.status == KD_OK; n_open++) {
        allot_query(&s, active + n_open, queries, &all);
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
