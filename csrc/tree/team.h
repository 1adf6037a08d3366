/* Several queries that walk the tree side by side: their state, start and end. traverse.h moves
 * them. */
#ifndef KD_TEAM_H
#define KD_TEAM_H

#include "collect/collect.h"
#include "tree/layout.h"

#define TEAM_SIZE 16
#define LODGED_AXES 32

/* Boxes that share a parent, and a bit for each one that may still hold part of the answer. */
typedef struct {
    int32_t first;
    uint16_t level, pending;
} siblings;

typedef struct {
    _Alignas(CACHE_LINE) kd_collector collector;
    int32_t task;       /* which of the team's visits this is */
    int32_t box, level; /* what to open next; at first, the home leaf */
    uint32_t within;    /* the lanes of `values` to offer */
    int32_t depth;      /* of the stack; the walk ends when it is empty */
    bool has_tiny;
    double *query;
    siblings stack[KD_MAX_LEVELS];
    _Alignas(CACHE_LINE) double values[BLOCK];
    double box_values[KD_MAX_LEVELS][KD_FANOUT]; /* for each entry of the stack */
} walker;

typedef struct {
    walker *members[TEAM_SIZE];
    size_t count;
} roster;

/* Storing either way, and counting only if wanted, leaves no branch to mispredict. */
ALWAYS_INLINE void enlist_if(roster *list, walker *w, bool wanted) {
    list->members[list->count] = w;
    list->count += wanted;
}

typedef struct {
    const kd_tree *tree;
    const kd_question *question;
    kd_norm norm;
    kd_poll *poll;
    kd_status status;

    const kd_points *queries;
    int64_t start; /* the query that visits are numbered from */
    kd_visit *visits;
    int32_t n_visits;
    bool reordered;
    kd_visit *wide_visits; /* queries whose squares left their range, to be answered again */
    int32_t n_wide;

    void *memory;
    walker *walkers;
    size_t size;
} team;

/* Room for a lone query, which would otherwise spend a tenth of its time in malloc. */
typedef struct {
    walker lodger;
    double query[LODGED_AXES];
    kd_loan loan;
} lodging;

/* Sets t->status if memory runs out. The team must be closed either way. */
INLINE void team_open(team *t, size_t size, lodging *room) {
    const size_t dims = (size_t)t->tree->dims;
    const bool lodged = size == 1 && dims <= LODGED_AXES;
    if (!lodged) t->memory = malloc(CACHE_LINE + size * (sizeof(walker) + dims * sizeof(double)));
    if (!lodged && !t->memory) {
        t->status = KD_NO_MEMORY;
        return;
    }
    t->walkers = lodged ? &room->lodger : next_cache_line(t->memory);
    for (t->size = 0; t->size < size; t->size++) {
        walker *w = &t->walkers[t->size];
        w->query = lodged ? room->query : (double *)(t->walkers + size) + t->size * dims;
        w->depth = 0;
        if (!collector_open(&w->collector, t->question, t->tree->n_rows, t->poll,
                            lodged ? &room->loan : NULL))
            t->status = KD_NO_MEMORY;
    }
}

INLINE kd_status team_close(team *t) {
    for (size_t i = 0; i < t->size; i++) collector_close(&t->walkers[i].collector);
    free(t->memory);
    return t->status;
}

/* The itinerary jumps about in the input and output, which the hardware cannot foresee. */
ALWAYS_INLINE void prefetch_query(const team *t, int64_t number) {
    const kd_question *question = t->question;
    size_t size = dtype_size(t->queries->dtype), row_size = t->queries->dims * size;
    const char *point = (const char *)t->queries->coordinates + number * row_size;
    PREFETCH(point);
    PREFETCH(point + row_size - size);
    if (question->own_rows) PREFETCH(question->own_rows + number);
    if (question->goal == KD_LIST) PREFETCH(question->offsets + number);
    if (question->goal == KD_COUNT) PREFETCH(question->counts + number);
}

ALWAYS_INLINE void prefetch_answer(const kd_question *question, int64_t number) {
    int64_t first = number * question->k, last = first + MIN(question->k, LIST_SIZE) - 1;
    for (int64_t i = last; i > first - CACHE_LINE / 8; i -= CACHE_LINE / 8) {
        PREFETCH(question->indices + MAX(i, first));
        if (question->distances) PREFETCH(question->distances + MAX(i, first));
    }
}

/* Gives each walker the query and home leaf of its task. */
KERNEL void begin_queries(team *t, const roster *walkers) {
    for (size_t i = 0; i < walkers->count; i++) {
        walker *w = walkers->members[i];
        int64_t number = t->start + t->visits[w->task].query;
        if (t->reordered && t->n_visits - w->task > TEAM_SIZE) {
            prefetch_query(t, t->start + t->visits[w->task + TEAM_SIZE].query);
            if (t->question->goal == KD_NEAREST) prefetch_answer(t->question, number);
        }
        int oddities = load_query(t->queries, t->queries->dims, number, w->query);
        if (UNLIKELY(oddities & HAS_NON_FINITE)) t->status = KD_NOT_FINITE;
        w->has_tiny = oddities || t->tree->has_tiny;
        w->box = t->visits[w->task].home;
        collector_begin(&w->collector, number, t->norm);
    }
}

KERNEL void finish_queries(team *t, const roster *walkers) {
    for (size_t i = 0; i < walkers->count; i++) {
        walker *w = walkers->members[i];
        if (UNLIKELY(!collector_finish(&w->collector, w->has_tiny)))
            t->wide_visits[t->n_wide++] = t->visits[w->task];
        if (UNLIKELY(w->collector.status != KD_OK)) t->status = w->collector.status;
    }
}

#endif
