/* The pairs of a row of one tree and a row of another that lie within a radius.
 *
 * Both sides being trees, whole boxes are compared at once, which a search cannot do. The norm is
 * KD_L1, KD_L2, KD_LINF or KD_LP, and the two trees may be the same. Each function does a range of
 * the work, and any number of threads may do disjoint ranges at once. */
#ifndef KD_JOIN_H
#define KD_JOIN_H

#include "tree/tree.h"

typedef struct {
    const kd_tree *left, *right;
    kd_metric metric;
    const double *radii; /* ascending and inclusive; shell i lies between radii i - 1 and i */
    int64_t n_radii;
} kd_join;

/* A count is divided into parts, each with some of the left rows. The division does not depend on
 * the number of threads, so neither does the rounding of a weighted sum. */
int64_t kd_join_n_parts(const kd_join *join);

/* Writes a row of `counts` for each part from `start` up to `stop`: its pairs in each shell. */
kd_status kd_join_count(const kd_join *join, int64_t start, int64_t stop, int64_t *counts,
                        kd_poll *poll);

/* As kd_join_count, where a pair counts as the product of its rows' weights (tree/weights.h). */
kd_status kd_join_weigh(const kd_join *join, const double *left_weights,
                        const double *right_weights, int64_t start, int64_t stop, double *totals,
                        kd_poll *poll);

/* One left row's neighbours: the right rows within the radius, in ascending order. */
typedef struct {
    const int32_t *rows;
    const double *distances; /* may be NULL */
    int64_t count;
} kd_run;

typedef struct {
    kd_run *runs; /* one for each left row; they point into the arrays below */
    int32_t *rows;
    double *distances;            /* may be NULL */
    int64_t count, capacity;      /* of those two arrays */
    int64_t next_leaf, stop_leaf; /* of the left tree */
    bool later_rows_only;         /* keep a pair only if its right row is the higher */
} kd_listing;

/* Fills in the runs of the rows in the leaves from next_leaf up to stop_leaf. It stops early at a
 * leaf whose pairs exceed the capacity, and can go on from there in new arrays. */
kd_status kd_join_list(const kd_join *join, kd_listing *listing, kd_poll *poll);

/* Writes the pairs of left rows `start` up to `stop` in order, each as two intptr_t followed by its
 * distance, if it has one. */
kd_status kd_write_pairs(const kd_run *runs, int64_t start, int64_t stop, void *records,
                         kd_poll *poll);

#endif
