/* Answering a range of sparse queries, each by gathering or in a team's sweep. */
#include "sparse/table.h"

#include "sparse/query.h"

#include "sparse/exact.h"
#include "sparse/shortlist.h"

#include "sparse/gather.h"
#include "sparse/sweep.h"

#define TEAM_NEIGHBOURS (1 << 16) /* limits the memory of a team when k is large */
#define SHORTEST_SHORTLIST 512

/* These two add an entry to the query's sketch, and return its square. */

INLINE double add_term(sparse_query *q, double value, int64_t slot) {
    double coordinate = sketched(q->shared->index, value, slot);
    q->terms[q->n_terms++] = (panel_term){slot * STRIP, narrowed(coordinate)};
    return coordinate * coordinate;
}

INLINE double add_list(sparse_query *q, double value, int32_t column) {
    const kd_inverted *index = q->shared->index;
    double coordinate = sketched(index, value, NOT_IN_PANEL);
    if (column != KD_UNKNOWN_COLUMN) {
        const posting *first = index->postings + index->starts[column];
        const posting *end = index->postings + index->starts[column + 1];
        PREFETCH(first);
        q->lists[q->n_lists++] = (list_cursor){first, end, narrowed(coordinate)};
        q->n_postings += end - first;
    }
    return coordinate * coordinate;
}

/* Sorts the query's entries into panel terms and lists, and returns their sum of squares. */
INLINE double sketch_query(sparse_query *q) {
    const kd_inverted *index = q->shared->index;
    const sparse_vector v = q->vector;
    double squares = 0;
    int64_t next_centred = 0;
    q->n_lists = q->n_terms = q->n_postings = 0;
    for (int64_t i = 0; i < v.size; i++) {
        int32_t column = v.columns[i];
        int64_t slot = column == KD_UNKNOWN_COLUMN ? NOT_IN_PANEL : index->panel_slots[column];
        /* Centred columns that the query lacks are not 0 in the sketch. Their slots ascend too. */
        if (slot != NOT_IN_PANEL && slot < index->n_centred) {
            while (next_centred < slot) squares += add_term(q, 0, next_centred++);
            next_centred++;
        }
        squares += slot == NOT_IN_PANEL ? add_list(q, entry(v, i), column)
                                        : add_term(q, entry(v, i), slot);
    }
    while (next_centred < index->n_centred) squares += add_term(q, 0, next_centred++);
    return index->divisors ? 1 : squares;
}

INLINE kd_status begin_query(sparse_query *q, const kd_sparse_rows *queries, int64_t number,
                             kd_norm norm) {
    const kd_inverted *index = q->shared->index;
    sparse_vector v = q->vector = vector_at(queries, number, index->divisors ? &q->divisors : NULL);
    if (index->divisors) q->divisors = unit_divisors_of(v.values, v.size);
    q->has_tiny = index->has_tiny;
    q->squared_norm = squared_norm(v, &q->has_tiny);
    collector_begin(&q->collector, number, norm);
    if (v.size + index->n_centred >= q->capacity) {
        free(q->lists);
        q->capacity = 2 * v.size + index->n_centred + BLOCK;
        q->lists = malloc((size_t)q->capacity * (sizeof(list_cursor) + sizeof(panel_term)));
        if (!q->lists) return KD_NO_MEMORY;
        q->terms = (panel_term *)(q->lists + q->capacity);
    }
    begin_shortlist(q, sketch_query(q));
    keep_going(q, 8 * (v.size + BLOCK));
    return q->collector.status;
}

INLINE kd_status finish_query(sparse_query *q, const kd_sparse_rows *queries) {
    kd_collector *c = &q->collector;
    if (c->status != KD_OK || collector_finish(c, q->has_tiny)) return c->status;
    kd_status status = begin_query(q, queries, c->query, KD_L2_WIDE);
    if (status == KD_OK) status = sweep(q, 1);
    if (status != KD_OK) return status;
    collector_finish(c, false);
    return c->status;
}

INLINE kd_status answer_all(sparse_query *team, int team_size, const kd_sparse_rows *queries,
                            int64_t start, int64_t stop) {
    kd_status status = KD_OK;
    int waiting = 0;
    for (int64_t number = start; number < stop && status == KD_OK; number++) {
        sparse_query *q = team + waiting;
        if ((status = begin_query(q, queries, number, KD_L2)) != KD_OK) break;
        if (gathering_pays(q)) {
            gather(q);
            status = finish_query(q, queries);
        } else {
            waiting++;
        }
        if (status == KD_OK && waiting && (waiting == team_size || number == stop - 1)) {
            status = sweep(team, waiting);
            for (int i = 0; i < waiting && status == KD_OK; i++)
                status = finish_query(team + i, queries);
            waiting = 0;
        }
    }
    return status;
}

/* The same question about ceilings, which are in other units and have no radius. */
INLINE kd_question about_ceilings(const kd_question *question) {
    static const double no_radius = INFINITY;
    return (kd_question){.goal = KD_NEAREST,
                         .k = question->k,
                         .radii = &no_radius,
                         .hidden = question->hidden,
                         .own_rows = question->own_rows};
}

KERNEL kd_status search(const kd_inverted *index, const kd_question *question,
                        const kd_sparse_rows *queries, int64_t start, int64_t stop, kd_poll *poll) {
    if (start >= stop) return KD_OK;
    const int64_t n_rows = index->rows.count, k = MIN(question->k, n_rows);
    const int team_size = (int)MIN(MIN(stop - start, TEAM), TEAM_NEIGHBOURS / (k + 1) + 1);
    workspace shared = {.index = index,
                        .poll = poll,
                        .ceiling_question = about_ceilings(question),
                        .shortlist_size = 4 * k + SHORTEST_SHORTLIST};
    bool any_twin_will_do = question->goal == KD_NEAREST && !question->hidden;
    shared.enough_twins = any_twin_will_do ? k + (question->own_rows != NULL) : n_rows;
    void *sums = malloc((size_t)(team_size * sums_stride(index)) * sizeof(float) + CACHE_LINE);
    shared.sums = aligned_to_line(sums);
    bool ready = sums != NULL;
    sparse_query team[TEAM];
    for (sparse_query *q = team; q < team + team_size; q++) {
        *q = (sparse_query){.shared = &shared};
        q->shortlist = malloc((size_t)shared.shortlist_size * sizeof(listed_row));
        ready &= q->shortlist != NULL;
        ready &= collector_open(&q->collector, question, n_rows, poll, NULL);
        ready &= collector_open(&q->ceilings, &shared.ceiling_question, n_rows, poll, NULL);
    }
    kd_status status = ready ? answer_all(team, team_size, queries, start, stop) : KD_NO_MEMORY;
    for (sparse_query *q = team; q < team + team_size; q++) {
        collector_close(&q->collector);
        collector_close(&q->ceilings);
        free(q->shortlist);
        free(q->lists);
    }
    free(sums);
    free(shared.met.values);
    free(shared.columns.values);
    return status;
}
