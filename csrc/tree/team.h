/* The state of several queries that walk the tree side by side. traverse.h moves them. */
#ifndef KD_TEAM_H
#define KD_TEAM_H

#include "../collect.h"
#include "layout.h"

#define TEAM_SIZE 16

/* Boxes that share a parent, and a bit for each one that may still hold part of the answer. */
typedef struct {
    int32_t first;
    uint16_t level, pending;
} siblings;

typedef struct {
    _Alignas(CACHE_LINE) kd_collector collector;
    int32_t task;       /* which of the team's queries this is */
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

typedef struct team team;

struct team {
    /* Gives each walker its query and home leaf, and begins its collector. */
    void (*begin)(team *t, const roster *walkers);
    void (*finish)(team *t, const roster *walkers);

    const kd_tree *tree;
    const kd_question *question;
    kd_norm norm;
    kd_poll *poll;
    kd_status status;

    void *memory;
    walker *walkers;
    size_t size;
};

/* Sets t->status if memory runs out. The team must be closed either way. */
INLINE void team_open(team *t, size_t size) {
    const size_t dims = (size_t)t->tree->dims;
    t->memory = malloc(CACHE_LINE + size * (sizeof(walker) + dims * sizeof(double)));
    if (!t->memory) {
        t->status = KD_NO_MEMORY;
        return;
    }
    t->walkers = next_cache_line(t->memory);
    for (t->size = 0; t->size < size; t->size++) {
        walker *w = &t->walkers[t->size];
        w->query = (double *)(t->walkers + size) + t->size * dims;
        w->depth = 0;
        if (!collector_open(&w->collector, t->question, t->tree->n_rows)) t->status = KD_NO_MEMORY;
    }
}

INLINE kd_status team_close(team *t) {
    for (size_t i = 0; i < t->size; i++) collector_close(&t->walkers[i].collector, t->poll);
    free(t->memory);
    return t->status;
}

#endif
