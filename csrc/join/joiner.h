/* A join in progress, and the kernels that each instruction set supplies. */
#ifndef KD_JOINER_H
#define KD_JOINER_H

#include "join/join.h"
#include "tree/layout.h"

/* A box and the points in it. Level 0 is a leaf. */
typedef struct {
    const kd_tree *tree;
    int level;
    int64_t box;
} kd_node;

/* The pairs of two leaves: a line for each left point that has any partner among the right. */
typedef struct {
    double values[BLOCK][BLOCK];
    uint32_t partners[BLOCK];
    int lanes[BLOCK]; /* of the left points */
    int n_lines;
    int64_t left_leaf, right_leaf;
    int64_t inner, outer; /* every value lies in these shells or between them */
} kd_tile;

typedef struct kd_joiner kd_joiner;

/* What becomes of the pairs is decided by a struct that starts with this one. */
struct kd_joiner {
    void (*take_tile)(kd_joiner *, const kd_tile *);
    void (*take_boxes)(kd_joiner *, kd_node, kd_node, int64_t shell); /* may be NULL */

    const kd_tree *left, *right;
    bool mirrored; /* the two sides are alike, so only half the pairs of boxes are visited */
    bool later_rows_only;
    kd_probe probe;       /* its query is the origin */
    const double *bounds; /* the radii as values */
    int64_t n_bounds;
    double *gaps, *left_leaf, *right_leaf, *point; /* scratch: three leaves and a point */
    kd_poll *poll;
    kd_status status;
};

/* Weights in the order of the tree's points, and their total in each box. */
typedef struct {
    double *points, *boxes;
} kd_weights;

typedef struct {
    kd_status (*count)(const kd_joiner *, int64_t *);
    kd_status (*weigh)(const kd_joiner *, kd_weights, kd_weights, double *);
    kd_status (*list)(const kd_joiner *, kd_listing *);
} kd_join_kernels;

ALWAYS_INLINE int64_t number_of(kd_node node) {
    return node.tree->level_start[node.level] + node.box;
}

ALWAYS_INLINE int64_t size_of(kd_node node) {
    int64_t full = (int64_t)BLOCK << node.level * FANOUT_BITS;
    return MIN(full, node.tree->n_rows - node.box * full);
}

/* The first of shells `inner` to `outer` that holds the value. Shell n_bounds holds any. */
ALWAYS_INLINE int64_t shell_among(const kd_joiner *j, int64_t inner, int64_t outer, double value) {
    for (int64_t count = outer - inner + 1; count > 1; count -= count / 2)
        inner += count / 2 & -(int64_t)(j->bounds[inner + count / 2 - 1] < value);
    return inner;
}

#endif
