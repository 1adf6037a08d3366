/* Listing and counting the rows within a radius. */
#ifndef KD_RADIUS_H
#define KD_RADIUS_H

#include "collect/nearest.h"

KERNEL void accept_listed(kd_collector *c, const double *values, uint32_t mask,
                          const int32_t *rows) {
    append_lanes(c, values, mask, rows);
    /* More rows than were counted: the query needs KD_L2_WIDE, or another thread changed it. */
    c->count = MIN(c->count, c->limit);
}

KERNEL void accept_counted(kd_collector *c, const double *values, uint32_t mask,
                           const int32_t *rows) {
    (void)values, (void)rows;
    c->count += count_bits(mask);
}

ALWAYS_INLINE size_t room_in_draft(const kd_collector *c) {
    return (size_t)(c->question->draft.end - c->question->draft.first - c->poll->drafted);
}

/* Lists the rows for as long as the draft has room for them, and from then on counts them. */
KERNEL void accept_drafted(kd_collector *c, const double *values, uint32_t mask,
                           const int32_t *rows) {
    const size_t count = c->count + count_bits(mask);
    if (UNLIKELY(count > c->capacity) &&
        (count > room_in_draft(c) || !reserve_candidates(c, 4 * count))) {
        if (c->offer == accept_drafted) c->offer = accept_counted;
        c->accept = accept_counted;
        c->count = count;
        return;
    }
    append_lanes(c, values, mask, rows);
}

/* Whether the rows of a box that lies within the bound may be added to c->count unmeasured. */
ALWAYS_INLINE bool counts_whole_boxes(const kd_collector *c) {
    return c->offer == accept_counted && c->norm != KD_LP && c->norm != KD_QUADRATIC;
}

#endif
