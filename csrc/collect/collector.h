/* A collector's state. collect.h describes how searches use it. */
#ifndef KD_COLLECTOR_H
#define KD_COLLECTOR_H

#include "../measure.h"
#include "sort.h"

#define NO_ROW INT32_MAX

typedef struct kd_collector kd_collector;

/* Takes the lanes of `mask`: not none, and no value above the bound. Both arrays hold BLOCK. */
typedef void kd_offer(kd_collector *collector, const double *values, uint32_t mask,
                      const int32_t *rows);

struct kd_collector {
    /* Only candidates that precede (bound, bound_row) can still be part of the answer. */
    double bound;
    int32_t bound_row;
    kd_offer *offer;
    kd_offer *accept; /* what `offer` does with the rows that are not excluded */

    const kd_question *question;
    int64_t n_rows, query;
    kd_norm norm;
    kd_status status;
    size_t k;

    double *radius_bounds;  /* the question's radii as values */
    bool radius_overflowed; /* a finite radius has an infinite square */
    double *totals;

    kd_candidate *candidates, *spare;
    size_t count, capacity, limit;

    int32_t keys[LIST_SIZE]; /* few.h */
};

#endif
