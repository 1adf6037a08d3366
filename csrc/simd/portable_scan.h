/* The scan's vocabulary in plain C, which defines what the other instruction sets must compute.
 *
 * A `words` holds one 16-bit word for each of the 32 rows of a block. A word is either a total
 * or two byte-sized levels, those of two neighbouring axes. Sums wrap. word_elements.h builds the
 * operations of a tile from these. */
#ifndef KD_SIMD_PORTABLE_SCAN_H
#define KD_SIMD_PORTABLE_SCAN_H

#include "simd/fine_total.h"
#include "simd/simd.h"

#define TILE_QUERIES 4

typedef struct {
    uint16_t row[32];
} words;

/* Defines an operation by its result for one row, written in terms of `i`. Without the unrolling,
 * GCC keeps every value in memory. */
#define FOR_EACH_ROW(result)                                                                       \
    words out;                                                                                     \
    UNROLL                                                                                         \
    for (int i = 0; i < 32; i++) out.row[i] = (uint16_t)(result);                                  \
    return out
#define BY_LEVEL(op, a, b)                                                                         \
    uint8_t first[64], second[64];                                                                 \
    memcpy(first, &a, sizeof a);                                                                   \
    memcpy(second, &b, sizeof b);                                                                  \
    UNROLL                                                                                         \
    for (int i = 0; i < 64; i++) first[i] = op(first[i], second[i]);                               \
    memcpy(&a, first, sizeof a);                                                                   \
    return a

INLINE uint16_t low_level(uint16_t word) { return word & 0xff; }
INLINE uint16_t high_level(uint16_t word) { return word >> 8; }
INLINE int16_t with_sign(uint16_t level) { return (int16_t)((level ^ 0x80) - 0x80); }
INLINE uint8_t larger(uint8_t a, uint8_t b) { return MAX(a, b); }
INLINE uint8_t excess(uint8_t a, uint8_t b) { return (uint8_t)(larger(a, b) - b); }
INLINE uint8_t gap(uint8_t a, uint8_t b) { return (uint8_t)(larger(a, b) - MIN(a, b)); }

INLINE words words_load(const uint16_t *from) {
    words a;
    memcpy(a.row, from, sizeof a.row);
    return a;
}
INLINE void words_store(uint16_t *to, words a) { memcpy(to, a.row, sizeof a.row); }

/* The same word for every row. It comes doubled, since x86 broadcasts 32 bits as it loads. */
INLINE words words_repeat(uint32_t doubled) { FOR_EACH_ROW(doubled); }

INLINE words words_add(words a, words b) { FOR_EACH_ROW(a.row[i] + b.row[i]); }
INLINE words words_min(words a, words b) { FOR_EACH_ROW(MIN(a.row[i], b.row[i])); }
INLINE words words_shift_right(words a, int bits) { FOR_EACH_ROW(a.row[i] >> bits); }

/* Not zero if some row of `a` is at most that of `limit`, whose rows are all equal. */
INLINE uint32_t words_any_at_most(words a, words limit) {
    uint16_t any = 0;
    for (int i = 0; i < 32; i++) any |= a.row[i] <= limit.row[i];
    return any;
}

/* A mask of those rows. Here the limit may differ from row to row. */
INLINE uint32_t words_at_most(words a, words limit) {
    uint32_t mask = 0;
    for (int i = 0; i < 32; i++) mask |= (uint32_t)(a.row[i] <= limit.row[i]) << i;
    return mask;
}

/* |a - b|, max(a, b) and max(a - b, 0), level by level. */
INLINE words levels_gaps(words a, words b) { BY_LEVEL(gap, a, b); }
INLINE words levels_max(words a, words b) { BY_LEVEL(larger, a, b); }
INLINE words levels_excess(words a, words b) { BY_LEVEL(excess, a, b); }

/* The rest reduce each row's levels to a total. */

/* The sum of a * b, where b's levels are signed. It must fit a signed word. */
INLINE words levels_dot(words a, words b) {
    FOR_EACH_ROW(low_level(a.row[i]) * with_sign(low_level(b.row[i])) +
                 high_level(a.row[i]) * with_sign(high_level(b.row[i])));
}

/* The sum of 2 max(a - b, 0). */
INLINE words levels_twice_excess(words a, words b) {
    words both = levels_excess(a, b);
    FOR_EACH_ROW(2 * (low_level(both.row[i]) + high_level(both.row[i])));
}

INLINE words levels_larger(words a) {
    FOR_EACH_ROW(MAX(low_level(a.row[i]), high_level(a.row[i])));
}

/* How many of the two differ. */
INLINE words levels_mismatches(words a, words b) {
    FOR_EACH_ROW((low_level(a.row[i]) != low_level(b.row[i])) +
                 (high_level(a.row[i]) != high_level(b.row[i])));
}

/* Fine codes use the same bytes as 32-bit sums, or as pairs of signed 16-bit levels. */
#define FINE_ROWS 16

/* Adds the sum of a * b, with the same pair `b` for every row. */
INLINE words add_fine_products(words sums, words a, uint32_t b) {
    uint32_t totals[FINE_ROWS], pairs[FINE_ROWS];
    memcpy(totals, &sums, sizeof sums);
    memcpy(pairs, &a, sizeof a);
    for (int i = 0; i < FINE_ROWS; i++)
        totals[i] += (uint32_t)((int16_t)pairs[i] * (int16_t)b +
                                (int16_t)(pairs[i] >> 16) * (int16_t)(b >> 16));
    memcpy(&sums, totals, sizeof sums);
    return sums;
}

/* Stores the fine_total of each sum plus `bias`, in row order. */
INLINE void store_fine_totals(uint16_t *to, words sums, uint32_t bias) {
    uint32_t totals[FINE_ROWS];
    memcpy(totals, &sums, sizeof sums);
    for (int i = 0; i < FINE_ROWS; i++) to[i] = fine_total(totals[i] + bias);
}

/* Stores whole numbers from 0 to 255 as bytes. */
INLINE void vec_store_levels(uint8_t *to, vec a) {
    for (int i = 0; i < VEC_LANES; i++) to[i] = (uint8_t)(bits_of(a.lane[i] + 0x1p52) & 0xff);
}

/* The sum of (a - b)^2 over `count` levels, which is a multiple of 64 up to 2^15. */
INLINE uint32_t levels_squared_distance(const uint8_t *a, const uint8_t *b, int64_t count) {
    uint32_t sum = 0;
    for (int64_t first = 0; first < count; first += 64)
        for (int i = 0; i < 64; i++) {
            int16_t difference = (int16_t)(a[first + i] - b[first + i]);
            sum += (uint32_t)(difference * difference);
        }
    return sum;
}

/* Swaps rows and columns of a square matrix. */
INLINE void vec_transpose(vec *rows) {
    vec columns[VEC_LANES];
    for (int i = 0; i < VEC_LANES; i++)
        columns[i] = (vec){{rows[0].lane[i], rows[1].lane[i], rows[2].lane[i], rows[3].lane[i]}};
    memcpy(rows, columns, sizeof columns);
}

#endif
