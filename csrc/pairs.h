/* The pairs of a tree's own rows that lie within a radius of each other. */
#ifndef KD_PAIRS_H
#define KD_PAIRS_H

#include "tree.h"

typedef struct {
    int32_t low, high;
} kd_pair;

typedef struct {
    kd_pair *items;
    int64_t count, capacity; /* a count above the capacity is right, but the items are not */
} kd_pairs;

/* Appends each pair once, in an order that depends on the tree's layout. */
kd_status kd_tree_join(const kd_tree *tree, const kd_metric *metric, double radius, kd_pairs *pairs,
                       kd_poll *poll);

/* Writes the pairs in ascending order, as rows of two. `scratch` holds an integer a pair. */
kd_status kd_sort_pairs(const kd_pairs *pairs, int64_t n_rows, int32_t *scratch, intptr_t *sorted,
                        kd_poll *poll);

#endif
