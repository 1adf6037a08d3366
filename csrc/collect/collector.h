/* A collector's state. collect.h describes how searches use it. */
#ifndef KD_COLLECTOR_H
#define KD_COLLECTOR_H

#include "metric/measure.h"
#include "collect/sort.h"

#define NO_ROW INT32_MAX

_Static_assert(BLOCK == LIST_SIZE, "a block's keys are sorted as one list");

typedef struct kd_collector kd_collector;

/* Takes the lanes of `mask`: not none, and no value above the bound. Both arrays hold BLOCK. */
typedef void kd_offer(kd_collector *collector, const double *values, uint32_t mask,
                      const int32_t *rows);

struct kd_collector {
    /* Only candidates that precede (bound, bound_row) can still be part of the answer. */
    double bound;
    int32_t bound_row;
    kd_offer *offer;
    kd_offer *accept; /* what `offer` does with the rows that are not excluded */

    const kd_question *question;
    const uint8_t *hidden; /* the question's, until the search applies it by itself */
    kd_poll *poll;
    int64_t n_rows, query;
    kd_norm norm;
    kd_status status;
    size_t k;

    double radius_bound;    /* the query's radius as a value */
    bool radius_overflowed; /* a finite radius has an infinite square */

    void *memory; /* owns the next three, unless they lie in the caller's buffer */
    kd_candidates candidates, spare;
    int32_t *scratch;
    size_t count, capacity;
    size_t limit; /* the count at which to select the nearest k, or the length of a list */

    int32_t keys[LIST_SIZE]; /* the sorted list that few.h describes */
};

/* A true distance that no row within the bound exceeds. Adding TINY_SUM makes up for any squares
 * that underflowed. */
ALWAYS_INLINE double collector_reach(const kd_collector *c) {
    if (c->bound == -INFINITY) return 0;
    return c->norm == KD_L2 ? sqrt(c->bound + TINY_SUM)
                            : reported_distance(c->norm, false, c->bound);
}

/* Lays the candidates out in 2 * size values and 3 * size rows. */
ALWAYS_INLINE void place_candidates(kd_collector *c, double *values, int32_t *rows, size_t size) {
    c->capacity = size - BLOCK;
    c->candidates = (kd_candidates){values, rows};
    c->spare = candidates_from(c->candidates, size);
    c->scratch = rows + 2 * size;
}

/* Makes room for this many candidates, and a block more for vectors to overrun. It keeps those
 * that it has. */
NEVER_INLINE bool reserve_candidates(kd_collector *c, size_t capacity) {
    size_t size = (capacity / BLOCK + 2) * BLOCK;
    char *memory = malloc(size * (2 * sizeof(double) + 3 * sizeof(int32_t)) + CACHE_LINE);
    if (!memory) {
        c->status = KD_NO_MEMORY;
        return false;
    }
    const kd_candidates old = c->candidates;
    double *values = next_cache_line(memory);
    place_candidates(c, values, (int32_t *)(values + 2 * size), size);
    for (size_t i = 0; i < c->count; i++) put_candidate(c->candidates, i, candidate_at(old, i));
    free(c->memory);
    c->memory = memory;
    return true;
}

INLINE ints high_words_at(const double *values) {
    vec some[VECS_PER_INTS];
    EACH(v, VECS_PER_INTS) some[v] = vec_load(values + v * VEC_LANES);
    return ints_high_words(some);
}

INLINE void sort_candidates(kd_collector *c, bool by_row) {
    if (c->count < 2) return;
    kd_candidates unsorted = c->candidates;
    kd_sorter sorter = {c->scratch, c->poll, false};
    sort_into(unsorted, c->spare, c->count, &sorter, by_row, true);
    if (sorter.stopped) c->status = KD_INTERRUPTED;
    c->candidates = c->spare;
    c->spare = unsorted;
}

#endif
