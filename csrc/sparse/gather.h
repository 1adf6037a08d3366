/* Scoring only the rows that share a column, for queries that have few such rows.
 *
 * The time does not grow with the index. */

/* Gathering a posting costs as much time as sweeping this many rows. */
#define SWEPT_ROWS_A_POSTING 32

ALWAYS_INLINE bool gathering_pays(const sparse_query *q) {
    return q->n_terms == 0 && q->n_postings < q->shared->index->rows.count / SWEPT_ROWS_A_POSTING;
}

INLINE void score_acquaintances(sparse_query *q, table *met) {
    const float *energies = q->shared->index->energies;
    for (const list_cursor *list = q->lists; list < q->lists + q->n_lists; list++) {
        for (const posting *next = list->next; next < list->end; next++) {
            PREFETCH(energies + next->row);
            table_add(met, next->row, list->weight * next->value);
        }
        if (!keep_going(q, 8 * (list->end - list->next))) return;
    }
    for (int32_t first = 1; first <= met->count && keep_going(q, BLOCK); first += BLOCK) {
        int32_t rows[BLOCK] = {0};
        float scores[BLOCK];
        uint32_t mask = 0;
        for (int lane = 0; lane < MIN(met->count + 1 - first, BLOCK); lane++) {
            rows[lane] = met->keys[first + lane];
            scores[lane] = (float)met->values[first + lane] - q->shrink * energies[rows[lane]];
            mask |= (uint32_t)(scores[lane] > q->threshold) << lane;
        }
        if (mask) shortlist(q, scores, mask, rows);
    }
}

/* The first rank after `rank` whose row has a larger norm. */
ALWAYS_INLINE int64_t end_of_equal_norms(const kd_inverted *index, int64_t rank) {
    double norm = index->squared_norms[index->by_norm[rank]];
    int64_t end = index->rows.count;
    if (index->divisors) return end;
    while (end - rank > 1) {
        int64_t middle = rank + (end - rank) / 2;
        *(index->squared_norms[index->by_norm[middle]] == norm ? &rank : &end) = middle;
    }
    return end;
}

/* Rows that share no column are neighbours too, in the order of their norms. */
INLINE void offer_strangers(sparse_query *q, const table *met) {
    static const double no_dots[BLOCK] = {0};
    const kd_inverted *index = q->shared->index;
    kd_collector *c = &q->collector;
    for (int64_t rank = 0; rank < index->rows.count && keep_going(q, BLOCK);) {
        double value = index->squared_norms[index->by_norm[rank]] + q->squared_norm;
        if (value > c->bound) return;
        if (value == c->bound && index->by_norm[rank] > c->bound_row) {
            rank = end_of_equal_norms(index, rank);
            continue;
        }
        int32_t rows[BLOCK] = {0};
        int count = 0;
        for (; count < BLOCK && rank < index->rows.count; rank++) {
            rows[count] = index->by_norm[rank];
            count += !*table_slot(met, rows[count]);
        }
        offer_products(q, rows, no_dots, count);
    }
}

KERNEL void gather(sparse_query *q) {
    table *met = &q->shared->met;
    if (!table_reset(met, q->n_postings)) {
        q->collector.status = KD_NO_MEMORY;
        return;
    }
    score_acquaintances(q, met);
    review(q, 0);
    tighten_bound(&q->collector);
    offer_strangers(q, met);
}
