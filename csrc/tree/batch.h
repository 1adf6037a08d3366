/* The state of a batch of queries, and how each query starts and ends. A cursor holds one query's
 * place in the tree. A batch has several, which traverse.h advances side by side.
 *
 * Parameters: those of stored.h. */
#ifndef KD_BATCH_H
#define KD_BATCH_H

#include "collect/collect.h"
#include "tree/stored.h"
#include "tree/visible.h"

#define MAX_CURSORS 16
#define MAX_STACK_AXES 32
#define OUTPUTS_BETWEEN_TOUCHES (1 << 17)

/* Boxes that share a parent, and a bit for each one that may still hold part of the answer. */
typedef struct {
    int32_t first;
    uint16_t level, pending;
} siblings;

typedef struct {
    _Alignas(CACHE_LINE) kd_collector collector;
    int32_t task;       /* which of the batch's tasks the cursor is answering */
    int32_t box, level; /* what to open next; at first, the home leaf */
    uint32_t within;    /* the lanes of `values` to offer */
    int32_t depth;      /* of the stack; the query is answered when it is empty */
    bool has_tiny;
    double *query;
    siblings stack[KD_MAX_LEVELS];
    _Alignas(CACHE_LINE) double values[BLOCK];
    double box_values[KD_MAX_LEVELS][KD_FANOUT]; /* for each entry of the stack */
} cursor;

/* The cursors that are to take the same kind of step next. */
typedef struct {
    cursor *members[MAX_CURSORS];
    size_t count;
} worklist;

/* Storing either way, and counting only if wanted, leaves no branch to mispredict. */
ALWAYS_INLINE void append_if(worklist *list, cursor *cur, bool wanted) {
    list->members[list->count] = cur;
    list->count += wanted;
}

typedef struct {
    const kd_tree *tree;
    const kd_question *question;
    kd_norm norm;
    kd_poll *poll;
    kd_status status;

    const kd_points *queries;
    int64_t start, stop; /* tasks are numbered from `start` */
    kd_task *tasks;
    int32_t n_tasks;
    bool reordered;
    bool output_in_use;  /* so that touching it would erase answers */
    kd_task *wide_tasks; /* queries whose squares left their range, to be answered again */
    int32_t n_wide;
    kd_visible *visible; /* NULL, or the view that filtered.h made for a mask */

    void *memory;
    cursor *cursors;
    size_t size;
} batch;

ALWAYS_INLINE bool is_euclidean(const batch *b) {
    return b->norm == KD_L2 && !b->question->metric.period;
}

/* Stack memory for a single query, which would otherwise spend a tenth of its time in malloc. */
typedef struct {
    cursor only;
    double query[MAX_STACK_AXES];
    kd_small_buffer candidates;
} single_query_memory;

/* Sets b->status if memory runs out. The batch must be closed either way. */
INLINE void batch_open(batch *b, size_t size, single_query_memory *room) {
    const size_t dims = (size_t)b->tree->dims;
    const bool single = size == 1 && dims <= MAX_STACK_AXES;
    if (!single) b->memory = malloc(CACHE_LINE + size * (sizeof(cursor) + dims * sizeof(double)));
    if (!single && !b->memory) {
        b->status = KD_NO_MEMORY;
        return;
    }
    b->cursors = single ? &room->only : next_cache_line(b->memory);
    for (b->size = 0; b->size < size; b->size++) {
        cursor *cur = &b->cursors[b->size];
        cur->query = single ? room->query : (double *)(b->cursors + size) + b->size * dims;
        cur->depth = 0;
        if (!collector_open(&cur->collector, b->question, b->tree->n_rows, b->poll,
                            single ? &room->candidates : NULL))
            b->status = KD_NO_MEMORY;
    }
}

INLINE kd_status batch_close(batch *b) {
    for (size_t i = 0; i < b->size; i++) collector_close(&b->cursors[i].collector);
    free(b->memory);
    if (UNLIKELY(b->visible)) free(b->visible);
    return b->status;
}

/* Reordered tasks jump about in the input and output, which the hardware cannot foresee. */
ALWAYS_INLINE void prefetch_query(const batch *b, int64_t number) {
    const kd_question *question = b->question;
    size_t size = dtype_size(b->queries->dtype), row_size = b->queries->dims * size;
    const char *point = (const char *)b->queries->coordinates + number * row_size;
    PREFETCH(point);
    PREFETCH(point + row_size - size);
    if (question->own_rows) PREFETCH(question->own_rows + number);
    if (question->in_group.step) PREFETCH(question->in_group.groups + number);
    if (question->not_in_group.step) PREFETCH(question->not_in_group.groups + number);
    if (question->offsets) PREFETCH(question->offsets + number);
    if (question->counts) PREFETCH(question->counts + number);
    if (question->draft.starts) PREFETCH(question->draft.starts + number);
}

ALWAYS_INLINE void prefetch_answer(const kd_question *question, int64_t number) {
    int64_t first = number * question->k, last = first + MIN(question->k, LIST_SIZE) - 1;
    for (int64_t i = last; i > first - CACHE_LINE / 8; i -= CACHE_LINE / 8) {
        PREFETCH(question->indices + MAX(i, first));
        if (question->distances) PREFETCH(question->distances + MAX(i, first));
    }
}

/* Writes a byte without changing it, since it may belong to a list that came from a draft. */
ALWAYS_INLINE void touch(volatile void *place) {
    *(volatile char *)place = *(volatile char *)place;
}

/* Writes to each page of the output in turn, polling in between. Reordered queries would fault in
 * all its huge pages at once, which on a virtual machine can take too long for Ctrl-C. */
INLINE void touch_output(batch *b) {
    const kd_question *question = b->question;
    const int64_t start = b->start, stop = b->stop;
    if (!question->indices || b->output_in_use) return;
    b->output_in_use = true;
    const bool lists = question->goal == KD_LIST;
    const int64_t end = lists ? question->offsets[stop] : stop * question->k;
    int64_t i = (lists ? question->offsets[start] : start * question->k) + OUTPUTS_BETWEEN_TOUCHES;
    for (; i < end && b->status == KD_OK; i += OUTPUTS_BETWEEN_TOUCHES) {
        touch(question->indices + i);
        if (question->distances) touch(question->distances + i);
        if (interrupted_after(b->poll, WORK_BETWEEN_CHECKS)) b->status = KD_INTERRUPTED;
    }
}

/* Gives each cursor the query and home leaf of its task. */
INLINE void begin_queries(batch *b, const worklist *cursors, int64_t dims) {
    for (size_t i = 0; i < cursors->count; i++) {
        cursor *cur = cursors->members[i];
        int64_t number = b->start + b->tasks[cur->task].query;
        if (b->reordered && b->n_tasks - cur->task > MAX_CURSORS) {
            prefetch_query(b, b->start + b->tasks[cur->task + MAX_CURSORS].query);
            if (b->question->goal == KD_NEAREST) prefetch_answer(b->question, number);
        }
        int flags = load_query(b->queries, dims, number, cur->query);
        if (UNLIKELY(flags & HAS_NON_FINITE)) b->status = KD_NOT_FINITE;
        cur->has_tiny = flags || b->tree->has_tiny;
        cur->box = b->tasks[cur->task].home;
        collector_begin(&cur->collector, number, b->norm);
    }
}

INLINE void finish_query(batch *b, kd_collector *c, bool has_tiny, const kd_task *task) {
    if (UNLIKELY(!collector_finish(c, has_tiny))) b->wide_tasks[b->n_wide++] = *task;
    if (UNLIKELY(c->status != KD_OK)) b->status = c->status;
}

KERNEL void finish_queries(batch *b, const worklist *cursors) {
    for (size_t i = 0; i < cursors->count; i++) {
        cursor *cur = cursors->members[i];
        finish_query(b, &cur->collector, cur->has_tiny, &b->tasks[cur->task]);
    }
}

#endif
