/* Reading rows of bits, and finding a strip. */
#ifndef KD_BITS_LAYOUT_H
#define KD_BITS_LAYOUT_H

#include "bits/bits.h"
#include "metric/probe.h"

ALWAYS_INLINE int64_t bytes_a_row(int64_t n_bits) { return (n_bits + 7) / 8; }

/* 64 bits of a row, with zeros past its end. Their order is of no account, as queries and rows
 * share it. */
ALWAYS_INLINE uint64_t word_of(const kd_bit_rows *rows, int64_t row, int64_t number) {
    const int64_t size = bytes_a_row(rows->n_bits), left = size - 8 * number;
    const uint8_t *start = rows->bytes + row * size + 8 * number;
    uint64_t word = 0;
    if (left >= 8)
        memcpy(&word, start, 8);
    else
        memcpy(&word, start, (size_t)left);
    return word;
}

ALWAYS_INLINE int64_t lines_a_strip(const kd_bit_index *index) { return 64 * index->n_words + 1; }

ALWAYS_INLINE uint64_t *lines_of(const kd_bit_index *index, int64_t strip) {
    return index->lines + strip * lines_a_strip(index) * KD_STRIP_WORDS;
}

/* What each instruction set provides. */
typedef struct {
    kd_status (*search)(const kd_bit_index *, kd_bit_formula, const kd_question *,
                        const kd_bit_rows *, int64_t, int64_t, kd_poll *);
} kd_bits_kernels;

#endif
