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
    const double reach =
        s->order ? direction_reach(q->collector.bound, q->length, s->lengths, q->probe.dims)
                 : MIN(collector_reach(&q->collector), q->reach_guess);
    q->limit = reach == NO_REACH ? -1 : total_limit(s->codes, reach * s->steps_per_unit + q->error);
    if (!s->by_row) return;
    const double steps = reach / s->by_row->step + q->row_error;
    q->row_limit = steps * steps * MARGIN;
}

/* The key of the given rank among the first `count` of s->keys. */
KERNEL int32_t key_at_rank(const scanner *s, int64_t count, int64_t rank) {
    list_fill(s->keys + count, INT32_MAX);
    return select_key(s->keys, round_up(count, LIST_SIZE), rank, s->spare_keys).key;
}

/* The rows seen so far are unlikely to hold s->rank of the nearest k. So the query assumes that no
 * neighbour is farther than the measured row of that rank, long before its bound says so. If its
 * final bound is not within this guess, it is answered again. */
KERNEL void guess_reach(const scanner *s, active_query *q) {
    kd_collector guessed = q->collector;
    const int64_t count = (int64_t)guessed.count;
    if (count < s->rank || count > MIN(s->room, guessed.n_rows) || guessed.norm == KD_L2_WIDE)
        return;
    for (int64_t i = 0; i < count; i++) s->keys[i] = key_for(guessed.candidates.values[i], 0);
    tighten_to(&guessed, key_at_rank(s, count, s->rank - 1) | (FEW_SLOTS - 1));
    q->reach_guess = MIN(q->reach_guess, collector_reach(&guessed));
}

INLINE void tighten_limit(const scanner *s, active_query *q) {
    tighten_bound(&q->collector);
    if (s->rank) guess_reach(s, q);
    update_limit(s, q);
}

/* So many of the most promising rows should set a good bound, even if one is the query's own. */
INLINE int64_t rows_for_bound(const active_query *q) { return (int64_t)q->collector.k + 1; }

/* Fewer will do for a guess. */
INLINE int64_t rows_to_measure(const scanner *s, const active_query *q) {
    return s->rank ? s->rank + 1 : rows_for_bound(q);
}

/* A projection ranks the rows only roughly, so it has to offer a choice. */
INLINE int64_t rows_to_choose(const scanner *s, const active_query *q) {
    return s->by_row ? 2 * rows_to_measure(s, q) + PICKED : rows_to_measure(s, q);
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
    if (!count) return;
    const int64_t at_once = 2 * PICKED, padding = rows[0];
    for (int i = 0; i < BLOCK; i++) rows[count + i] = (int32_t)padding;
    for (int64_t first = 0, fetched = 0; first < count; first += at_once) {
        for (; fetched < MIN(first + at_once + PICKED, count); fetched++)
            prefetch_row(&s->rows, rows[fetched]);
        int size = (int)MIN(count - first, at_once);
        offer_picked(&q->collector, &q->probe, &s->rows, rows + first, size, s->columns);
        if (!keep_going(s, size * s->row_work)) return;
    }
}

/* Keeps those of the chosen rows whose totals by row are above `low` and at most `high`. */
INLINE int64_t choose_by_row(const scanner *s, int64_t count, int32_t low, double high,
                             int32_t *rows) {
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        rows[kept] = s->chosen[i];
        kept += (s->row_totals[i] > low) & (s->row_totals[i] <= high);
    }
    return kept;
}

/* Checks the chosen rows against their codes by row, and measures those that pass. These codes are
 * far more accurate than a projection, so they also say which to measure first. */
KERNEL void check_rows(scanner *s, active_query *q, int64_t count) {
    const kd_codes *codes = s->by_row;
    int32_t *rows = s->chosen, cut = -1;
    int64_t n_passed = 0, n_ranked = 0;
    for (int64_t next = 0, fetched = 0; next < count; next++) {
        for (; fetched < MIN(next + PICKED, count); fetched++)
            if (is_kept(codes, rows[fetched]))
                prefetch_bytes(row_levels(codes, rows[fetched]),
                               MIN(codes->row_bytes, 16 * CACHE_LINE));
        const int32_t row = rows[next], total = row_total(codes, row, q->levels);
        rows[n_passed] = row;
        s->keys[n_ranked] = s->row_totals[n_passed] = total;
        n_passed += total <= q->row_limit;
        n_ranked += total <= q->row_limit && is_kept(codes, row);
        if (!keep_going(s, s->row_work / 4)) return;
    }
    const int64_t wanted = round_up(rows_to_measure(s, q), PICKED);
    if (q->collector.question->goal == KD_NEAREST && n_ranked > wanted) {
        cut = key_at_rank(s, n_ranked, wanted - 1);
        measure_rows(s, q, s->keys, choose_by_row(s, n_passed, -1, cut, s->keys));
        tighten_limit(s, q);
    }
    measure_rows(s, q, s->keys, choose_by_row(s, n_passed, cut, q->row_limit, s->keys));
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
        check_rows(s, q, n_chosen);
    else
        measure_rows(s, q, chosen, n_chosen);
    tighten_limit(s, q);
}

/* Measures the most promising rows, and more until at most `room` still wait. */
KERNEL void shorten_list(scanner *s, active_query *q, int64_t room) {
    const bool bound_moves = q->collector.question->goal == KD_NEAREST;
    for (int64_t wanted = rows_to_choose(s, q); q->n_listed && s->status == KD_OK; wanted *= 4) {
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
    q->reach_guess = INFINITY;
    if (s->codes && !s->order) update_limit(s, q);
    if (q->collector.status != KD_OK) s->status = q->collector.status;
}

#endif
