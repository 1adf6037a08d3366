/* The memory of one search, which is a single allocation. */

/* Hands out pieces of one allocation, or with no allocation only adds up their sizes. */
typedef struct {
    char *start;
    size_t used;
} arena;

INLINE void *take(arena *a, int64_t count, size_t size) {
    void *piece = a->start ? a->start + a->used : NULL;
    /* An odd number of cache lines keeps the queries' buffers out of each other's cache sets. */
    a->used += (((size_t)count * size / CACHE_LINE + 1) | 1) * CACHE_LINE;
    return piece;
}

INLINE int64_t shortlist_capacity(const scanner *s) {
    int64_t most = s->room + most_passing(s->scan, STRIP_BLOCKS);
    return s->scan->codes ? MIN(most, s->scan->points.count) + BLOCK : 0;
}

KERNEL void equip_seeker(const scanner *s, seeker *q, arena *a) {
    const kd_scan *scan = s->scan;
    q->probe.query = take(a, scan->points.dims, sizeof(double));
    q->code = take(a, scan->codes ? scan->codes->n_cells : 0, sizeof *q->code);
    q->levels = take(a, scan->second_opinion ? scan->second_opinion->row_bytes : 0, 1);
    q->rows = take(a, shortlist_capacity(s), sizeof *q->rows);
    q->totals = take(a, shortlist_capacity(s), sizeof *q->totals);
}

/* Returns the place of `size` seekers. */
KERNEL seeker *equip_scanner(scanner *s, int size, int64_t n_queries, arena *a) {
    const kd_codes *codes = s->scan->codes;
    s->queue = take(a, 2 * n_queries, sizeof *s->queue);
    s->hits = take(a, codes != NULL, sizeof *s->hits);
    s->passing = take(a, codes ? MOST_HITS : 0, sizeof *s->passing);
    s->chosen = take(a, shortlist_capacity(s), sizeof *s->chosen);
    s->columns = take(a, s->scan->points.dims * BLOCK, sizeof *s->columns);
    return take(a, size, sizeof(seeker));
}
