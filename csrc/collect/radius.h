/* Listing and counting the rows within a radius. */
#ifndef KD_RADIUS_H
#define KD_RADIUS_H

#include "nearest.h"

KERNEL void accept_listed(kd_collector *c, const double *values, uint32_t mask,
                          const int32_t *rows) {
    append_lanes(c, values, mask, rows);
    /* More rows than were counted: the query needs KD_L2_WIDE, or another thread changed it. */
    c->count = MIN(c->count, c->limit);
}

/* The first radius that holds the value, or n_radii. */
ALWAYS_INLINE int64_t shell_of(const kd_collector *c, double value) {
    const double *first = c->radius_bounds;
    for (int64_t count = c->question->n_radii; count > 1; count -= count / 2)
        first += first[count / 2 - 1] < value ? count / 2 : 0;
    return first - c->radius_bounds + (*first < value);
}

KERNEL void accept_counted(kd_collector *c, const double *values, uint32_t mask,
                           const int32_t *rows) {
    const double *weights = c->question->row_weights;
    if (!weights && c->question->n_radii == 1) {
        c->totals[0] += count_bits(mask);
        return;
    }
    for (; mask; mask &= mask - 1) {
        int lane = lowest_bit(mask);
        c->totals[shell_of(c, values[lane])] += weights ? weights[rows[lane]] : 1;
    }
}

/* Whether `count_together` may be called. */
ALWAYS_INLINE bool counts_groups(const kd_collector *c) {
    return c->offer == accept_counted && c->norm != KD_LP && c->norm != KD_QUADRATIC;
}

/* Counts rows without measuring them, if all values from `near` to `far` share a shell. */
INLINE bool count_together(kd_collector *c, double near, double far, const int32_t *rows,
                           int64_t count, kd_poll *poll) {
    int64_t shell = shell_of(c, near);
    if (shell == c->question->n_radii || far > c->radius_bounds[shell]) return false;
    const double *weights = c->question->row_weights;
    double total = weights ? 0 : (double)count;
    for (int64_t i = 0; weights && i < count; i++) total += weights[rows[i]];
    c->totals[shell] += total;
    poll->work += weights ? count : 1;
    return true;
}

#endif
