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

/* Whether the rows of a box that lies within the bound may be added to c->count unmeasured. */
ALWAYS_INLINE bool counts_whole_boxes(const kd_collector *c) {
    return c->offer == accept_counted && c->norm != KD_LP && c->norm != KD_QUADRATIC;
}

#endif
