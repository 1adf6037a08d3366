/* Answering a window of queries. Parameters: those of kernels.h. */
#include "traverse.h"

#define PREFETCH_AHEAD 8

typedef struct {
    const kd_points *queries;
    int64_t start;
    const kd_visit *visits;
    int32_t count;
    double *query;
} window;

/* The traversal with nothing constant, for the rarer metrics. */
KERNEL void traverse_any(searcher *s, kd_probe probe, int64_t home) {
    if (s->tree->n_rows) traverse(s, probe, home);
}

KERNEL void answer_wide(searcher *s, kd_probe probe, int64_t home) {
    double shrink = s->shrink;
    s->shrink = 1; /* wide values cannot be scaled, and an exact answer satisfies any eps */
    probe.norm = KD_L2_WIDE;
    collector_begin(&s->collector, s->collector.query, probe.norm);
    traverse_any(s, probe, home);
    collector_finish(&s->collector, false);
    s->shrink = shrink;
}

/* The itinerary jumps about in the input and output, which the hardware cannot foresee. */
INLINE void prefetch_query(const kd_question *question, const kd_points *queries, int64_t number) {
    const char *point =
        (const char *)queries->coordinates + number * queries->dims * dtype_size(queries->dtype);
    PREFETCH(point);
    PREFETCH(point + (queries->dims - 1) * dtype_size(queries->dtype));
    if (question->own_rows) PREFETCH(question->own_rows + number);
    if (question->goal == KD_NEAREST) {
        int64_t first = number * question->k, last = first + MIN(question->k, 32) - 1;
        for (int64_t i = last; i > first - CACHE_LINE / 8; i -= CACHE_LINE / 8) {
            PREFETCH(question->indices + MAX(i, first));
            if (question->distances) PREFETCH(question->distances + MAX(i, first));
        }
    } else if (question->goal == KD_LIST) {
        PREFETCH(question->offsets + number);
    } else {
        PREFETCH(question->totals + number * question->n_radii);
    }
}

/* With `specialised`, the norm (and perhaps dims) are constants and there is no period. */
INLINE void answer_window(searcher *s, const window *w, bool specialised, kd_norm norm,
                          int64_t dims) {
    kd_collector *c = &s->collector;
    const kd_question *question = c->question;
    for (int32_t i = 0; i < w->count && c->status == KD_OK; i++) {
        if (i + PREFETCH_AHEAD < w->count)
            prefetch_query(question, w->queries, w->start + w->visits[i + PREFETCH_AHEAD].query);
        int64_t number = w->start + w->visits[i].query, home = w->visits[i].home;
        int oddities = load_query(w->queries, dims, number, w->query);
        if (UNLIKELY(oddities & HAS_NON_FINITE)) {
            c->status = KD_NOT_FINITE;
            return;
        }
        kd_probe probe = probe_for(&question->metric, norm, dims, w->query, number);
        if (specialised) probe.period = NULL;
        collector_begin(c, number, norm);
        if (specialised)
            traverse(s, probe, home);
        else
            traverse_any(s, probe, home);
        if (UNLIKELY(c->status != KD_OK)) return;
        if (!collector_finish(c, s->tree->has_tiny || oddities)) answer_wide(s, probe, home);
    }
}

KERNEL void answer_plane(searcher *s, const window *w) { answer_window(s, w, true, KD_L2, 2); }
KERNEL void answer_space(searcher *s, const window *w) { answer_window(s, w, true, KD_L2, 3); }
KERNEL void answer_euclidean(searcher *s, const window *w) {
    answer_window(s, w, true, KD_L2, s->tree->dims);
}

KERNEL kd_status search(const kd_tree *tree, const kd_question *question, const kd_points *queries,
                        int64_t start, int64_t stop, kd_poll *poll) {
    const kd_metric *metric = &question->metric;
    double stretch = 1 + question->eps;
    searcher s = {.tree = tree,
                  .shrink = 1 / (metric->norm == KD_L2 ? stretch * stretch : stretch),
                  .poll = poll};
    int32_t count = (int32_t)(stop - start);
    kd_visit *visits = kd_tree_itinerary(tree, queries, start, count);
    window w = {queries, start, visits, count, malloc((size_t)tree->dims * sizeof(double))};
    if (!collector_open(&s.collector, question, tree->n_rows) || !visits || !w.query)
        s.collector.status = KD_NO_MEMORY;
    else if (metric->norm != KD_L2 || metric->period || tree->n_rows == 0)
        answer_window(&s, &w, false, metric->norm, tree->dims);
    else
        (tree->dims == 2   ? answer_plane
         : tree->dims == 3 ? answer_space
                           : answer_euclidean)(&s, &w);
    free(visits);
    free(w.query);
    return collector_close(&s.collector, poll);
}
