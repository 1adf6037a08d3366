/* The inner loop. A tile computes the totals (codes.h) of a few queries against a strip, which is
 * a run of blocks that fits the cache. */
#ifndef KD_SCAN_TILE_H
#define KD_SCAN_TILE_H

#include "scan/codes.h"

#define STRIP_BLOCKS 128
#define MOST_HITS (STRIP_BLOCKS * TILE_QUERIES)

/* A hit is a block in which some row is within some query's limit. Under NO_LIMIT all are, so
 * they come block by block, and within a block query by query. */
typedef struct {
    uint16_t totals[MOST_HITS][BLOCK];
    uint32_t tags[MOST_HITS];
} tile_hits;

ALWAYS_INLINE uint32_t tag_of(int block, int query) { return (uint32_t)(block << 8 | query); }
ALWAYS_INLINE int tagged_block(uint32_t tag) { return (int)(tag >> 8); }
ALWAYS_INLINE int tagged_query(uint32_t tag) { return tag & 0xff; }

/* A word as words_repeat takes it. */
ALWAYS_INLINE uint32_t doubled(int32_t word) { return (uint16_t)word * 0x10001u; }

typedef struct {
    const uint32_t *code[TILE_QUERIES];
    uint32_t limit[TILE_QUERIES]; /* doubled */
} tile_queries;

INLINE elements add_element(kd_norm norm, elements sums, elements rows, elements query) {
    switch (norm) {
    case KD_L2: return add_products(sums, rows, query);
    case KD_L1: return add_twice_excess(sums, rows, query);
    case KD_HAMMING: return add_mismatches(sums, rows, query);
    default: return widen_gaps(sums, rows, query);
    }
}

/* The span whose elements start at `next` and end before `end`. */
INLINE void span_totals(kd_norm norm, int n_queries, const tile_queries *queries,
                        const element *block, int64_t next, int64_t end, int shift, words *totals) {
    elements biases = elements_load(block + next * BLOCK), sums[TILE_QUERIES];
    UNROLL
    for (int q = 0; q < n_queries; q++)
        sums[q] = elements_add(biases, elements_repeat(queries->code[q][next]));
    next++;
    do {
        elements rows = elements_load(block + next * BLOCK);
        UNROLL
        for (int q = 0; q < n_queries; q++)
            sums[q] = add_element(norm, sums[q], rows, elements_repeat(queries->code[q][next]));
    } while (++next < end);
    UNROLL
    for (int q = 0; q < n_queries; q++)
        totals[q] = elements_to_words(norm == KD_LINF ? largest_level(sums[q]) : sums[q], shift);
}

/* The totals of a block of more than one span. They add up in memory, which leaves the registers
 * to the present span. */
INLINE void store_long_totals(kd_norm norm, int n_queries, const tile_queries *queries,
                              const element *block, const kd_codes *codes,
                              uint16_t (*totals)[BLOCK]) {
    const int64_t n_elements = codes->n_elements,
                  span_elements = codes->span_axes / ELEMENT_LEVELS + 1;
    const int shift = codes->shift;
    for (int64_t next = 0; next < n_elements; next += span_elements) {
        words more[TILE_QUERIES];
        span_totals(norm, n_queries, queries, block, next, MIN(next + span_elements, n_elements),
                    shift, more);
        UNROLL
        for (int q = 0; q < n_queries; q++)
            words_store(totals[q], next ? words_add(words_load(totals[q]), more[q]) : more[q]);
    }
}

/* The totals of a block of KD_FINE codes, as many rows at a time as an `elements` holds. */
INLINE void store_fine_block(int n_queries, const tile_queries *queries, const uint32_t *block,
                             int64_t n_elements, uint16_t (*totals)[BLOCK]) {
    for (int row = 0; row < BLOCK; row += FINE_ROWS) {
        elements sums[TILE_QUERIES];
        UNROLL
        for (int q = 0; q < n_queries; q++) sums[q] = elements_load((const element *)(block + row));
        int64_t next = 1;
        do {
            elements rows = elements_load((const element *)(block + next * BLOCK + row));
            UNROLL
            for (int q = 0; q < n_queries; q++)
                sums[q] = add_fine_products(sums[q], rows, queries->code[q][next]);
        } while (++next < n_elements);
        UNROLL
        for (int q = 0; q < n_queries; q++)
            store_fine_totals(totals[q] + row, sums[q], queries->code[q][0]);
    }
}

typedef enum { ONE_SPAN, MANY_SPANS, FINE_SPAN } tile_shape;

/* The first three arguments are constants. Every block is written down as a hit, and the next
 * overwrites it if it was none: hits are too common for a branch to predict. */
INLINE int run_tiles(tile_shape shape, kd_norm norm, int n_queries, const kd_codes *codes,
                     tile_queries queries, const uint8_t *block, int n_blocks, tile_hits *hits) {
    const int64_t n_elements = codes->n_elements, block_bytes = codes->row_bytes * BLOCK;
    const int shift = norm == KD_LINF || ELEMENTS_ARE_WORDS ? 0 : codes->shift;
    size_t count = 0;
    for (int b = 0; b < n_blocks; b++, block += block_bytes) {
        words totals[TILE_QUERIES];
        uint16_t(*unused)[BLOCK] = hits->totals + count;
        if (shape == ONE_SPAN)
            span_totals(norm, n_queries, &queries, (const element *)block, 0, n_elements, shift,
                        totals);
        else if (shape == MANY_SPANS)
            store_long_totals(norm, n_queries, &queries, (const element *)block, codes, unused);
        else
            store_fine_block(n_queries, &queries, (const uint32_t *)block, n_elements, unused);
        UNROLL
        for (int q = 0; q < n_queries; q++) {
            words total = shape == ONE_SPAN ? totals[q] : words_load(unused[q]);
            words_store(hits->totals[count], total);
            hits->tags[count] = tag_of(b, q);
            count += words_any_at_most(total, words_repeat(queries.limit[q])) != 0;
        }
    }
    return (int)count;
}

/* Returns the number of hits. */
typedef int tile_kernel(const kd_codes *codes, const tile_queries *queries, const uint8_t *blocks,
                        int n_blocks, tile_hits *hits);

/* A function each, so that no variant's registers are allocated around another's. */
#define TILE_KERNEL(name, norm, width)                                                             \
    KERNEL int name(const kd_codes *codes, const tile_queries *queries, const uint8_t *blocks,     \
                    int n_blocks, tile_hits *hits) {                                               \
        if (norm == KD_L2 && codes->layout == KD_FINE)                                             \
            return run_tiles(FINE_SPAN, norm, width, codes, *queries, blocks, n_blocks, hits);     \
        if (norm == KD_LINF || codes->n_spans == 1)                                                \
            return run_tiles(ONE_SPAN, norm, width, codes, *queries, blocks, n_blocks, hits);      \
        return run_tiles(MANY_SPANS, norm, width, codes, *queries, blocks, n_blocks, hits);        \
    }

TILE_KERNEL(one_l1, KD_L1, 1)
TILE_KERNEL(one_l2, KD_L2, 1)
TILE_KERNEL(one_linf, KD_LINF, 1)
TILE_KERNEL(one_hamming, KD_HAMMING, 1)
TILE_KERNEL(many_l1, KD_L1, TILE_QUERIES)
TILE_KERNEL(many_l2, KD_L2, TILE_QUERIES)
TILE_KERNEL(many_linf, KD_LINF, TILE_QUERIES)
TILE_KERNEL(many_hamming, KD_HAMMING, TILE_QUERIES)

/* For one query, and for TILE_QUERIES. */
static tile_kernel *const tile_kernels[][2] = {
    [KD_L1] = {one_l1, many_l1},
    [KD_L2] = {one_l2, many_l2},
    [KD_LINF] = {one_linf, many_linf},
    [KD_HAMMING] = {one_hamming, many_hamming},
};

#endif
