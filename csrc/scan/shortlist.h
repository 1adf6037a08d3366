/* The rows that the tiles could not rule out for one query.
 *
 * Most of them pass only because the bound is still loose, and measuring a row costs a hundred
 * times as much as its share of a tile. So they wait. Now and then the most promising few are
 * measured, which tightens the bound, and that disposes of most of the others unmeasured. */
#ifndef KD_SCAN_SHORTLIST_H
#define KD_SCAN_SHORTLIST_H

#include "scan/exact.h"
#include "scan/state.h"

INLINE void update_limit(const scanner *s, active_query *q) {
    double reach = collector_reach(&q->collector);
    q->limit = total_limit(s->codes, reach * s->steps_per_unit + q->error);
    if (s->by_row) q->row_limit = reach / s->by_row->step + q->row_error;
}

INLINE void tighten_limit(const scanner *s, active_query *q) {
    tighten_bound(&q->collector);
    update_limit(s, q);
}

/* A total that a few more than `wanted` totals are within; they fill `n_blocks` blocks, `stride`
 * apart, and are at least twice as many. The smallest totals mostly fall in different lanes, so
 * the lanes' minima stand for them. That holds up to half the lanes, and beyond it in groups. */
KERNEL int32_t total_at_rank(const uint16_t *totals, int64_t stride, int64_t n_blocks,
                             int64_t wanted) {
    const int64_t n_groups = (wanted + BLOCK / 2 - 1) / (BLOCK / 2);
    int64_t sum = 0;
    for (int64_t group = 0; group < n_groups; group++) {
        words lowest = words_repeat(doubled(NO_LIMIT));
        for (int64_t block = group; block < n_blocks; block += n_groups)
            lowest = words_min(lowest, words_load(totals + block * stride));
        uint16_t minima[BLOCK];
        int32_t keys[LIST_SIZE];
        ints list[LIST_VECTORS];
        words_store(minima, lowest);
        for (int lane = 0; lane < BLOCK; lane++) keys[lane] = minima[lane];
        list_load(list, keys);
        list_sort(list);
        list_store(keys, list);
        if (n_groups == 1) return keys[list_position((size_t)wanted - 1)];
        sum += keys[list_position((size_t)((wanted - 1) / n_groups))];
    }
    return (int32_t)(sum / n_groups);
}

/* Measures the rows, and may overwrite BLOCK more. */
KERNEL void measure_rows(scanner *s, active_query *q, int32_t *rows, int64_t count) {
    const kd_points *points = &s->points;
    const int64_t at_once = 2 * PICKED, padding = rows[0];
    for (int i = 0; i < BLOCK; i++) rows[count + i] = (int32_t)padding;
    for (int64_t first = 0, fetched = 0; first < count; first += at_once) {
        for (; fetched < MIN(first + at_once + PICKED, count); fetched++)
            prefetch_point(points, rows[fetched]);
        int size = (int)MIN(count - first, at_once);
        offer_picked(&q->collector, &q->probe, points, rows + first, size, s->columns);
        if (!keep_going(s, size * s->row_work)) return;
    }
}

/* Likewise, but only those that pass a check against their codes by row. */
KERNEL void check_rows(scanner *s, active_query *q, const int32_t *rows, int64_t count) {
    const kd_codes *second = s->by_row;
    int32_t passed[PICKED + BLOCK];
    int n_passed = 0;
    for (int64_t next = 0, fetched = 0; next < count; next++) {
        for (; fetched < MIN(next + PICKED, count); fetched++)
            prefetch_bytes(row_levels(second, rows[fetched]),
                           MIN(second->row_bytes, 16 * CACHE_LINE));
        passed[n_passed] = rows[next];
        n_passed += row_within(second, rows[next], q->levels, q->row_limit);
        if (n_passed == PICKED || (n_passed && next == count - 1)) {
            measure_rows(s, q, passed, n_passed);
            update_limit(s, q);
            n_passed = 0;
        }
        if (!keep_going(s, s->row_work / 4)) return;
    }
}

/* Takes the rows within `cut` off the shortlist and measures them. Drops those beyond the limit. */
KERNEL void measure_listed(scanner *s, active_query *q, int32_t cut) {
    const int32_t limit = q->limit;
    int32_t *rows = q->rows, *chosen = s->chosen;
    uint16_t *totals = q->totals;
    int64_t n_chosen = 0, n_kept = 0;
    cut = MIN(cut, limit);
    for (int64_t i = 0, count = q->n_listed; i < count; i++) {
        int32_t total = totals[i];
        chosen[n_chosen] = rows[n_kept] = rows[i];
        totals[n_kept] = (uint16_t)total;
        n_chosen += total <= cut;
        n_kept += (total <= limit) - (total <= cut);
    }
    q->n_listed = n_kept;
    if (!n_chosen) return;
    if (s->by_row)
        check_rows(s, q, chosen, n_chosen);
    else
        measure_rows(s, q, chosen, n_chosen);
    tighten_limit(s, q);
}

/* So many of the most promising rows should set a good bound, even if one is the query's own. */
INLINE int64_t rows_for_bound(const active_query *q) { return (int64_t)q->collector.k + 1; }

/* Measures the most promising rows, and more until at most `room` still wait. */
KERNEL void shorten_list(scanner *s, active_query *q, int64_t room) {
    const bool bound_moves = q->collector.question->goal == KD_NEAREST;
    for (int64_t wanted = rows_for_bound(q); q->n_listed && s->status == KD_OK; wanted *= 4) {
        int32_t cut = NO_LIMIT;
        if (bound_moves && q->n_listed > 2 * wanted) {
            words_store(q->totals + q->n_listed, words_repeat(doubled(NO_LIMIT)));
            cut = total_at_rank(q->totals, BLOCK, (q->n_listed + BLOCK - 1) / BLOCK, wanted);
        }
        measure_listed(s, q, cut);
        if (q->n_listed <= room) return;
    }
}

KERNEL void begin_query(scanner *s, active_query *q, int64_t number, kd_norm norm) {
    collector_begin(&q->collector, number, norm);
    q->probe.norm = norm;
    q->n_listed = 0;
    q->limit = q->guess = NO_LIMIT;
    if (s->codes) update_limit(s, q);
    if (q->collector.status != KD_OK) s->status = q->collector.status;
}

#endif
