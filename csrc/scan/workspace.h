/* The memory of one search, which is a single allocation. */
#ifndef KD_SCAN_WORKSPACE_H
#define KD_SCAN_WORKSPACE_H

#include "scan/arena.h"
#include "scan/estimate.h"
#include "scan/hits.h"
#include "scan/projection.h"

/* Queries that must be answered again wait until so many others have had their first try. */
#define WINDOW_QUERIES 1536

INLINE int64_t shortlist_capacity(const scanner *s) {
    int64_t most = s->room + most_passing(s, STRIP_BLOCKS);
    return s->codes ? MIN(most, s->rows.points.count) + BLOCK : 0;
}

KERNEL void allot_query(const scanner *s, active_query *q, const kd_points *queries, kd_arena *a) {
    q->widened = take(a, queries->dtype == KD_FLOAT64 ? 0 : queries->dims, sizeof(double));
    q->code = take(a, s->codes ? s->codes->n_elements : 0, sizeof *q->code);
    q->levels = take(a, s->by_row ? s->by_row->row_bytes : 0, 1);
    q->rows = take(a, shortlist_capacity(s), sizeof *q->rows);
    q->totals = take(a, shortlist_capacity(s), sizeof *q->totals);
}

INLINE estimate_room allot_estimate_room(int size, kd_arena *a) {
    estimate_room e;
    e.block = take(a, SLICE_AXES * BLOCK, sizeof *e.block);
    e.queries = take(a, (size + ESTIMATE_QUERIES) * QUERY_SLICE_STEP, sizeof *e.queries);
    e.sums = take(a, (size + ESTIMATE_QUERIES) * ESTIMATE_STEP, sizeof *e.sums);
    e.sizes = take(a, size, sizeof *e.sizes);
    e.rows = take(a, ESTIMATE_ROWS, sizeof *e.rows);
    e.chosen = take(a, ESTIMATE_ROWS + 2 * BLOCK, sizeof *e.chosen);
    e.present = take(a, ESTIMATE_BLOCKS, sizeof *e.present);
    return e;
}

/* Returns room for a batch of `size` queries. */
KERNEL active_query *allot_scanner(scanner *s, int size, int64_t n_queries, kd_arena *a) {
    const kd_codes *codes = s->codes;
    s->queue = take(a, 2 * MIN(n_queries, WINDOW_QUERIES), sizeof *s->queue);
    s->hits = take(a, codes != NULL, sizeof *s->hits);
    s->passing = take(a, codes ? MOST_HITS : 0, sizeof *s->passing);
    s->chosen = take(a, shortlist_capacity(s), sizeof *s->chosen);
    s->row_totals = take(a, s->by_row ? shortlist_capacity(s) : 0, sizeof *s->row_totals);
    s->keys = take(a, shortlist_capacity(s) + 2 * LIST_SIZE, sizeof *s->keys);
    s->spare_keys = take(a, shortlist_capacity(s) + 2 * LIST_SIZE, sizeof *s->spare_keys);
    s->columns = take(a, s->rows.points.dims * BLOCK, sizeof *s->columns);
    s->directions = take(a, s->order ? size * s->rows.points.dims : 0, sizeof *s->directions);
    const bool has_all = !codes || codes->n_kept_blocks == codes->n_blocks;
    s->spare_levels = take(a, has_all ? 0 : most_strip_blocks(codes) * BLOCK * codes->row_bytes, 1);
    if (size >= FEWEST_ESTIMATED) s->estimate_room = allot_estimate_room(size, a);
    s->projector = allot_projector(s->screen, s->by_row ? size : 0, a);
    return take(a, size, sizeof(active_query));
}

#endif
