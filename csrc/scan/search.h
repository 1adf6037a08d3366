/* Answering queries in batches. A batch meets the rows strip by strip, while the strip is in the
 * cache. */
#define BATCH_QUERIES (32 * TILE_QUERIES)
#define BATCH_BYTES (1 << 24)
#define STRIP_BYTES (1 << 18)
#define FIRST_STRIP_BLOCKS 64
#define REVIEW_GROWTH 4 /* shortlists are reviewed when the rows seen have grown by this factor */

/* What measuring a row costs relative to doing so for many queries at once. */
#define BLOCK_SPEEDUP 3

KERNEL void measure_strip(scanner *s, seeker *const *batch, int size, strip where) {
    const kd_points *points = &s->scan->points;
    for (int64_t block = where.first; block < where.first + where.n_blocks; block++) {
        int32_t first_row = first_row_of(s->scan, block), rows[BLOCK];
        const uint32_t present = present_lanes(s->scan, first_row);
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
    for (int i = 0; s->scan->codes && i < size; i++) tighten_limit(s, batch[i]);
}

/* Moves queries from the batch to the end of the queue, and returns the batch's new size. Those
 * that the filter fails can then share one costly reading of all the points. */
INLINE int postpone(scanner *s, seeker **batch, int size, seeker *const *failed, int n_failed) {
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
KERNEL int scan_rows(scanner *s, seeker **batch, int size) {
    const kd_codes *codes = s->scan->codes;
    const int64_t n_blocks = (s->scan->points.count + BLOCK - 1) / BLOCK;
    const int64_t fitting = codes ? STRIP_BYTES / (codes->row_bytes * BLOCK) : STRIP_BLOCKS;
    const int64_t longest = MAX(MIN(fitting, STRIP_BLOCKS), 8);
    int64_t next_review = 0;
    for (strip where = {0, 0}; where.first < n_blocks && s->status == KD_OK;) {
        int64_t length = where.first ? longest : MIN(longest, FIRST_STRIP_BLOCKS);
        where.n_blocks = (int)MIN(length, n_blocks - where.first);
        seeker *unfiltered[BATCH_QUERIES];
        const opening how = codes && !where.first ? opening_for(s, batch[0], where) : (opening){0};
        if (!where.first) next_review = REVIEW_GROWTH * where.n_blocks;
        if (how.guess) next_review = next_review * promising(batch[0]) / how.rank;
        int n_unfiltered = codes ? filter_strip(s, batch, size, where, how, unfiltered) : size;
        if (s->first_try && !where.first && 2 * n_unfiltered < size)
            size = postpone(s, batch, size, unfiltered, n_unfiltered);
        else if (n_unfiltered)
            measure_strip(s, codes ? unfiltered : batch, n_unfiltered, where);
        where.first += where.n_blocks;
        bool last = where.first == n_blocks;
        /* Near the end a tighter bound would come too late to pay for itself. */
        if (codes && (last || (where.first >= next_review && 2 * where.first < n_blocks))) {
            for (int i = 0; i < size; i++) review(s, batch[i], last ? 0 : s->room);
            next_review = REVIEW_GROWTH * where.first;
        }
    }
    return size;
}

/* Scans until every query has its answer, which takes a second pass if squares left their range,
 * or is back on the queue. */
KERNEL void answer_batch(scanner *s, seeker **batch, int size) {
    while (size && s->status == KD_OK) {
        size = scan_rows(s, batch, size);
        int n_again = 0;
        for (int i = 0; i < size && s->status == KD_OK; i++) {
            seeker *q = batch[i];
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
    const kd_codes *codes = s->scan->second_opinion ? s->scan->second_opinion : s->scan->codes;
    bool extreme = codes && (codes->step < TINY_COORDINATE || codes->step > 0x1p500);
    return norm == KD_L2 && extreme ? KD_L2_WIDE : norm;
}

/* Encodes `count` queries, at most VEC_LANES, where the images start with query `start`. */
KERNEL void encode_queries(scanner *s, seeker *queries, const int64_t *numbers, int count,
                           int64_t start) {
    const kd_codes *codes = s->scan->codes;
    int32_t rows[VEC_LANES];
    double errors[VEC_LANES];
    for (int i = 0; i < VEC_LANES; i++) rows[i] = (int32_t)(numbers[MIN(i, count - 1)] - start);
    const uint32_t *lanes = encode(codes, true, &s->scan->images, rows, s->columns, errors);
    for (int i = 0; i < count; i++) {
        copy_query_code(codes, lanes + i, queries[i].code);
        queries[i].error = errors[i] + codes->error;
    }
}

KERNEL void start_query(scanner *s, seeker *q, const kd_points *queries, int64_t number) {
    const kd_scan *scan = s->scan;
    const kd_metric *metric = &q->collector.question->metric;
    double *query = (double *)q->probe.query;
    const kd_points alone = {point_at(queries, number), queries->dtype, 1, queries->dims};
    q->has_tiny = scan->has_tiny;
    if (inspect(&alone, &q->has_tiny) != KD_OK) s->status = KD_NOT_FINITE;
    widen_point(queries, number, query);
    q->probe = probe_for(metric, metric->norm, queries->dims, query, number);
    if (scan->second_opinion)
        q->second_error = encode_by_row(scan->second_opinion, queries, number, q->levels) +
                          scan->second_opinion->error;
    begin_query(s, q, number, first_norm(s, metric->norm));
}

/* Enough queries to share the reading of the codes. They too should stay in the cache. */
INLINE int batch_size(const kd_codes *codes, size_t query_bytes, int64_t n_queries) {
    int64_t tiles = codes ? 4 + codes->n_rows * codes->row_bytes / (STRIP_BYTES / 4) : 16;
    int64_t affordable = MAX(BATCH_BYTES / (int64_t)query_bytes, 1);
    if (affordable > TILE_QUERIES) affordable -= affordable % TILE_QUERIES;
    return (int)MIN(MIN(tiles * TILE_QUERIES, BATCH_QUERIES), MIN(affordable, n_queries));
}

KERNEL kd_status search(const kd_scan *scan, const kd_question *question, const kd_points *queries,
                        int64_t start, int64_t stop, kd_poll *poll) {
    const int64_t n_rows = scan->points.count, dims = scan->points.dims;
    const int64_t n_queries = stop - start;
    const bool totals_predict = scan->codes && scan->codes->layout == KD_BYTES &&
                                !scan->second_opinion &&
                                scan->codes->norm == question->metric.norm && !question->hidden;
    const int64_t k = question->goal == KD_NEAREST ? MIN(question->k, n_rows) : 0;
    scanner s = {.scan = scan,
                 .poll = poll,
                 .steps_per_unit = scan->codes ? steps_per_unit(scan->codes, &question->metric) : 1,
                 .row_work = (dims + 16) * (question->metric.norm == KD_LP ? 8 : 1),
                 .room = (scan->second_opinion ? 4096 : 1024) + 8 * k};
    arena each = {0}, shared = {0};
    equip_seeker(&s, &(seeker){0}, &each);
    const int size =
        batch_size(scan->codes, each.used + 4 * (size_t)k * sizeof(kd_candidate), n_queries);
    equip_scanner(&s, size, n_queries, &shared);
    char *memory = malloc(CACHE_LINE + shared.used + (size_t)size * each.used);
    if (!memory) return KD_NO_MEMORY;

    arena aligned = {memory, CACHE_LINE - (uintptr_t)memory % CACHE_LINE};
    seeker *seekers = equip_scanner(&s, size, n_queries, &aligned);
    int n_open = 0;
    for (; n_open < size && s.status == KD_OK; n_open++) {
        equip_seeker(&s, seekers + n_open, &aligned);
        if (!collector_open(&seekers[n_open].collector, question, n_rows, poll, NULL))
            s.status = KD_NO_MEMORY;
    }
    for (int64_t number = start; number < stop; number++) s.queue[s.n_queued++] = number;
    for (int64_t done = 0; done < s.n_queued && s.status == KD_OK;) {
        seeker *batch[BATCH_QUERIES];
        const int64_t *numbers = s.queue + done;
        s.first_try = done < n_queries;
        s.guessing = s.first_try && totals_predict && 4 * (s.n_queued - n_queries) <= done;
        const int count = (int)MIN(size, (s.first_try ? n_queries : s.n_queued) - done);
        for (int i = 0; scan->codes && i < count; i += VEC_LANES)
            encode_queries(&s, seekers + i, numbers + i, MIN(count - i, VEC_LANES), start);
        for (int i = 0; i < count; i++)
            start_query(&s, batch[i] = seekers + i, queries, numbers[i]);
        keep_going(&s, count * s.row_work);
        done += count;
        answer_batch(&s, batch, count);
    }
    for (int i = 0; i < n_open; i++) collector_close(&seekers[i].collector);
    free(memory);
    return s.status;
}
