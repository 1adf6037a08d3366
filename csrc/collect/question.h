/* What a question leaves a search free to do. Every shortcut asks here, so a field that is added to
 * kd_question must be accounted for here too. */
#ifndef KD_QUESTION_H
#define KD_QUESTION_H

#include "base/compiler.h"
#include "fastkd.h"

ALWAYS_INLINE bool chooses_groups(const kd_question *question) {
    return question->in_group.groups || question->not_in_group.groups;
}

ALWAYS_INLINE bool is_draft(const kd_question *question) {
    return question->goal == KD_LIST && !question->offsets;
}

ALWAYS_INLINE int32_t chosen_group(kd_group_choice choice, int64_t query) {
    return choice.groups[query * choice.step];
}

/* Whether a filter hides rows. A query's own row does not count. */
ALWAYS_INLINE bool has_filter(const kd_question *question) {
    return question->hidden || chooses_groups(question);
}

/* Whether queries differ in more than their coordinates and own rows. */
ALWAYS_INLINE bool varies_by_query(const kd_question *question) {
    return question->radius_step || question->in_group.step || question->not_in_group.step ||
           question->metric.forms;
}

/* Whether it asks for the nearest k of all rows, but perhaps the query's own, and for no more. */
ALWAYS_INLINE bool is_plain_nearest(const kd_question *question) {
    return question->goal == KD_NEAREST && !has_filter(question) && !varies_by_query(question);
}

#endif
