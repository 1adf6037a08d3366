/* Pruning the boxes in which a filter leaves no row. Parameters: those of stored.h. */
#ifndef KD_FILTERED_H
#define KD_FILTERED_H

#include "tree/batch.h"

/* A search reads a row's coordinates in about the time that it takes to look at this many flags. */
#define FLAGS_PER_ROW 2

/* A mask of the sibling boxes from number `first` that may hold a row for the collector's query. */
INLINE uint32_t allowed_boxes(const kd_collector *c, const int32_t *box_groups, int64_t first) {
    const kd_group_choice in = c->question->in_group, not_in = c->question->not_in_group;
    const ints lowest = ints_load(box_groups + 2 * first);
    const ints highest = ints_load(box_groups + 2 * first + KD_FANOUT);
    uint32_t refused = ints_lt(highest, lowest);
    if (in.groups) {
        const ints group = ints_splat(chosen_group(in, c->query));
        refused |= ints_lt(group, lowest) | ints_lt(highest, group);
    }
    if (not_in.groups) {
        const ints group = ints_splat(chosen_group(not_in, c->query));
        refused |= ints_eq(lowest, group) & ints_eq(highest, group);
    }
    return ~refused;
}

/* A mask is new with each call, and finding the boxes that it hides takes a pass over the rows,
 * which is far more than a few ordinary queries take. So that pass waits until the search has done
 * as much work itself. Then neither choice can cost more than twice the better one. */
ALWAYS_INLINE int64_t work_before_summary(const batch *b) {
    if (!b->question->hidden || b->visible) return INT64_MAX;
    return b->poll->work + (b->tree->n_rows / FLAGS_PER_ROW + BLOCK * KD_FANOUT) * b->tree->dims;
}

/* Returns whether b->visible is ready. The boxes on a cursor's stack stay good under it. */
NEVER_INLINE bool summarise_visible(batch *b) {
    const kd_question *question = b->question;
    const kd_status status =
        kd_view_visible(&b->visible, b->tree, question->hidden, question->leaf_groups, b->poll);
    if (status != KD_OK) b->status = status;
    for (size_t i = 0; i < b->size; i++) b->cursors[i].collector.hidden = NULL;
    return status == KD_OK;
}

#endif
