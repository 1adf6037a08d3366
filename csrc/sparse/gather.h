/* Dot products with only the rows that share a column, for queries that have few such rows.
 *
 * The time does not grow with the index. The sums are those of sweep.h, to the last bit. */

/* Gathering a posting costs as much time as sweeping this many rows. */
#define SWEPT_ROWS_A_POSTING 24
#define SLOTS_A_POSTING 4

/* The rows met so far and their sums, with a hash table of their positions plus one. */
typedef struct {
    int32_t *rows, *slots;
    double *sums;
    int32_t count;
    int shift;
} gathered;

ALWAYS_INLINE int64_t most_gathered(const kd_inverted *index) {
    return index->rows.count / SWEPT_ROWS_A_POSTING;
}

ALWAYS_INLINE bool gathering_pays(const sparse_query *q) {
    return q->n_terms == 0 && q->n_postings < most_gathered(q->index);
}

/* The slot that holds `row`, or the empty one where it belongs. */
ALWAYS_INLINE int32_t *slot_of(const gathered *met, int32_t row) {
    uint32_t slot = (uint32_t)row * 0x9e3779b1u >> met->shift;
    while (met->slots[slot] && met->rows[met->slots[slot] - 1] != row)
        slot = (slot + 1) & (UINT32_MAX >> met->shift);
    return met->slots + slot;
}

INLINE void gather_postings(const sparse_query *q, gathered *met) {
    int bits = 1;
    while ((int64_t)1 << bits < SLOTS_A_POSTING * q->n_postings) bits++;
    memset(met->slots, 0, sizeof(int32_t) << bits);
    met->shift = 32 - bits;
    met->count = 0;
    for (const list_cursor *list = q->lists; list < q->lists + q->n_lists; list++) {
        for (int64_t next = list->next; next < list->end; next++) {
            int32_t row = q->index->posted_rows[next], *slot = slot_of(met, row);
            if (!*slot) {
                PREFETCH(q->index->squared_norms + row);
                met->rows[met->count] = row;
                met->sums[met->count] = 0;
                *slot = ++met->count;
            }
            met->sums[*slot - 1] += list->weight * q->index->posted_values[next];
        }
    }
    memset(met->rows + met->count, 0, BLOCK * sizeof *met->rows);
    memset(met->sums + met->count, 0, BLOCK * sizeof *met->sums);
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
INLINE void offer_strangers(sparse_query *q, const gathered *met) {
    static const double no_dots[BLOCK] = {0};
    const kd_inverted *index = q->index;
    kd_collector *c = &q->collector;
    for (int64_t rank = 0; rank < index->rows.count && c->status == KD_OK;) {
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
            count += !*slot_of(met, rows[count]);
        }
        offer_scattered(q, rows, no_dots, count);
    }
}

KERNEL void gather(sparse_query *q, gathered *met) {
    gather_postings(q, met);
    for (int32_t i = 0; i < met->count && q->collector.status == KD_OK; i += BLOCK)
        offer_scattered(q, met->rows + i, met->sums + i, met->count - i);
    offer_strangers(q, met);
    if (interrupted(q->poll, 8 * (q->vector.size + BLOCK))) q->collector.status = KD_INTERRUPTED;
}
