/* Which rows a query may find. Parameters: those of simd/simd.h. */
#ifndef KD_FILTER_H
#define KD_FILTER_H

#include "collect/collector.h"
#include "collect/question.h"

INLINE uint32_t lanes_equal_to(const int32_t *numbers, int32_t number) {
    uint32_t equal = 0;
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += INT_LANES) {
        equal |= ints_eq(ints_load(numbers + lane), ints_splat(number)) << lane;
    }
    return equal;
}

/* A mask of those among a block of `groups` whose rows the collector's query may find. */
INLINE uint32_t allowed_groups(const kd_collector *c, const int32_t *groups) {
    const kd_group_choice in = c->question->in_group, not_in = c->question->not_in_group;
    uint32_t allowed = UINT32_MAX;
    if (in.groups) allowed &= lanes_equal_to(groups, chosen_group(in, c->query));
    if (not_in.groups) allowed &= ~lanes_equal_to(groups, chosen_group(not_in, c->query));
    return allowed;
}

/* Clears the lanes of `mask` whose rows the collector's query may not find. */
INLINE uint32_t without_excluded(const kd_collector *c, uint32_t mask, const int32_t *rows) {
    const kd_question *question = c->question;
    if (question->own_rows) mask &= ~lanes_equal_to(rows, (int32_t)question->own_rows[c->query]);
    for (uint32_t left = c->hidden ? mask : 0; left; left &= left - 1)
        mask &= ~((uint32_t)(c->hidden[rows[lowest_bit(left)]] != 0) << lowest_bit(left));
    /* A tree that has its groups beside its leaves has already applied them. */
    if (chooses_groups(question) && !question->leaf_groups) {
        int32_t groups[BLOCK] = {0};
        for (uint32_t left = mask; left; left &= left - 1)
            groups[lowest_bit(left)] = question->groups[rows[lowest_bit(left)]];
        mask &= allowed_groups(c, groups);
    }
    return mask;
}

KERNEL void offer_unless_excluded(kd_collector *c, const double *values, uint32_t mask,
                                  const int32_t *rows) {
    if ((mask = without_excluded(c, mask, rows))) c->accept(c, values, mask, rows);
}

#endif
