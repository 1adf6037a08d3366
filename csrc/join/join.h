/* The pairs of a row of one tree and a row of another that lie within a radius.
 *
 * Both sides being trees, whole boxes are compared at once, which a search cannot do. The norm is
 * KD_L1, KD_L2, KD_LINF or KD_LP, and the two trees may be the same. */
#ifndef KD_JOIN_H
#define KD_JOIN_H

#include "tree/tree.h"

typedef struct {
    const kd_tree *left, *right;
    kd_metric metric;
    const double *radii; /* ascending and inclusive */
    int64_t n_radii;
} kd_join;

/* Adds to `counts` the number of pairs in each shell between consecutive radii. */
kd_status kd_join_count(const kd_join *join, int64_t *counts, kd_poll *poll);

/* Likewise, where a pair counts as the product of its rows' weights. */
kd_status kd_join_weigh(const kd_join *join, const double *left_weights,
                        const double *right_weights, double *totals, kd_poll *poll);

typedef struct {
    int64_t start, stop;
} kd_run;

/* Each left row's partners are one ascending run of `rows`. The runs come in no useful order. */
typedef struct {
    kd_run *runs; /* one for each left row */
    int32_t *rows;
    double *distances; /* may be NULL */
    int64_t count, capacity;
    int64_t next_leaf;    /* of the left tree */
    bool later_rows_only; /* keep a pair only if its right row is the higher */
} kd_listing;

/* Lists from next_leaf until the end, or until the capacity runs out; then it can be resumed. */
kd_status kd_join_list(const kd_join *join, kd_listing *listing, kd_poll *poll);

/* Writes the pairs in order as records: two intptr_t, then any distance as a double. */
kd_status kd_listing_records(const kd_listing *listing, int64_t n_runs, void *records,
                             kd_poll *poll);

#endif
