/* Answering a batch of queries. Parameters: those of stored.h. */
#ifndef KD_TREE_SEARCH_H
#define KD_TREE_SEARCH_H

#include "tree/traverse.h"

#define CACHED_CANDIDATES 2048 /* so that the collectors of all cursors fit in cache together */
#define OUTPUTS_BETWEEN_TOUCHES (1 << 17)

INLINE size_t cursors_for(const kd_question *question, int64_t start, int64_t stop) {
    int64_t candidates = question->goal == KD_NEAREST ? question->k
                         : question->goal == KD_LIST
                             ? (question->offsets[stop] - question->offsets[start]) / (stop - start)
                             : 0;
    return (size_t)MIN(MIN(stop - start, MAX_CURSORS), CACHED_CANDIDATES / (candidates + 1) + 1);
}

/* Writes to each page of the output in turn, polling in between. Reordered queries would fault in
 * all its huge pages at once, which on a virtual machine can take longer than Ctrl-C should wait.
 */
INLINE void touch_output(batch *b, int64_t start, int64_t stop) {
    const kd_question *question = b->question;
    if (question->goal == KD_COUNT) return;
    const bool lists = question->goal == KD_LIST;
    const int64_t end = lists ? question->offsets[stop] : stop * question->k;
    int64_t i = (lists ? question->offsets[start] : start * question->k) + OUTPUTS_BETWEEN_TOUCHES;
    for (; i < end && b->status == KD_OK; i += OUTPUTS_BETWEEN_TOUCHES) {
        question->indices[i] = 0;
        if (question->distances) question->distances[i] = 0;
        if (interrupted_after(b->poll, WORK_BETWEEN_CHECKS)) b->status = KD_INTERRUPTED;
    }
}

KERNEL kd_status search(const kd_tree *tree, const kd_question *question, const kd_points *queries,
                        int64_t start, int64_t stop, kd_poll *poll) {
    int32_t count = (int32_t)(stop - start);
    kd_task *tasks = malloc(2 * (size_t)count * sizeof *tasks);
    if (!tasks) return KD_NO_MEMORY;
    batch b = {.tree = tree,
               .question = question,
               .norm = question->metric.norm,
               .poll = poll,
               .queries = queries,
               .start = start,
               .tasks = kd_tree_order_queries(tree, queries, start, count, tasks),
               .n_tasks = count};
    b.reordered = b.tasks != tasks;
    b.wide_tasks = b.reordered ? tasks : tasks + count;
    single_query_memory room;
    batch_open(&b, cursors_for(question, start, stop), &room);
    if (b.reordered) touch_output(&b, start, stop);
    traverse(&b);
    if (b.n_wide) {
        b.norm = KD_L2_WIDE;
        b.tasks = b.wide_tasks;
        b.n_tasks = b.n_wide;
        traverse(&b);
    }
    free(tasks);
    return batch_close(&b);
}

#endif
