/* Shortlists for a search in which the queries are the rows, from half of the tiles.
 *
 * A total (codes.h) depends on two sets of levels, and not on which of them is the query. So one
 * tile serves both rows of each pair. Every row keeps the others with the smallest totals: all of
 * those below its `cut`, which falls whenever its list is full. A search then starts from that
 * list, with the cut for a guess at its limit, and goes through all the rows after all if the guess
 * is wrong. */
#ifndef KD_SCAN_PAIRS_H
#define KD_SCAN_PAIRS_H

#include "scan/hits.h"

#define PAIR_QUERIES (6 * BLOCK) /* a multiple of every TILE_QUERIES */
#define PAIR_STRIP_BLOCKS 32

typedef struct {
    const kd_screen *screen;
    const kd_shortlists *lists;
    int32_t rows[PAIR_QUERIES]; /* the batch, with -1 for padding */
    uint32_t *codes;            /* [query][element] */
    tile_hits *hits;
    double *room;
    int32_t *keys, *spare_keys;
} pairing;

INLINE void allot_pairing(pairing *p, kd_arena *a) {
    const kd_codes *codes = &p->screen->tiled;
    p->codes = take(a, PAIR_QUERIES * codes->n_elements, sizeof *p->codes);
    p->hits = take(a, 1, sizeof *p->hits);
    p->room = take(a, 1, encoding_bytes(codes->dims));
    p->keys = take(a, p->lists->capacity + 2 * LIST_SIZE, sizeof *p->keys);
    p->spare_keys = take(a, p->lists->capacity + 2 * LIST_SIZE, sizeof *p->spare_keys);
}

/* Lowers the cut of a full list so that at most half stays. */
KERNEL void halve_list(const pairing *p, int32_t owner) {
    const int64_t capacity = p->lists->capacity;
    kd_listed *list = p->lists->entries + owner * capacity;
    for (int64_t i = 0; i < capacity; i++) p->keys[i] = list[i].total;
    const int32_t median = select_key(p->keys, capacity, capacity / 2, p->spare_keys).key;
    const int32_t cut = MIN(median, p->lists->cuts[owner]);
    int32_t kept = 0;
    for (int64_t i = 0; i < capacity; i++) {
        const kd_listed next = list[i];
        list[kept] = next;
        kept += next.total < cut;
    }
    p->lists->counts[owner] = kept;
    p->lists->cuts[owner] = (uint16_t)cut;
}

INLINE void list_pair(const pairing *p, int32_t owner, int32_t other, uint16_t total) {
    const kd_shortlists *lists = p->lists;
    lists->entries[owner * lists->capacity + lists->counts[owner]] = (kd_listed){other, total};
    if (UNLIKELY(++lists->counts[owner] == lists->capacity)) halve_list(p, owner);
}

/* Lists the pairs of a tile's queries, from `first` in the batch at block `batch`, and a strip. Of
 * two blocks, the earlier is the query's. Within one block each pair comes up both ways. */
KERNEL void list_pairs(const pairing *p, int64_t batch, int first, strip where) {
    const kd_codes *codes = &p->screen->tiled;
    const uint16_t *cuts = p->lists->cuts;
    for (int b = 0; b < where.n_blocks; b++) {
        const int32_t first_row = codes->first_places[where.first + b];
        const uint32_t present = leading_lanes((size_t)(codes->n_rows - first_row));
        for (int i = 0; i < TILE_QUERIES; i++) {
            const int32_t query = p->rows[first + i];
            const int64_t blocks_apart = where.first + b - (batch + (first + i) / BLOCK);
            if (UNLIKELY(query < 0 || blocks_apart < 0)) continue;
            const uint16_t *totals = p->hits->totals[b * TILE_QUERIES + i];
            const words all = words_load(totals);
            uint32_t ours = ~words_at_most(words_repeat(doubled(cuts[query])), all) & present;
            uint32_t theirs = ~words_at_most(words_load(cuts + first_row), all) & present;
            if (!(ours | theirs)) continue;
            for (; ours; ours &= ours - 1)
                list_pair(p, query, first_row + lowest_bit(ours), totals[lowest_bit(ours)]);
            for (theirs = blocks_apart ? theirs : 0; theirs; theirs &= theirs - 1)
                list_pair(p, first_row + lowest_bit(theirs), query, totals[lowest_bit(theirs)]);
        }
    }
}

/* Makes queries of the rows of the blocks from `first`, up to `stop`. Returns their number. */
KERNEL int encode_batch(pairing *p, int64_t first, int64_t stop) {
    const kd_codes *codes = &p->screen->tiled;
    const int count = (int)MIN((stop - first) * BLOCK, PAIR_QUERIES);
    for (int i = 0; i < PAIR_QUERIES; i++) {
        const int64_t row =
            i < count ? (int64_t)codes->first_places[first + i / BLOCK] + i % BLOCK : -1;
        p->rows[i] = row < codes->n_rows ? (int32_t)row : -1;
    }
    for (int i = 0; i < MIN(count + TILE_QUERIES, PAIR_QUERIES); i += VEC_LANES) {
        int32_t rows[VEC_LANES];
        double errors[VEC_LANES];
        for (int lane = 0; lane < VEC_LANES; lane++) rows[lane] = MAX(p->rows[i + lane], 0);
        const uint32_t *lanes = encode(codes, true, &p->screen->source, rows, p->room, errors);
        for (int lane = 0; lane < VEC_LANES; lane++)
            copy_query_code(codes, lanes + lane, p->codes + (i + lane) * codes->n_elements);
    }
    return count;
}

KERNEL kd_status pair_blocks(pairing *p, kd_blocks earlier, kd_blocks later, kd_poll *poll) {
    const kd_codes *codes = &p->screen->tiled;
    const int64_t length = MIN(most_strip_blocks(codes), PAIR_STRIP_BLOCKS);
    for (int64_t batch = earlier.start; batch < earlier.stop; batch += PAIR_QUERIES / BLOCK) {
        const int count = encode_batch(p, batch, earlier.stop);
        for (int64_t block = MAX(later.start, batch); block < later.stop; block += length) {
            const strip where = {block, (int)MIN(length, later.stop - block)};
            for (int first = 0; first < count; first += TILE_QUERIES) {
                tile_queries queries;
                for (int i = 0; i < TILE_QUERIES; i++) {
                    queries.code[i] = p->codes + (first + i) * codes->n_elements;
                    queries.limit[i] = doubled(NO_LIMIT);
                }
                tile_kernels[codes->norm][1](codes, &queries, row_levels(codes, block * BLOCK),
                                             where.n_blocks, p->hits);
                list_pairs(p, batch, first, where);
            }
            if (interrupted(poll, count * where.n_blocks * BLOCK * codes->row_bytes / TILE_SPEEDUP))
                return KD_INTERRUPTED;
        }
    }
    return KD_OK;
}

/* See kd_scan_pairs. */
KERNEL kd_status pairs(const kd_screen *screen, const kd_shortlists *lists, kd_blocks earlier,
                       kd_blocks later, kd_poll *poll) {
    pairing p = {.screen = screen, .lists = lists};
    kd_arena a = {0};
    allot_pairing(&p, &a);
    void *memory = allocate(&a);
    if (!memory) return KD_NO_MEMORY;
    allot_pairing(&p, &a);
    const kd_status status = pair_blocks(&p, earlier, later, poll);
    free(memory);
    return status;
}

/* Measures the rows on the list of the row that has the query's number. If the query is not that
 * row after all, it is left with a guess that must fail. */
KERNEL void measure_paired(scanner *s, active_query *q) {
    const kd_shortlists *lists = s->lists;
    const int64_t row = q->collector.query, dims = q->probe.dims;
    const kd_points point = read_row(&s->rows, row, s->columns);
    widen_point(&point, 0, s->columns);
    q->guess = -1;
    if (memcmp(s->columns, q->probe.query, (size_t)dims * sizeof(double))) return;
    q->guess = lists->cuts[row] - 1;
    q->n_listed = lists->counts[row];
    for (int64_t i = 0; i < q->n_listed; i++) {
        const kd_listed next = lists->entries[row * lists->capacity + i];
        q->rows[i] = next.row;
        q->totals[i] = (uint16_t)next.total;
    }
    shorten_list(s, q, 0);
}

#endif
