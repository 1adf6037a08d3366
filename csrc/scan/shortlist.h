/* The rows that the tiles could not rule out for one query.
 *
 * Most of them pass only because the bound is still loose, and measuring a row costs thirty times
 * as much as its share of a tile. So they wait. Now and then the most promising few are measured,
 * which tightens the bound, and that disposes of most of the others unmeasured. */
#define BUCKETS 64

typedef struct {
    int32_t row, total;
} listed_row;

/* A query in flight. */
typedef struct {
    kd_collector collector;
    kd_probe probe;
    bool has_tiny;

    uint32_t *code;
    double error;  /* in steps */
    int32_t limit; /* rows with a larger total are beyond the collector's bound */

    uint8_t *levels; /* likewise for the second opinion */
    double second_error, second_limit;

    listed_row *shortlist;
    int64_t n_listed;
} seeker;

/* What the queries in flight share. */
typedef struct {
    const kd_scan *scan;
    kd_poll *poll;
    kd_status status;
    double steps_per_unit;
    int64_t row_work; /* of measuring one row */
    int64_t capacity; /* of a shortlist */

    listed_row *sorted;   /* [capacity] */
    double *columns;      /* [dims][BLOCK] */
    strip_totals *strips; /* [TILE_QUERIES] */
    encoder encoder;
} scanner;

INLINE bool keep_going(scanner *s, int64_t work) {
    if (s->status == KD_OK && interrupted(s->poll, work)) s->status = KD_INTERRUPTED;
    return s->status == KD_OK;
}

INLINE void update_limit(const scanner *s, seeker *q) {
    const kd_collector *c = &q->collector;
    /* Squares that underflow lose less than TINY_SUM in all. */
    double reach = c->bound == -INFINITY ? 0
                   : c->norm == KD_L2    ? sqrt(c->bound + TINY_SUM)
                                         : reported_distance(c->norm, false, c->bound);
    q->limit = total_limit(s->scan->codes, reach * s->steps_per_unit + q->error);
    if (s->scan->second_opinion)
        q->second_limit = reach / s->scan->second_opinion->step + q->second_error;
}

/* Keeps the rows within the limit. `to` may be `from`. */
INLINE int64_t keep_passing(const listed_row *from, int64_t count, int32_t limit, listed_row *to) {
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        listed_row next = from[i];
        to[kept] = next;
        kept += next.total <= limit;
    }
    return kept;
}

/* One pass of a counting sort. Order only saves time, so a rough one will do. */
INLINE void sort_roughly(const listed_row *from, int64_t count, listed_row *to) {
    int32_t lowest = UINT16_MAX, highest = 0, shift = 0;
    for (int64_t i = 0; i < count; i++) {
        lowest = MIN(lowest, from[i].total);
        highest = MAX(highest, from[i].total);
    }
    while ((highest - lowest) >> shift >= BUCKETS) shift++;
    uint32_t starts[BUCKETS + 1] = {0};
    for (int64_t i = 0; i < count; i++) starts[((from[i].total - lowest) >> shift) + 1]++;
    for (int bucket = 1; bucket < BUCKETS; bucket++) starts[bucket] += starts[bucket - 1];
    for (int64_t i = 0; i < count; i++) to[starts[(from[i].total - lowest) >> shift]++] = from[i];
}

/* What will be read of a row first. The hardware follows a long row once it has been started. */
INLINE void prefetch_row(const kd_scan *scan, int32_t row) {
    const kd_points *points = &scan->points;
    const char *start = point_at(points, row);
    size_t size = MIN((size_t)points->dims * dtype_size(points->dtype), 8 * CACHE_LINE);
    if (scan->second_opinion) {
        start = (const char *)scan->second_opinion->rows + row * points->dims;
        size = MIN((size_t)points->dims, 16 * CACHE_LINE);
    }
    for (size_t offset = 0; offset < size; offset += CACHE_LINE) PREFETCH(start + offset);
    PREFETCH(start + size - 1);
}

/* Measures those of the listed rows that are still within the limit when their turn comes. */
KERNEL void measure_listed(scanner *s, seeker *q, const listed_row *listed, int64_t count) {
    const kd_scan *scan = s->scan;
    const kd_codes *second = scan->second_opinion;
    const int64_t ahead = second ? PICKED / 2 : PICKED;
    int32_t rows[BLOCK] = {0};
    for (int64_t next = 0, fetched = 0; next < count;) {
        int picked = 0;
        for (; picked < PICKED && next < count; next++) {
            for (; fetched < MIN(next + ahead + 1, count); fetched++)
                if (listed[fetched].total <= q->limit) prefetch_row(scan, listed[fetched].row);
            if (listed[next].total > q->limit) continue;
            rows[picked] = listed[next].row;
            picked += !second || row_within(second, rows[picked], q->levels, q->second_limit);
            if (!keep_going(s, second ? s->row_work / 2 : s->row_work)) return;
        }
        if (!picked) return;
        for (int i = picked; i < PICKED; i++) rows[i] = rows[0];
        offer_picked(&q->collector, &q->probe, &scan->points, rows, picked, s->columns);
        update_limit(s, q);
    }
}

/* Measures the most promising rows, and more until at most `room` still wait. */
KERNEL void review(scanner *s, seeker *q, int64_t room) {
    kd_collector *c = &q->collector;
    listed_row *waiting = s->sorted;
    int64_t count = q->n_listed;
    q->n_listed = 0;
    if (c->question->goal != KD_NEAREST) {
        measure_listed(s, q, q->shortlist, count);
        return;
    }
    sort_roughly(q->shortlist, count, waiting);
    /* Projections rank the rows less well, and a second opinion makes mistakes cheap. */
    int64_t budget = ((int64_t)c->k + PICKED) / PICKED * PICKED * (s->scan->second_opinion ? 2 : 1);
    for (; count > 0 && s->status == KD_OK; budget *= 2) {
        int64_t done = MIN(budget, count);
        measure_listed(s, q, waiting, done);
        tighten_bound(c);
        update_limit(s, q);
        count = keep_passing(waiting + done, count - done, q->limit, q->shortlist);
        waiting = q->shortlist;
        if (count <= room) break;
    }
    q->n_listed = count;
}
