/* Answering queries on rows of bits. They go in batches, which share each strip while it is cached.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_BITS_SEARCH_H
#define KD_BITS_SEARCH_H

#include "base/integers.h"
#include "bits/count.h"
#include "bits/formulas.h"
#include "bits/layout.h"
#include "collect/batch.h"

#define STRIP_BLOCKS (KD_STRIP_ROWS / BLOCK)
#define LANES_AN_OFFER 16

typedef struct {
    const kd_bit_index *index;
    kd_bit_formula formula;
    kd_collector *collector;
    uint32_t *offsets; /* of its set bits' lines within a strip, padded with the line of zeros */
    int64_t n_set, n_lines;
    int n_digits;
    int64_t last_needed, last_fewest; /* from the last call of `shared_bits_needed` */
} bit_query;

/* What is known of all the rows of a strip. */
typedef struct {
    int64_t first, size;  /* their places */
    int64_t fewest, most; /* their set bits */
    int32_t lowest_row;
} strip_summary;

ALWAYS_INLINE strip_summary summary_of(const kd_bit_index *index, int64_t strip) {
    const int64_t first = strip * KD_STRIP_ROWS, size = MIN(index->n_rows - first, KD_STRIP_ROWS);
    return (strip_summary){first, size, index->n_set[first], index->n_set[first + size - 1],
                           index->lowest_rows[strip]};
}

/* Whether a row of the strip that shares `shared` set bits with the query may be in the answer. */
ALWAYS_INLINE bool may_suffice(const bit_query *q, strip_summary strip, int64_t shared) {
    const kd_collector *c = q->collector;
    double least =
        bit_distance(q->formula, q->index->n_bits, q->n_set, MAX(strip.fewest, shared), shared);
    return least < c->bound || (least == c->bound && strip.lowest_row <= c->bound_row);
}

/* The fewest shared bits that may suffice, or -1 if no row of the strip can have so many. The
 * search starts from a guess, made from the last strip's answer. */
ALWAYS_INLINE int64_t shared_bits_needed(bit_query *q, strip_summary strip) {
    const int64_t most = MIN(q->n_set, strip.most);
    if (!may_suffice(q, strip, most)) return -1;
    double growth = (double)(q->n_set + strip.fewest + 1) / (double)(q->n_set + q->last_fewest + 1);
    int64_t needed = MIN((int64_t)((double)q->last_needed * growth + 0.5), most);
    while (needed > 0 && may_suffice(q, strip, needed - 1)) needed--;
    while (!may_suffice(q, strip, needed)) needed++;
    q->last_fewest = strip.fewest;
    return q->last_needed = needed;
}

/* Measures the first few marked lanes from `first` on, and offers them together. Returns the lane
 * after those, or the strip's size if no more are marked. */
INLINE int offer_some(bit_query *q, strip_summary strip, const counters *counts,
                      const uint64_t *marks, int first) {
    kd_collector *c = q->collector;
    uint32_t left[STRIP_BLOCKS], blocks = 0, within = 0;
    for (int b = 0; b < STRIP_BLOCKS; b++) left[b] = (uint32_t)(marks[b / 2] >> b % 2 * BLOCK);
    left[first / BLOCK] &= UINT32_MAX << first % BLOCK;
    for (int b = 0; b < STRIP_BLOCKS; b++) blocks |= (uint32_t)(left[b] != 0) << b;
    blocks &= UINT32_MAX << first / BLOCK;
    double values[BLOCK];
    int32_t rows[BLOCK] = {0};
    UNROLL
    for (int i = 0; i < BLOCK; i += VEC_LANES) vec_store(values + i, vec_splat(INFINITY));
    int lane = 0;
    for (int i = 0; blocks && i < LANES_AN_OFFER; i++) {
        const int b = lowest_bit(blocks);
        lane = b * BLOCK + lowest_bit(left[b]);
        if (lane >= strip.size) break;
        left[b] &= left[b] - 1;
        blocks ^= (uint32_t)(left[b] == 0) << b;
        rows[i] = q->index->rows[strip.first + lane];
        values[i] = bit_distance(q->formula, q->index->n_bits, q->n_set,
                                 q->index->n_set[strip.first + lane], counter_of(counts, lane));
        within |= (uint32_t)(values[i] <= c->bound) << i;
    }
    if (within) c->offer(c, values, within, rows);
    return blocks ? lane + 1 : (int)strip.size;
}

/* Offers the marked lanes. After each few it marks again, since the bound may have fallen, and the
 * remaining rows may have more set bits. */
KERNEL void offer_marked(bit_query *q, strip_summary strip, const counters *counts,
                         uint64_t *marks) {
    for (int next = 0; (next = offer_some(q, strip, counts, marks, next)) < strip.size;) {
        strip.fewest = q->index->n_set[strip.first + next];
        const int64_t needed = shared_bits_needed(q, strip);
        if (needed < 0 || !mark_at_least(counts, needed, marks)) return;
    }
}

KERNEL void search_strip(bit_query *q, int64_t number) {
    const strip_summary strip = summary_of(q->index, number);
    const int64_t needed = shared_bits_needed(q, strip);
    if (needed < 0) return;
    counters counts;
    counts.n_digits = q->n_digits;
    count_lines(&counts, lines_of(q->index, number), q->offsets, q->n_lines);
    uint64_t marks[KD_STRIP_WORDS];
    if (mark_at_least(&counts, needed, marks)) offer_marked(q, strip, &counts, marks);
}

/* Lists the lines of the query's set bits. */
INLINE void read_query(bit_query *q, const kd_bit_rows *queries, int64_t number) {
    int64_t count = 0;
    for (int64_t i = 0; i < q->index->n_words; i++) {
        const uint64_t word = word_of(queries, number, i);
        for (int half = 0; half < 64; half += 32)
            for (uint32_t left = (uint32_t)(word >> half); left; left &= left - 1)
                q->offsets[count++] = (uint32_t)(64 * i + half + lowest_bit(left)) * KD_STRIP_WORDS;
    }
    q->n_set = count;
    q->n_digits = LOW_DIGITS;
    while (count >> q->n_digits) q->n_digits++;
    while (count % LINES_A_STEP)
        q->offsets[count++] = (uint32_t)(lines_a_strip(q->index) - 1) * KD_STRIP_WORDS;
    q->n_lines = count;
    q->last_needed = q->last_fewest = 0;
}

KERNEL kd_status search(const kd_bit_index *index, kd_bit_formula formula,
                        const kd_question *question, const kd_bit_rows *queries, int64_t start,
                        int64_t stop, kd_poll *poll) {
    /* In sorted order each strip might be nearer than the last, and keep replacing the answer. */
    const int64_t n_strips = index->n_strips, step = scattering_step(n_strips);
    const int64_t offsets_a_query = 64 * index->n_words;
    kd_batch batch;
    kd_status status =
        batch_open(&batch, question, index->n_rows, stop - start, offsets_a_query, poll);
    uint32_t *offsets = malloc((size_t)(batch.size * offsets_a_query) * sizeof *offsets);
    if (!offsets) status = KD_NO_MEMORY;
    for (int64_t first = start; first < stop && status == KD_OK; first += batch.size) {
        const int size = (int)MIN(stop - first, batch.size);
        bit_query members[MOST_IN_BATCH];
        for (int i = 0; i < size; i++) {
            members[i] = (bit_query){.index = index,
                                     .formula = formula,
                                     .collector = batch.collectors + i,
                                     .offsets = offsets + i * offsets_a_query};
            read_query(members + i, queries, first + i);
            collector_begin(members[i].collector, first + i, KD_L1);
        }
        const int64_t lines_a_query = size >= MOST_IN_BATCH / 4 ? lines_a_strip(index) / size : 0;
        for (int64_t visited = 0; visited < n_strips && status == KD_OK; visited++) {
            const int64_t strip = (n_strips / 2 + visited * step) % n_strips;
            /* The queries read a strip in no order, so each fetches a share of the next one. */
            const uint64_t *ahead = lines_of(index, (strip + step) % n_strips);
            for (int i = 0; i < size; i++) {
                for (int64_t line = 0; line < lines_a_query; line++, ahead += KD_STRIP_WORDS)
                    PREFETCH_TO_L2(ahead);
                search_strip(members + i, strip);
            }
            if (interrupted(poll, size * (offsets_a_query + KD_STRIP_ROWS)))
                status = KD_INTERRUPTED;
        }
        for (int i = 0; i < size && status == KD_OK; i++) {
            collector_finish(members[i].collector, false);
            status = members[i].collector->status;
        }
    }
    free(offsets);
    batch_close(&batch);
    return status;
}

#endif
