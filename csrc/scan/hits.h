/* Running the tiles on a strip, and putting the rows that pass on their queries' shortlists. */
#ifndef KD_SCAN_HITS_H
#define KD_SCAN_HITS_H

#include "scan/shortlist.h"
#include "scan/strips.h"

/* What measuring a row costs relative to a byte of its code in a tile. */
#define TILE_SPEEDUP (16 * ELEMENT_LEVELS)

/* If more rows of a strip pass, doing without the codes is faster. Most rows that pass in a search
 * for the nearest are never measured, but within a radius all are. */
INLINE int most_passing(const scanner *s, int n_blocks) {
    return n_blocks * BLOCK * (s->by_row ? 2 : 1) / (s->measures_all ? 8 : 3);
}

/* The totals that a query wants listed, from `lowest` to `highest`. */
typedef struct {
    int32_t lowest, highest;
} total_range;

#define NO_TOTALS ((total_range){1, 0})

/* Fills s->passing from the hits, and returns its length. */
INLINE int find_passing(scanner *s, const total_range *ranges, int n_hits) {
    const tile_hits *hits = s->hits;
    passing_rows *passing = s->passing;
    /* Subtracting the lowest total wraps those below it, so one comparison serves for both ends. */
    uint32_t down[TILE_QUERIES], width[TILE_QUERIES], wanted[TILE_QUERIES];
    for (int q = 0; q < TILE_QUERIES; q++) {
        down[q] = doubled(-ranges[q].lowest);
        width[q] = doubled(ranges[q].highest - ranges[q].lowest);
        wanted[q] = ranges[q].lowest <= ranges[q].highest ? UINT32_MAX : 0;
    }
    size_t count = 0;
    for (int hit = 0; hit < n_hits; hit++) {
        int q = tagged_query(hits->tags[hit]);
        words totals = words_add(words_load(hits->totals[hit]), words_repeat(down[q]));
        uint32_t lanes = words_at_most(totals, words_repeat(width[q])) & wanted[q];
        passing[count].lanes = lanes;
        passing[count].hit = (uint16_t)hit;
        count += lanes != 0;
    }
    return (int)count;
}

/* Lists the rows in each query's range. Returns a mask of the queries for which there are so many
 * that the screen is of no use here, and lists none for those. */
KERNEL uint32_t list_hits(scanner *s, active_query *const *tile, const total_range *ranges,
                          strip where, int n_hits) {
    const tile_hits *hits = s->hits;
    passing_rows *passing = s->passing;
    const int32_t *order = s->order;
    int count = find_passing(s, ranges, n_hits), kept = 0, n_rows[TILE_QUERIES] = {0};
    for (int i = 0; i < count; i++) {
        passing_rows next = passing[i];
        next.query = (uint16_t)tagged_query(hits->tags[next.hit]);
        next.first_place = first_place_of(s, where.first + tagged_block(hits->tags[next.hit]));
        next.lanes &= present_lanes(s, next.first_place);
        if (UNLIKELY(follows_k_copies(&tile[next.query]->collector, next.first_place))) continue;
        n_rows[next.query] += count_bits(next.lanes);
        passing[kept] = next;
        kept += next.lanes != 0;
    }
    uint32_t useless = 0;
    for (int q = 0; q < TILE_QUERIES; q++)
        useless |= (uint32_t)(n_rows[q] > most_passing(s, where.n_blocks)) << q;

    /* A row from every hit, then a second from those that have one, and so on: a loop over each
     * hit's rows would be mispredicted nearly every time. */
    while (kept) {
        count = kept;
        kept = 0;
        for (int i = 0; i < count; i++) {
            passing_rows next = passing[i];
            if (UNLIKELY(useless >> next.query & 1)) continue;
            active_query *q = tile[next.query];
            int lane = lowest_bit(next.lanes);
            const int32_t place = next.first_place + lane;
            q->rows[q->n_listed] = order ? order[place] : place;
            q->totals[q->n_listed++] = hits->totals[next.hit][lane];
            next.lanes &= next.lanes - 1;
            passing[kept] = next;
            kept += next.lanes != 0;
        }
    }
    return useless;
}

/* The last block of rows is padded with copies, which would mislead total_at_rank. */
INLINE void mask_padding(scanner *s, int width, strip first) {
    const kd_codes *codes = s->codes;
    const int64_t last = (codes->n_blocks - 1) * codes->scatter % codes->n_blocks;
    const size_t present = (size_t)(codes->n_rows - 1) % BLOCK + 1;
    for (int i = 0; last < first.n_blocks && i < width; i++)
        memset(s->hits->totals[last * width + i] + present, 0xff,
               (BLOCK - present) * sizeof(uint16_t));
}

/* In the first strip no query has a bound yet, so every row would pass. Unless `rank` is 0, each
 * query therefore finds the total of about that rank among the strip's rows. Without `guess` it
 * measures the rows up to that total, which gives it a bound, before it lists any others. With
 * `guess` it measures nothing yet, and assumes that no neighbour has a larger total. A query whose
 * guess turns out to be wrong is answered again. */
typedef struct {
    int64_t rank;
    bool guess;
} first_strip_plan;

/* Of the nearest k, so many blocks are unlikely to hold two standard deviations more than their
 * share. If that is far fewer than k, a guess spares most of the listing and measuring. Returns
 * that number of rows, or else 0. */
INLINE int64_t rank_to_guess(const scanner *s, const active_query *q, int64_t n_blocks) {
    if (!s->guessing) return 0;
    const double share = (double)(rows_for_bound(q) * n_blocks) / (double)s->codes->n_blocks;
    const int64_t unlikely = (int64_t)(share + 2 * sqrt(share) + 2);
    return 4 * unlikely <= 3 * rows_for_bound(q) ? unlikely : 0;
}

/* Whether totals are nearly the distances of rows that may be neighbours. */
INLINE bool totals_predict(const scanner *s, const kd_question *question) {
    return s->codes->layout == KD_BYTES && !s->by_row && s->codes->norm == question->metric.norm &&
           !has_filter(question);
}

INLINE first_strip_plan plan_first_strip(const scanner *s, const active_query *q, strip first) {
    const kd_question *question = q->collector.question;
    if (question->goal != KD_NEAREST) return (first_strip_plan){0, false};
    const int64_t unlikely = rank_to_guess(s, q, first.n_blocks);
    const bool guess = unlikely && totals_predict(s, question);
    const int64_t rank = guess ? unlikely : rows_to_choose(s, q);
    return 6 * rank <= first.n_blocks * BLOCK ? (first_strip_plan){rank, guess}
                                              : (first_strip_plan){0, false};
}

/* Runs one tile of `count` queries. Returns a mask of those that must measure the whole strip. */
KERNEL uint32_t screen_tile(scanner *s, active_query *const *tile, int count, strip where,
                            const uint8_t *levels, first_strip_plan how) {
    const kd_codes *codes = s->codes;
    const int width = count > 1 ? TILE_QUERIES : 1;
    const bool measures = how.rank && !how.guess;
    tile_queries queries;
    total_range ranges[TILE_QUERIES];
    for (int i = 0; i < TILE_QUERIES; i++) {
        const active_query *q = tile[MIN(i, count - 1)];
        ranges[i] = i < count ? (total_range){0, MIN(q->limit, q->guess)} : NO_TOTALS;
        queries.code[i] = q->code;
        queries.limit[i] = doubled(how.rank ? NO_LIMIT : ranges[i].highest);
    }
    int n_hits =
        tile_kernels[codes->norm][count > 1](codes, &queries, levels, where.n_blocks, s->hits);
    if (how.rank) mask_padding(s, width, where);
    for (int i = 0; how.rank && i < count; i++) {
        int32_t cut = total_at_rank(s->hits->totals[i], width * BLOCK, where.n_blocks, how.rank);
        if (how.guess)
            cut = tile[i]->guess = total_limit(codes, steps_of_total(codes, cut) + tile[i]->error);
        ranges[i].highest = MIN(ranges[i].highest, cut);
    }
    uint32_t useless = n_hits ? list_hits(s, tile, ranges, where, n_hits) : 0;
    if (measures) {
        for (int i = 0; i < count; i++) {
            measure_listed(s, tile[i], NO_LIMIT);
            ranges[i] =
                useless >> i & 1 ? NO_TOTALS : (total_range){ranges[i].highest + 1, tile[i]->limit};
        }
        useless |= list_hits(s, tile, ranges, where, n_hits);
    }
    for (int i = 0; i < count; i++) {
        active_query *q = tile[i];
        if (measures && useless >> i & 1) /* no row may be offered twice */
            begin_query(s, q, q->collector.query, q->probe.norm);
        if (q->n_listed > s->room) shorten_list(s, q, s->room / 2);
    }
    keep_going(s, width * where.n_blocks * BLOCK * codes->row_bytes / TILE_SPEEDUP);
    return useless;
}

/* Returns the number of queries for which the screen is of no use here, and lists them. */
KERNEL int screen_strip(scanner *s, active_query **batch, int size, strip where,
                        first_strip_plan how, active_query **unscreened) {
    const uint8_t *levels = levels_in(s, where);
    int n_unscreened = 0;
    for (int first = 0, count; first < size && s->status == KD_OK; first += count) {
        /* A tile with a third of its places taken is worth padding. */
        count = 3 * (size - first) > TILE_QUERIES ? MIN(size - first, TILE_QUERIES) : 1;
        uint32_t useless = screen_tile(s, batch + first, count, where, levels, how);
        for (; useless; useless &= useless - 1)
            unscreened[n_unscreened++] = batch[first + lowest_bit(useless)];
    }
    return n_unscreened;
}

#endif
