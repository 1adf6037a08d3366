/* Answering a batch of queries. Parameters: those of stored.h. */
#ifndef KD_TREE_SEARCH_H
#define KD_TREE_SEARCH_H

#include "tree/by_group.h"
#include "tree/packets.h"
#include "tree/shared.h"

#define CACHED_CANDIDATES 2048 /* so that the collectors of all cursors fit in cache together */

INLINE size_t cursors_for(const kd_question *question, int64_t start, int64_t stop) {
    int64_t candidates = question->goal == KD_NEAREST ? question->k
                         : question->offsets
                             ? (question->offsets[stop] - question->offsets[start]) / (stop - start)
                             : 0;
    return (size_t)MIN(MIN(stop - start, MAX_CURSORS), CACHED_CANDIDATES / (candidates + 1) + 1);
}

KERNEL kd_status search(const kd_tree *tree, const kd_question *question, const kd_points *queries,
                        int64_t start, int64_t stop, kd_poll *poll) {
    const int32_t count = (int32_t)(stop - start);
    kd_task single[2], *tasks = count == 1 ? single : malloc(2 * (size_t)count * sizeof *tasks);
    if (!tasks) return KD_NO_MEMORY;
    batch b = {.tree = tree,
               .question = question,
               .norm = question->metric.norm,
               .poll = poll,
               .queries = queries,
               .start = start,
               .stop = stop,
               .tasks = tasks,
               .n_tasks = count};
    single_query_memory room;
    batch_open(&b, cursors_for(question, start, stop), &room);
    if (b.status != KD_OK || !suits_packets(&b) || !answer_in_packets(&b))
        for (int32_t i = 0; i < count; i++) tasks[i].query = i;

    if (UNLIKELY(tree->group_starts && question->in_group.groups))
        kd_find_homes_in_groups(tree, question->in_group, queries, start, b.n_tasks, tasks);
    else
        kd_tree_find_homes(tree, queries, start, b.n_tasks, tasks);
    const bool may_share = suits_sharing(&b);
    b.tasks = kd_tree_order_tasks(tree, b.n_tasks, tasks, may_share);
    b.wide_tasks = b.tasks == tasks ? tasks + count : tasks;
    b.reordered |= b.tasks != tasks;
    if (b.reordered) touch_output(&b);
    if (may_share && b.status == KD_OK) answer_together(&b);
    traverse(&b);
    if (b.n_wide) {
        b.norm = KD_L2_WIDE;
        b.tasks = b.wide_tasks;
        b.n_tasks = b.n_wide;
        traverse(&b);
    }
    if (tasks != single) free(tasks);
    return batch_close(&b);
}

#endif
