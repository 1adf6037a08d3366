/* Where things are in a tree, and the kernels that each instruction set supplies. */
#ifndef KD_LAYOUT_H
#define KD_LAYOUT_H

#include "tree/cells.h"
#include "metric/probe.h"
#include "tree/tree.h"

#define FANOUT_BITS 3
#define BOX_VECTORS (KD_FANOUT / VEC_LANES) /* hold one edge of the boxes that share a parent */

typedef struct {
    int64_t first, count; /* positions in tree->rows, padding included */
    int height;           /* splits between the node and its leaves */
} kd_span;

ALWAYS_INLINE kd_span span_of(const kd_tree *tree, int64_t node) {
    int height = tree->depth;
    for (int64_t above = node; above > KD_ROOT; above /= 2) height--;
    int64_t first_leaf = (node << height) - ((int64_t)1 << tree->depth);
    int64_t leaves = MIN((int64_t)1 << height, tree->n_leaves - first_leaf);
    return (kd_span){first_leaf * BLOCK, MAX(leaves, 0) * BLOCK, height};
}

/* Points to a box's lower edge on axis 0. Its upper edge comes KD_FANOUT numbers later, and after
 * as many again its lower edge on the next axis. */
ALWAYS_INLINE double *box_edges(const kd_tree *tree, int64_t dims, uint64_t number) {
    return tree->boxes + number / KD_FANOUT * dims * 2 * KD_FANOUT + number % KD_FANOUT;
}

/* The largest magnitude among the coordinates of a tree that is not empty. */
ALWAYS_INLINE double largest_coordinate(const kd_tree *tree) {
    const double *edges =
        box_edges(tree, tree->dims, (uint64_t)tree->level_start[tree->n_levels - 1]);
    double largest = 0;
    for (int64_t i = 0; i < 2 * tree->dims * KD_FANOUT; i++) largest = MAX(largest, fabs(edges[i]));
    return largest;
}

/* Clears the lanes that only pad the last leaf. */
ALWAYS_INLINE uint32_t without_padding(const kd_tree *tree, int64_t leaf, uint32_t lanes) {
    if (UNLIKELY(leaf == tree->n_leaves - 1))
        lanes &= UINT32_MAX >> (tree->n_leaves * BLOCK - tree->n_rows);
    return lanes;
}

typedef struct {
    kd_status (*grow)(kd_tree *, const kd_points *, int64_t, int, int32_t *, int *, kd_poll *);
    kd_status (*search)(const kd_tree *, const kd_question *, const kd_points *, int64_t, int64_t,
                        kd_poll *);
    kd_status (*claim)(const kd_tree *, const kd_cells *, const kd_points *, const intptr_t *,
                       int64_t, kd_poll *);
} kd_tree_kernels;

/* A query's number within its batch, and the leaf where its search starts. */
typedef struct {
    int32_t query, home;
} kd_task;

/* Sets the home of each task, whose query is numbered from `start`. */
void kd_tree_find_homes(const kd_tree *tree, const kd_points *queries, int64_t start, int32_t count,
                        kd_task *tasks);

/* Orders the tasks by home leaf, `always` or if that pays. `tasks` has room for twice as many, and
 * the result is its first or its second half. */
kd_task *kd_tree_order_tasks(const kd_tree *tree, int32_t count, kd_task *tasks, bool always);

#endif
