/* The memory of one search, which is a single allocation. */
#ifndef KD_SCAN_WORKSPACE_H
#define KD_SCAN_WORKSPACE_H

#include "scan/arena.h"
#include "scan/hits.h"
#include "scan/projection.h"

/* Queries that must be answered again wait until so many others have had their first try. */
#define WINDOW_QUERIES 1536

INLINE int64_t shortlist_capacity(const scanner *s) {
    int64_t most = s->room + most_passing(s, STRIP_BLOCKS);
    return s->codes ? MIN(most, s->points.count) + BLOCK : 0;
}

KERNEL void allot_query(const scanner *s, active_query *q, kd_arena *a) {
    q->probe.query = take(a, s->points.dims, sizeof(double));
    q->code = take(a, s->codes ? s->codes->n_elements : 0, sizeof *q->code);
    q->levels = take(a, s->by_row ? s->by_row->row_bytes : 0, 1);
    q->rows = take(a, shortlist_capacity(s), sizeof *q->rows);
    q->totals = take(a, shortlist_capacity(s), sizeof *q->totals);
}

/* Returns room for a batch of `size` queries. */
KERNEL active_query *allot_scanner(scanner *s, int size, int64_t n_queries, kd_arena *a) {
    const kd_codes *codes = s->codes;
    s->queue = take(a, 2 * MIN(n_queries, WINDOW_QUERIES), sizeof *s->queue);
    s->hits = take(a, codes != NULL, sizeof *s->hits);
    s->passing = take(a, codes ? MOST_HITS : 0, sizeof *s->passing);
    s->chosen = take(a, shortlist_capacity(s), sizeof *s->chosen);
    s->columns = take(a, s->points.dims * BLOCK, sizeof *s->columns);
    s->projector = allot_projector(s->screen, s->by_row ? size : 0, a);
    return take(a, size, sizeof(active_query));
}

#endif
