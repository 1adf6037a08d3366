/* Answering queries in batches. A batch meets the rows strip by strip, while the strip is in the
 * cache, and the first strips are short because the bounds change fastest then. */
#define BATCH_QUERIES (16 * TILE_QUERIES)
#define BATCH_BYTES (1 << 24)
#define STRIP_BYTES (1 << 17)
#define STRIP_ROWS (STRIP_BLOCKS * BLOCK)
#define REVIEW_GROWTH 3 /* shortlists are reviewed when the rows seen have grown by this factor */

/* What measuring a row costs relative to the ways that share their loads between queries. */
#define TILE_SPEEDUP 32
#define BLOCK_SPEEDUP 3

typedef struct {
    int64_t first;
    int n_blocks;
} strip;

INLINE int32_t first_row_of(const kd_scan *scan, int64_t block) {
    return scan->codes ? scan->codes->first_rows[block] : (int32_t)(block * BLOCK);
}

INLINE uint32_t present_lanes(const kd_scan *scan, int32_t first_row) {
    return first_bits((int)MIN(scan->points.count - first_row, BLOCK));
}

/* Adds the passing rows to the shortlist, or returns false if they are most of the strip. */
KERNEL bool shortlist_strip(scanner *s, seeker *q, strip where, const strip_totals *found) {
    const words limit = words_repeat((uint32_t)q->limit * 0x10001);
    listed_row *const first = q->shortlist + q->n_listed, *end = first;
    for (uint32_t blocks = passing_blocks(found, where.n_blocks); blocks; blocks &= blocks - 1) {
        const uint16_t *totals = found->totals[lowest_bit(blocks)];
        int32_t row = first_row_of(s->scan, where.first + lowest_bit(blocks));
        uint32_t lanes = words_at_most(words_load(totals), limit) & present_lanes(s->scan, row);
        for (; lanes; lanes &= lanes - 1)
            *end++ = (listed_row){row + lowest_bit(lanes), totals[lowest_bit(lanes)]};
        if (end - first > where.n_blocks * BLOCK / 2) return false;
    }
    q->n_listed += end - first;
    if (q->n_listed > s->capacity - STRIP_ROWS) review(s, q, (s->capacity - STRIP_ROWS) / 2);
    return true;
}

/* Returns the number of queries for which the filter is of no use here, and lists them. */
KERNEL int filter_strip(scanner *s, seeker **batch, int size, strip where, seeker **unfiltered) {
    const kd_codes *codes = s->scan->codes;
    const uint16_t *blocks = codes->blocks + where.first * codes->n_words * BLOCK;
    int n_unfiltered = 0;
    for (int first = 0, count; first < size; first += count) {
        /* A tile with more than half of its places taken is worth padding. */
        bool many = 2 * (size - first) > TILE_QUERIES;
        count = many ? MIN(size - first, TILE_QUERIES) : 1;
        tile_queries queries;
        for (int i = 0; i < TILE_QUERIES; i++) {
            const seeker *q = batch[first + MIN(i, count - 1)];
            queries.code[i] = q->code;
            queries.limit[i] = (uint32_t)q->limit * 0x10001;
        }
        tile_kernels[codes->norm][many](codes, &queries, blocks, where.n_blocks, s->strips);
        for (int i = 0; i < count; i++)
            if (!shortlist_strip(s, batch[first + i], where, s->strips + i))
                unfiltered[n_unfiltered++] = batch[first + i];
        if (!keep_going(s, count * where.n_blocks * 2 * codes->n_words * BLOCK / TILE_SPEEDUP)) break;
    }
    return n_unfiltered;
}

KERNEL void measure_strip(scanner *s, seeker *const *batch, int size, strip where) {
    const kd_points *points = &s->scan->points;
    for (int64_t block = where.first; block < where.first + where.n_blocks; block++) {
        int32_t first_row = first_row_of(s->scan, block), rows[BLOCK];
        for (int lane = 0; lane < BLOCK; lane++)
            rows[lane] = (int32_t)MIN((int64_t)first_row + lane, points->count - 1);
        transpose_rows(points, rows, BLOCK, s->columns);
        for (int i = 0; i < size; i++) {
            if (!keep_going(s, BLOCK * s->row_work / BLOCK_SPEEDUP)) return;
            offer_columns(&batch[i]->collector, batch[i]->probe, s->columns,
                          present_lanes(s->scan, first_row), rows);
        }
    }
    for (int i = 0; s->scan->codes && i < size; i++) update_limit(s, batch[i]);
}

KERNEL void scan_rows(scanner *s, seeker **batch, int size) {
    const kd_codes *codes = s->scan->codes;
    const int64_t n_blocks = (s->scan->points.count + BLOCK - 1) / BLOCK;
    const int64_t fitting = codes ? STRIP_BYTES / (codes->n_words * BLOCK * 2) : STRIP_BLOCKS;
    const int64_t longest = MAX(MIN(fitting, STRIP_BLOCKS), 1);
    int64_t next_review = REVIEW_GROWTH * ((int64_t)batch[0]->collector.k / BLOCK + 1);
    for (strip where = {0, 0}; where.first < n_blocks && s->status == KD_OK;) {
        where.n_blocks = (int)MIN(MIN(2 * where.first + !where.first, longest), n_blocks - where.first);
        seeker *unfiltered[BATCH_QUERIES];
        int n_unfiltered = codes ? filter_strip(s, batch, size, where, unfiltered) : size;
        if (n_unfiltered) measure_strip(s, codes ? unfiltered : batch, n_unfiltered, where);
        where.first += where.n_blocks;
        bool last = where.first == n_blocks;
        if (codes && (last || where.first >= next_review)) {
            for (int i = 0; i < size; i++) review(s, batch[i], last ? 0 : s->capacity - STRIP_ROWS);
            next_review = REVIEW_GROWTH * where.first;
        }
    }
}

KERNEL void begin_query(scanner *s, seeker *q, int64_t number, kd_norm norm) {
    collector_begin(&q->collector, number, norm);
    q->probe.norm = norm;
    q->n_listed = 0;
    if (s->scan->codes) update_limit(s, q);
    if (q->collector.status != KD_OK) s->status = q->collector.status;
}

/* Scans until every query has its answer, which takes a second pass if squares left their range. */
KERNEL void answer_batch(scanner *s, seeker **batch, int size) {
    while (size && s->status == KD_OK) {
        scan_rows(s, batch, size);
        int n_again = 0;
        for (int i = 0; i < size && s->status == KD_OK; i++) {
            seeker *q = batch[i];
            if (collector_finish(&q->collector, q->has_tiny)) {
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
    bool extreme = s->steps_per_unit > 1 / TINY_COORDINATE || s->steps_per_unit < 0x1p-500;
    return norm == KD_L2 && extreme ? KD_L2_WIDE : norm;
}

/* A query's coordinates, shortlist, code and levels share one allocation, in that order. */
INLINE size_t seeker_bytes(const scanner *s) {
    return (size_t)s->scan->points.dims * (sizeof(double) + 1) + (size_t)s->capacity * sizeof(listed_row) +
           (s->scan->codes ? (size_t)s->scan->codes->n_words * sizeof(uint32_t) : 0);
}

KERNEL void start_query(scanner *s, seeker *q, double *memory, const kd_points *queries,
                        int64_t start, int64_t number) {
    const kd_scan *scan = s->scan;
    const kd_metric *metric = &q->collector.question->metric;
    int oddities = load_query(queries, queries->dims, number, memory);
    if (oddities & HAS_NON_FINITE) s->status = KD_NOT_FINITE;
    q->has_tiny = scan->has_tiny || oddities;
    q->probe = probe_for(metric, metric->norm, queries->dims, memory, number);
    q->shortlist = (listed_row *)(memory + queries->dims);
    q->code = (uint32_t *)(q->shortlist + s->capacity);
    if (scan->codes)
        q->error = encode_query(scan->codes, s->encoder, &scan->images, number - start, q->code);
    if (scan->second_opinion) {
        q->levels = (uint8_t *)(q->code + scan->codes->n_words);
        q->second_error = encode_by_row(scan->second_opinion, s->encoder, queries, number, q->levels) +
                          scan->second_opinion->error;
    }
    begin_query(s, q, number, first_norm(s, metric->norm));
}

KERNEL kd_status search(const kd_scan *scan, const kd_question *question, const kd_points *queries,
                        int64_t start, int64_t stop, kd_poll *poll) {
    const int64_t n_rows = scan->points.count, dims = scan->points.dims;
    const int64_t k = question->goal == KD_NEAREST ? MIN(question->k, n_rows) : 0;
    scanner s = {.scan = scan,
                 .poll = poll,
                 .steps_per_unit = scan->codes ? steps_per_unit(scan->codes, &question->metric) : 1,
                 .row_work = (dims + 16) * (question->metric.norm == KD_LP ? 8 : 1),
                 .capacity = scan->codes ? MIN(4 * STRIP_ROWS + 8 * k, n_rows) + STRIP_ROWS : 0};
    /* An odd number of cache lines keeps the queries' buffers out of each other's cache sets. */
    const size_t stride = ((seeker_bytes(&s) / CACHE_LINE + 1) | 1) * CACHE_LINE;
    const int64_t affordable = BATCH_BYTES / (int64_t)(stride + 4 * (size_t)k * sizeof(kd_candidate));
    const int size = (int)MAX(MIN(MIN(affordable, BATCH_QUERIES), stop - start), 1);

    seeker *seekers = malloc((size_t)size * sizeof *seekers);
    char *memory = malloc((size_t)size * stride);
    s.sorted = malloc((size_t)s.capacity * sizeof *s.sorted + 1);
    s.columns = malloc((size_t)dims * BLOCK * sizeof(double));
    s.strips = calloc(TILE_QUERIES, sizeof *s.strips);
    if (!encoder_open(&s.encoder, dims) || !seekers || !memory || !s.sorted || !s.columns || !s.strips)
        s.status = KD_NO_MEMORY;
    int n_open = 0;
    while (n_open < size && s.status == KD_OK)
        if (!collector_open(&seekers[n_open++].collector, question, n_rows)) s.status = KD_NO_MEMORY;

    for (int64_t first = start; first < stop && s.status == KD_OK; first += size) {
        seeker *batch[BATCH_QUERIES];
        int count = (int)MIN(size, stop - first);
        for (int i = 0; i < count; i++) {
            batch[i] = seekers + i;
            start_query(&s, batch[i], (double *)(memory + i * stride), queries, start, first + i);
        }
        keep_going(&s, count * s.row_work);
        answer_batch(&s, batch, count);
    }

    for (int i = 0; i < n_open; i++) collector_close(&seekers[i].collector, poll);
    free(seekers);
    free(memory);
    free(s.sorted);
    free(s.columns);
    free(s.strips);
    free(s.encoder.scaled);
    return s.status;
}
