/* Zero vectors under KD_INNER. All their products are 0, so no screen can tell them apart. But
 * they need no measuring, and among values that tie only the lowest rows can be neighbours. */
#ifndef KD_SCAN_ZEROS_H
#define KD_SCAN_ZEROS_H

#include "scan/state.h"

/* Offers a value of 0 for the rows from place `first` in `order`, for as long as that could change
 * the answer. Those rows must ascend. An `order` of NULL stands for all rows. */
KERNEL void offer_zeros(scanner *s, active_query *q, const int32_t *order, int64_t first) {
    static const double zeros[BLOCK];
    const int64_t n_rows = s->rows.points.count;
    kd_collector *c = &q->collector;
    for (; first < n_rows && c->bound >= 0 && keep_going(s, BLOCK); first += BLOCK) {
        int32_t rows[BLOCK];
        rows_from_place(order, n_rows, first, rows);
        if (c->bound == 0 && rows[0] > c->bound_row) return;
        c->offer(c, zeros, leading_lanes((size_t)(n_rows - first)), rows);
    }
}

#endif
