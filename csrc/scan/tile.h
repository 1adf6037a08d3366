/* The inner loop: the totals of a few queries against a strip of blocks, as codes.h defines them. */
#define STRIP_BLOCKS 32 /* a mask has a bit for each */

/* What a strip yields for one query. */
typedef struct {
    uint16_t totals[STRIP_BLOCKS][BLOCK];
    int32_t any_passes[STRIP_BLOCKS];
} strip_totals;

typedef struct {
    const uint32_t *code[TILE_QUERIES];
    uint32_t limit[TILE_QUERIES]; /* doubled */
} tile_queries;

INLINE words add_pair(kd_norm norm, words total, words rows, words query) {
    switch (norm) {
    case KD_L2: return words_add(total, levels_dot(rows, query));
    case KD_L1: return words_add(total, levels_twice_excess(rows, query));
    case KD_HAMMING: return words_add(total, levels_mismatches(rows, query));
    default: return levels_max(total, levels_gaps(rows, query));
    }
}

/* The chunk that starts at `word` and ends before `end`. */
INLINE void chunk_totals(kd_norm norm, int n_queries, const tile_queries *queries,
                         const uint16_t *block, int64_t word, int64_t end, words *totals) {
    words biases = words_load(block + word * BLOCK);
    UNROLL
    for (int q = 0; q < n_queries; q++)
        totals[q] = words_add(biases, words_repeat(queries->code[q][word]));
    while (++word < end) {
        words rows = words_load(block + word * BLOCK);
        UNROLL
        for (int q = 0; q < n_queries; q++)
            totals[q] = add_pair(norm, totals[q], rows, words_repeat(queries->code[q][word]));
    }
}

/* `norm`, `n_queries` and `one_chunk` are constants. No branch depends on the totals: at a few
 * hundred passing rows a query, most tiles hold one. */
INLINE void run_tiles(kd_norm norm, int n_queries, bool one_chunk, const kd_codes *codes,
                      tile_queries queries, const uint16_t *block, int n_blocks, strip_totals *out) {
    const int64_t n_words = codes->n_words;
    const int shift = codes->shift;
    for (int b = 0; b < n_blocks; b++, block += n_words * BLOCK) {
        words totals[TILE_QUERIES];
        if (one_chunk) chunk_totals(norm, n_queries, &queries, block, 0, n_words, totals);
        for (int64_t word = 0; !one_chunk && word < n_words; word += CHUNK_PAIRS + 1) {
            int64_t end = MIN(word + CHUNK_PAIRS + 1, n_words);
            chunk_totals(norm, n_queries, &queries, block, word, end, totals);
            UNROLL
            for (int q = 0; q < n_queries; q++) {
                words earlier = word ? words_load(out[q].totals[b]) : words_repeat(0);
                words_store(out[q].totals[b],
                            norm == KD_LINF
                                ? levels_max(earlier, totals[q])
                                : words_add(earlier, words_shift_right(totals[q], shift)));
            }
        }
        UNROLL
        for (int q = 0; q < n_queries; q++) {
            words total = one_chunk ? totals[q] : words_load(out[q].totals[b]);
            if (norm == KD_LINF) total = levels_larger(total);
            words_store(out[q].totals[b], total);
            out[q].any_passes[b] = (int32_t)words_any_at_most(total, words_repeat(queries.limit[q]));
        }
    }
}

typedef void tile_kernel(const kd_codes *codes, const tile_queries *queries, const uint16_t *blocks,
                         int n_blocks, strip_totals *out);

/* A function each, so that no variant's registers are allocated around another's. */
#define TILE_KERNEL(name, norm, n_queries)                                                         \
    KERNEL void name(const kd_codes *codes, const tile_queries *queries, const uint16_t *blocks,   \
                     int n_blocks, strip_totals *out) {                                            \
        if (codes->n_chunks == 1)                                                                  \
            run_tiles(norm, n_queries, true, codes, *queries, blocks, n_blocks, out);              \
        else                                                                                       \
            run_tiles(norm, n_queries, false, codes, *queries, blocks, n_blocks, out);             \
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

/* A mask of the blocks in which some row passed. */
INLINE uint32_t passing_blocks(const strip_totals *strip, int n_blocks) {
    uint32_t empty = 0;
    UNROLL
    for (int b = 0; b < STRIP_BLOCKS; b += INT_LANES)
        empty |= ints_eq(ints_load(strip->any_passes + b), ints_splat(0)) << b;
    return ~empty & first_bits(n_blocks);
}
