/* Answering a window of queries. Parameters: those of kernels.h. */
#include "traverse.h"

#define TEAM_CANDIDATES 2048 /* so that the collectors of a team fit in cache together */

typedef struct {
    team team;
    const kd_points *queries;
    int64_t start;
    kd_visit *visits;
    int32_t n_visits;
    bool reordered;
    kd_visit *wide_visits; /* queries whose squares left their range, to be answered again */
    int32_t n_wide;
} window;

/* The itinerary jumps about in the input and output, which the hardware cannot foresee. */
ALWAYS_INLINE void prefetch_query(const window *job, int64_t number) {
    const kd_question *question = job->team.question;
    size_t size = dtype_size(job->queries->dtype), row_size = job->queries->dims * size;
    const char *point = (const char *)job->queries->coordinates + number * row_size;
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

KERNEL void begin_queries(team *t, const roster *walkers) {
    const window *job = (const window *)t;
    for (size_t i = 0; i < walkers->count; i++) {
        walker *w = walkers->members[i];
        int64_t number = job->start + job->visits[w->task].query;
        if (job->reordered && job->n_visits - w->task > TEAM_SIZE) {
            prefetch_query(job, job->start + job->visits[w->task + TEAM_SIZE].query);
            if (t->question->goal == KD_NEAREST) prefetch_answer(t->question, number);
        }
        int oddities = load_query(job->queries, job->queries->dims, number, w->query);
        if (UNLIKELY(oddities & HAS_NON_FINITE)) t->status = KD_NOT_FINITE;
        w->has_tiny = oddities || t->tree->has_tiny;
        w->box = job->visits[w->task].home;
        collector_begin(&w->collector, number, t->norm);
    }
}

KERNEL void finish_queries(team *t, const roster *walkers) {
    window *job = (window *)t;
    for (size_t i = 0; i < walkers->count; i++) {
        walker *w = walkers->members[i];
        if (UNLIKELY(!collector_finish(&w->collector, w->has_tiny)))
            job->wide_visits[job->n_wide++] = job->visits[w->task];
        if (UNLIKELY(w->collector.status != KD_OK)) t->status = w->collector.status;
    }
}

INLINE size_t team_size(const kd_question *question, int64_t start, int64_t stop) {
    int64_t candidates = question->goal == KD_NEAREST ? question->k
                         : question->goal == KD_LIST
                             ? (question->offsets[stop] - question->offsets[start]) / (stop - start)
                             : 0;
    return (size_t)MIN(MIN(stop - start, TEAM_SIZE), TEAM_CANDIDATES / (candidates + 1) + 1);
}

KERNEL kd_status search(const kd_tree *tree, const kd_question *question, const kd_points *queries,
                        int64_t start, int64_t stop, kd_poll *poll) {
    int32_t count = (int32_t)(stop - start);
    kd_visit *visits = malloc(2 * (size_t)count * sizeof *visits);
    if (!visits) return KD_NO_MEMORY;
    window job = {.team = {.begin = begin_queries,
                           .finish = finish_queries,
                           .tree = tree,
                           .question = question,
                           .norm = question->metric.norm,
                           .poll = poll},
                  .queries = queries,
                  .start = start,
                  .visits = kd_tree_itinerary(tree, queries, start, count, visits),
                  .n_visits = count};
    job.reordered = job.visits != visits;
    job.wide_visits = job.reordered ? visits : visits + count;
    team_open(&job.team, team_size(question, start, stop));
    walk(&job.team, count);
    if (job.n_wide) {
        job.team.norm = KD_L2_WIDE;
        job.visits = job.wide_visits;
        job.n_visits = job.n_wide;
        walk(&job.team, job.n_visits);
    }
    free(visits);
    return team_close(&job.team);
}
