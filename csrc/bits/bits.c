/* Transposing rows of bits into strips and back, and the choice of kernels. */
#include <stdlib.h>

#include "base/dispatch.h"
#include "base/memory.h"
#include "bits/layout.h"

#define ROWS_AHEAD 8

KERNELS_BY_ISA(kernels, kd_bits);

size_t kd_bits_place(kd_bit_index *index, const kd_bit_rows *rows, void *memory) {
    *index = (kd_bit_index){.n_rows = rows->count,
                            .n_bits = rows->n_bits,
                            .n_words = (rows->n_bits + 63) / 64,
                            .n_strips = (rows->count + KD_STRIP_ROWS - 1) / KD_STRIP_ROWS};
    kd_arena arena = arena_at(memory);
    index->lines = carve(&arena, index->n_strips * lines_a_strip(index), KD_STRIP_ROWS / 8);
    index->rows = carve(&arena, index->n_strips * KD_STRIP_ROWS, sizeof(int32_t));
    index->n_set = carve(&arena, index->n_strips * KD_STRIP_ROWS, sizeof(int32_t));
    index->lowest_rows = carve(&arena, index->n_strips, sizeof(int32_t));
    return arena_size(arena);
}

/* Adds neighbouring fields of doubling width. The CPU may have no instruction for this. */
static int32_t count_set(uint64_t word) {
    word -= word >> 1 & 0x5555555555555555u;
    word = (word & 0x3333333333333333u) + (word >> 2 & 0x3333333333333333u);
    return (int32_t)(((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fu) * 0x0101010101010101u >> 56);
}

/* A counting sort, which leaves rows with equally many set bits in ascending order. */
static kd_status sort_rows(kd_bit_index *index, const kd_bit_rows *rows, kd_poll *poll) {
    const int64_t n_counts = 64 * index->n_words + 2;
    int32_t *starts = calloc((size_t)(n_counts + rows->count), sizeof *starts);
    if (!starts) return KD_NO_MEMORY;
    int32_t *n_set = starts + n_counts;
    bool stopped = false;
    for (int64_t row = 0; row < rows->count && !stopped; row++) {
        for (int64_t i = 0; i < index->n_words; i++) n_set[row] += count_set(word_of(rows, row, i));
        starts[n_set[row] + 1]++;
        stopped = interrupted(poll, index->n_words);
    }
    for (int64_t count = 1; count < n_counts; count++) starts[count] += starts[count - 1];
    for (int32_t row = 0; row < rows->count && !stopped; row++) {
        int32_t place = starts[n_set[row]]++, *lowest = index->lowest_rows + place / KD_STRIP_ROWS;
        index->rows[place] = row;
        index->n_set[place] = n_set[row];
        *lowest = MIN(*lowest, row);
    }
    free(starts);
    return stopped ? KD_INTERRUPTED : KD_OK;
}

/* Transposes each of KD_STRIP_WORDS matrices of 64 x 64 bits, whose words are interleaved. It swaps
 * the off-diagonal quarters of the whole, then those of each quarter, and so on. */
static void transpose(uint64_t *lines) {
    uint64_t low = UINT32_MAX;
    for (int width = 32; width; width /= 2, low ^= low << width) {
        for (int i = 0; i < 64; i = (i + width + 1) & ~width) {
            uint64_t upper[KD_STRIP_WORDS], lower[KD_STRIP_WORDS];
            memcpy(upper, lines + i * KD_STRIP_WORDS, sizeof upper);
            memcpy(lower, lines + (i + width) * KD_STRIP_WORDS, sizeof lower);
            for (int w = 0; w < KD_STRIP_WORDS; w++) {
                uint64_t differing = (upper[w] >> width ^ lower[w]) & low;
                upper[w] ^= differing << width;
                lower[w] ^= differing;
            }
            memcpy(lines + i * KD_STRIP_WORDS, upper, sizeof upper);
            memcpy(lines + (i + width) * KD_STRIP_WORDS, lower, sizeof lower);
        }
    }
}

/* Where, among 64 lines, a lane's word is before they are transposed. */
static int64_t untransposed(int64_t lane) { return lane % 64 * KD_STRIP_WORDS + lane / 64; }

kd_status kd_bits_fill(kd_bit_index *index, const kd_bit_rows *rows, kd_poll *poll) {
    const size_t n_places = (size_t)index->n_strips * KD_STRIP_ROWS;
    memset(index->rows, 0, n_places * sizeof *index->rows);
    memset(index->n_set, 0, n_places * sizeof *index->n_set);
    for (int64_t strip = 0; strip < index->n_strips; strip++) index->lowest_rows[strip] = INT32_MAX;
    kd_status status = sort_rows(index, rows, poll);
    for (int64_t strip = 0; strip < index->n_strips && status == KD_OK; strip++) {
        uint64_t *lines = lines_of(index, strip);
        const int32_t *numbers = index->rows + strip * KD_STRIP_ROWS;
        const int64_t n_lanes = MIN(index->n_rows - strip * KD_STRIP_ROWS, KD_STRIP_ROWS);
        memset(lines, 0, (size_t)lines_a_strip(index) * KD_STRIP_ROWS / 8);
        for (int64_t lane = 0; lane < n_lanes; lane++) {
            int64_t ahead = numbers[MIN(lane + ROWS_AHEAD, n_lanes - 1)];
            PREFETCH(rows->bytes + ahead * bytes_a_row(rows->n_bits));
            for (int64_t i = 0; i < index->n_words; i++)
                lines[i * KD_STRIP_ROWS + untransposed(lane)] = word_of(rows, numbers[lane], i);
        }
        for (int64_t i = 0; i < index->n_words; i++) transpose(lines + i * KD_STRIP_ROWS);
        if (interrupted(poll, 8 * index->n_words * KD_STRIP_ROWS)) status = KD_INTERRUPTED;
    }
    return status;
}

kd_status kd_bits_copy_rows(const kd_bit_index *index, uint8_t *bytes, kd_poll *poll) {
    const int64_t size = bytes_a_row(index->n_bits);
    for (int64_t first = 0; first < index->n_rows; first += KD_STRIP_ROWS) {
        for (int64_t i = 0; i < index->n_words; i++) {
            uint64_t words[KD_STRIP_ROWS];
            memcpy(words, lines_of(index, first / KD_STRIP_ROWS) + i * KD_STRIP_ROWS, sizeof words);
            transpose(words);
            for (int64_t lane = 0; lane < MIN(index->n_rows - first, KD_STRIP_ROWS); lane++)
                memcpy(bytes + index->rows[first + lane] * size + 8 * i, words + untransposed(lane),
                       (size_t)MIN(size - 8 * i, 8));
            if (interrupted(poll, 8 * KD_STRIP_ROWS)) return KD_INTERRUPTED;
        }
    }
    return KD_OK;
}

kd_status kd_bits_search(const kd_bit_index *index, kd_bit_formula formula,
                         const kd_question *question, const kd_bit_rows *queries, int64_t start,
                         int64_t stop, kd_poll *poll) {
    return kernels[kd_isa_in_use()]->search(index, formula, question, queries, start, stop, poll);
}
