/* Answering a range of sparse queries, each by gathering or in a batch's sweep.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_SPARSE_SEARCH_H
#define KD_SPARSE_SEARCH_H

#include "sparse/gather.h"
#include "sparse/sweep.h"

#define SHORTEST_SHORTLIST 512

INLINE void add_list(sparse_query *q, int32_t column, float weight) {
    const kd_inverted *index = q->shared->index;
    const posting *first = index->postings + index->starts[column];
    const posting *end = index->postings + index->starts[column + 1];
    PREFETCH(first);
    q->lists[q->n_lists++] = (list_cursor){first, end, weight};
    q->n_postings += end - first;
}

/* Sorts the query's entries by the way in which their columns are stored. Stored zeros are left
 * out, or they would have it score rows that all tie. */
INLINE void sketch_query(sparse_query *q) {
    const kd_inverted *index = q->shared->index;
    const sparse_vector v = q->vector;
    double sum = 0;
    bool is_zero = true;
    q->n_lists = q->n_terms = q->n_postings = 0;
    q->has_large = false;
    q->scale = index->scale;
    if (index->norm == KD_INNER)
        q->scale = ldexp(1, -ilogb(MAX(largest_magnitude(v.values, v.size), DBL_MIN)));
    memset(q->large, 0, (size_t)index->n_large * sizeof *q->large);
    for (int64_t i = 0; i < v.size; i++) {
        if (v.values[i] == 0) continue;
        is_zero = false;
        int32_t column = v.columns[i];
        int64_t slot = column == KD_UNKNOWN_COLUMN ? LISTED : index->slots[column];
        if (is_large(index, slot)) {
            q->large[slot] = entry(v, i);
            q->has_large = true;
            continue;
        }
        double scaled = entry(v, i) * q->scale;
        sum += summand(index->norm, scaled);
        if (slot != LISTED)
            q->terms[q->n_terms++] =
                (panel_term){(slot - index->n_large) * STRIP, narrowed(scaled)};
        else if (column != KD_UNKNOWN_COLUMN)
            add_list(q, column, narrowed(scaled));
    }
    q->size_term = size_term(index, sum, is_zero);
}

/* Makes room for the sketch of a query with `size` entries. Returns false if memory ran out. */
INLINE bool reserve_sketch(sparse_query *q, int64_t size) {
    if (size < q->capacity) return true;
    const size_t n_large = (size_t)q->shared->index->n_large;
    q->capacity = 2 * size + BLOCK;
    free(q->large);
    q->large = malloc(n_large * sizeof(double) +
                      (size_t)q->capacity * (sizeof(list_cursor) + sizeof(panel_term)));
    if (!q->large) return false;
    q->lists = (list_cursor *)(q->large + n_large);
    q->terms = (panel_term *)(q->lists + q->capacity);
    return true;
}

INLINE kd_status begin_query(sparse_query *q, const kd_sparse_rows *queries, int64_t number,
                             kd_norm norm) {
    const kd_inverted *index = q->shared->index;
    sparse_vector v = q->vector = vector_at(queries, number, index->divisors ? &q->divisors : NULL);
    if (index->divisors) q->divisors = unit_divisors_of(v.values, v.size);
    q->has_tiny = index->has_tiny;
    q->norm_value = norm_value(index->norm, v, &q->has_tiny);
    collector_begin(&q->collector, number, norm);
    if (!reserve_sketch(q, v.size)) return KD_NO_MEMORY;
    sketch_query(q);
    begin_shortlist(q);
    keep_going(q, 8 * (v.size + BLOCK));
    return q->collector.status;
}

/* Writes the answer, after searching again if its squares left their range (values.h). */
INLINE kd_status finish_query(sparse_query *q, const kd_sparse_rows *queries) {
    kd_collector *c = &q->collector;
    if (c->status != KD_OK || collector_finish(c, q->has_tiny)) return c->status;
    kd_status status = begin_query(q, queries, c->query, KD_L2_WIDE);
    if (status == KD_OK) status = sweep(q, 1);
    if (status != KD_OK) return status;
    collector_finish(c, false);
    return c->status;
}

INLINE kd_status answer_all(sparse_query *batch, int batch_size, const kd_sparse_rows *queries,
                            int64_t start, int64_t stop) {
    kd_status status = KD_OK;
    int waiting = 0;
    for (int64_t number = start; number < stop && status == KD_OK; number++) {
        sparse_query *q = batch + waiting;
        if ((status = begin_query(q, queries, number, q->shared->index->norm)) != KD_OK) break;
        if (gathering_pays(q)) {
            gather(q);
            status = finish_query(q, queries);
        } else {
            waiting++;
        }
        if (status == KD_OK && waiting && (waiting == batch_size || number == stop - 1)) {
            status = sweep(batch, waiting);
            for (int i = 0; i < waiting && status == KD_OK; i++)
                status = finish_query(batch + i, queries);
            waiting = 0;
        }
    }
    return status;
}

/* The question that finds the k lowest ceilings. They are in the sketch's units, so it has no
 * radius. */
INLINE kd_question about_ceilings(const kd_question *question) {
    static const double no_radius = INFINITY;
    return (kd_question){.goal = KD_NEAREST,
                         .k = question->k,
                         .radii = &no_radius,
                         .hidden = question->hidden,
                         .own_rows = question->own_rows,
                         .in_group = question->in_group,
                         .not_in_group = question->not_in_group,
                         .groups = question->groups};
}

KERNEL kd_status search(const kd_inverted *index, const kd_question *question,
                        const kd_sparse_rows *queries, int64_t start, int64_t stop, kd_poll *poll) {
    if (start >= stop) return KD_OK;
    const int64_t n_rows = index->rows.count, k = MIN(question->k, n_rows);
    const int batch_size = batch_size_for(question, n_rows, stop - start, 0);
    workspace shared = {.index = index,
                        .poll = poll,
                        .ceiling_question = about_ceilings(question),
                        .shortlist_size = 4 * k + SHORTEST_SHORTLIST};
    bool any_duplicate_will_do = question->goal == KD_NEAREST && !has_filter(question);
    shared.enough_duplicates = any_duplicate_will_do ? k + (question->own_rows != NULL) : n_rows;
    void *sums = malloc((size_t)(batch_size * sums_stride(index)) * sizeof(float) + CACHE_LINE);
    bool ready = sums != NULL;
    if (ready) shared.sums = next_cache_line(sums);
    sparse_query batch[MOST_IN_BATCH];
    for (sparse_query *q = batch; q < batch + batch_size; q++) {
        *q = (sparse_query){.shared = &shared};
        q->shortlist = malloc((size_t)shared.shortlist_size * sizeof(scored_row));
        ready &= q->shortlist != NULL;
        ready &= collector_open(&q->collector, question, n_rows, poll, NULL);
        ready &= collector_open(&q->ceilings, &shared.ceiling_question, n_rows, poll, NULL);
    }
    kd_status status = ready ? answer_all(batch, batch_size, queries, start, stop) : KD_NO_MEMORY;
    for (sparse_query *q = batch; q < batch + batch_size; q++) {
        collector_close(&q->collector);
        collector_close(&q->ceilings);
        free(q->shortlist);
        free(q->large);
    }
    free(sums);
    free(shared.overlapping.values);
    free(shared.columns.values);
    return status;
}

#endif
