/* Answering a range of sparse queries, each by gathering or in a team's sweep. */
#include "products.h"

#include "gather.h"
#include "sweep.h"

/* Sorts the query's entries into panel terms and lists, and starts its collector. */
INLINE void begin_query(sparse_query *q, const kd_sparse_rows *queries, int64_t number,
                        kd_norm norm) {
    const kd_inverted *index = q->index;
    sparse_vector v = q->vector = vector_at(queries, number, index->divisors ? &q->divisors : NULL);
    if (index->divisors) q->divisors = kd_find_unit_divisors(v.values, v.size);
    q->has_tiny = index->has_tiny;
    q->squared_norm = squared_norm(v, &q->has_tiny);
    q->shrink = 1 - (double)(MAX(v.size, index->longest_row) + 2) * 0x1p-50;
    q->n_lists = q->n_terms = q->n_postings = 0;
    collector_begin(&q->collector, number, norm);
    if (v.size >= q->capacity) {
        free(q->lists);
        q->capacity = 2 * v.size + BLOCK;
        q->lists = malloc((size_t)q->capacity * (sizeof(list_cursor) + sizeof(panel_term)));
        if (!q->lists) {
            q->collector.status = KD_NO_MEMORY;
            return;
        }
        q->terms = (panel_term *)(q->lists + q->capacity);
    }
    for (int64_t i = 0; i < v.size; i++) {
        int32_t column = v.columns[i];
        if (column == KD_UNKNOWN_COLUMN) continue;
        int64_t slot = index->panel_slots[column];
        int64_t first = index->starts[column], end = index->starts[column + 1];
        if (slot != NOT_IN_PANEL) {
            q->terms[q->n_terms++] = (panel_term){entry(v, i), slot * BLOCK};
        } else if (first < end) {
            PREFETCH(index->posted_rows + first);
            PREFETCH(index->posted_values + first);
            q->lists[q->n_lists++] = (list_cursor){entry(v, i), first, end};
            q->n_postings += end - first;
        }
    }
}

INLINE kd_status finish_query(sparse_query *q, const kd_sparse_rows *queries, double *sums) {
    kd_collector *c = &q->collector;
    if (c->status != KD_OK || collector_finish(c, q->has_tiny)) return c->status;
    begin_query(q, queries, c->query, KD_L2_WIDE);
    if (c->status == KD_OK) c->status = sweep(q, 1, sums);
    if (c->status == KD_OK) collector_finish(c, false);
    return c->status;
}

INLINE kd_status answer_all(sparse_query *team, int team_size, const kd_sparse_rows *queries,
                            int64_t start, int64_t stop, double *sums, gathered *met) {
    kd_status status = KD_OK;
    int waiting = 0;
    for (int64_t number = start; number < stop && status == KD_OK; number++) {
        sparse_query *q = team + waiting;
        begin_query(q, queries, number, KD_L2);
        if (q->collector.status != KD_OK) return q->collector.status;
        if (gathering_pays(q)) {
            gather(q, met);
            status = finish_query(q, queries, sums);
        } else {
            waiting++;
        }
        if (status == KD_OK && waiting && (waiting == team_size || number == stop - 1)) {
            status = sweep(team, waiting, sums);
            for (int i = 0; i < waiting && status == KD_OK; i++)
                status = finish_query(team + i, queries, sums);
            waiting = 0;
        }
    }
    return status;
}

KERNEL kd_status search(const kd_inverted *index, const kd_question *question,
                        const kd_sparse_rows *queries, int64_t start, int64_t stop, kd_poll *poll) {
    if (start >= stop) return KD_OK;
    int team_size = (int)MIN(stop - start, TEAM);
    size_t most = (size_t)most_gathered(index) + BLOCK;
    gathered met = {.rows = malloc(most * sizeof(int32_t)),
                    .slots = malloc(2 * SLOTS_A_POSTING * most * sizeof(int32_t)),
                    .sums = malloc(most * sizeof(double))};
    void *memory = calloc((size_t)(team_size * sums_stride(index)) + CACHE_LINE, sizeof(double));
    bool ready = memory && met.rows && met.slots && met.sums;
    sparse_query team[TEAM];
    for (int i = 0; i < team_size; i++) {
        team[i] = (sparse_query){.index = index, .poll = poll};
        ready &= collector_open(&team[i].collector, question, index->rows.count);
    }
    kd_status status =
        ready ? answer_all(team, team_size, queries, start, stop, aligned_to_line(memory), &met)
              : KD_NO_MEMORY;
    for (int i = 0; i < team_size; i++) {
        collector_close(&team[i].collector, poll);
        free(team[i].lists);
    }
    free(memory);
    free(met.rows);
    free(met.slots);
    free(met.sums);
    return status;
}
