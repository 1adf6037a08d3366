/* The engine for rows of bits.
 *
 * Each of its distances follows from the number of bits that are set in the query, in the row, and
 * in both. Only the last takes time. So the rows are stored transposed, in strips: one cache line
 * holds one bit of each of a strip's rows. A query adds up the lines of its own set bits, for all
 * those rows at once, and never reads the others (count.h).
 *
 * The rows are sorted by their number of set bits. Those of one strip therefore need about the same
 * number of shared bits to be within the bound, and one comparison rules out nearly all (search.h).
 */
#ifndef KD_BITS_H
#define KD_BITS_H

#include "fastkd.h"

#define KD_STRIP_ROWS 512
#define KD_STRIP_WORDS (KD_STRIP_ROWS / 64)
#define KD_MOST_BITS (1 << 24) /* so that float64 holds the product of two counts exactly */

/* As SciPy defines them, but 0 where that would be 0 / 0. */
typedef enum {
    KD_DIFFERING_BITS, /* the Hamming distance, as a count */
    KD_BIT_HAMMING,
    KD_JACCARD,
    KD_DICE,
    KD_ROGERS_TANIMOTO,
    KD_RUSSELL_RAO,
    KD_SOKAL_SNEATH,
    KD_YULE
} kd_bit_formula;

/* Rows of (n_bits + 7) / 8 bytes, whose spare bits are 0. */
typedef struct {
    const uint8_t *bytes;
    int64_t count, n_bits;
} kd_bit_rows;

typedef struct {
    int64_t n_rows, n_bits, n_words, n_strips;
    /* [strip][64 * n_words + 1][KD_STRIP_WORDS]. A strip's last line is zero, as are the lanes past
     * the last row. */
    uint64_t *lines;
    int32_t *rows, *n_set; /* by place: the row that is there, and its number of set bits */
    int32_t *lowest_rows;  /* by strip */
} kd_bit_index;

/* Lays an index of `rows` out in `memory`, and returns the bytes that this needs. Call it first
 * with NULL, and then fill the index. */
size_t kd_bits_place(kd_bit_index *index, const kd_bit_rows *rows, void *memory);
kd_status kd_bits_fill(kd_bit_index *index, const kd_bit_rows *rows, kd_poll *poll);

/* Writes the rows back in their original form and order. */
kd_status kd_bits_copy_rows(const kd_bit_index *index, uint8_t *bytes, kd_poll *poll);

/* Answers queries `start` up to `stop`. The formula takes the place of the question's metric. */
kd_status kd_bits_search(const kd_bit_index *index, kd_bit_formula formula,
                         const kd_question *question, const kd_bit_rows *queries, int64_t start,
                         int64_t stop, kd_poll *poll);

#endif
