/* Answering a window of queries. Parameters: those of kernels.h. */
#include "tree/traverse.h"

#define TEAM_CANDIDATES 2048 /* so that the collectors of a team fit in cache together */
#define OUTPUTS_A_TOUCH (1 << 17)

INLINE size_t team_size(const kd_question *question, int64_t start, int64_t stop) {
    int64_t candidates = question->goal == KD_NEAREST ? question->k
                         : question->goal == KD_LIST
                             ? (question->offsets[stop] - question->offsets[start]) / (stop - start)
                             : 0;
    return (size_t)MIN(MIN(stop - start, TEAM_SIZE), TEAM_CANDIDATES / (candidates + 1) + 1);
}

/* Reordered queries would fault in all the huge pages of a fresh output at once, which on a virtual
 * machine can take longer than Ctrl-C should wait. */
INLINE void touch_output(team *t, int64_t start, int64_t stop) {
    const kd_question *question = t->question;
    if (question->goal == KD_COUNT) return;
    const bool lists = question->goal == KD_LIST;
    const int64_t end = lists ? question->offsets[stop] : stop * question->k;
    int64_t i = (lists ? question->offsets[start] : start * question->k) + OUTPUTS_A_TOUCH;
    for (; i < end && t->status == KD_OK; i += OUTPUTS_A_TOUCH) {
        question->indices[i] = 0;
        if (question->distances) question->distances[i] = 0;
        if (interrupted_after(t->poll, WORK_BETWEEN_CHECKS)) t->status = KD_INTERRUPTED;
    }
}

KERNEL kd_status search(const kd_tree *tree, const kd_question *question, const kd_points *queries,
                        int64_t start, int64_t stop, kd_poll *poll) {
    int32_t count = (int32_t)(stop - start);
    kd_visit *visits = malloc(2 * (size_t)count * sizeof *visits);
    if (!visits) return KD_NO_MEMORY;
    team t = {.tree = tree,
              .question = question,
              .norm = question->metric.norm,
              .poll = poll,
              .queries = queries,
              .start = start,
              .visits = kd_tree_itinerary(tree, queries, start, count, visits),
              .n_visits = count};
    t.reordered = t.visits != visits;
    t.wide_visits = t.reordered ? visits : visits + count;
    lodging room;
    team_open(&t, team_size(question, start, stop), &room);
    if (t.reordered) touch_output(&t, start, stop);
    walk(&t);
    if (t.n_wide) {
        t.norm = KD_L2_WIDE;
        t.visits = t.wide_visits;
        t.n_visits = t.n_wide;
        walk(&t);
    }
    free(visits);
    return team_close(&t);
}
