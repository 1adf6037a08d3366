/* A join in progress, and the kernels that each instruction set supplies. */
#ifndef KD_JOIN_STATE_H
#define KD_JOIN_STATE_H

#include "join/join.h"
#include "tree/layout.h"

/* A box and the points in it. Level 0 is a leaf. */
typedef struct {
    const kd_tree *tree;
    int level;
    int64_t box;
} kd_node;

/* The pairs of two leaves: a line for each left point that has any neighbour among the right. */
typedef struct {
    double values[BLOCK][BLOCK];
    uint32_t neighbours[BLOCK];
    int lanes[BLOCK]; /* of the left points */
    int n_lines;
    int64_t left_leaf, right_leaf;
    int64_t inner, outer; /* the first and the last shell that a value can lie in */
} kd_tile;

typedef struct kd_join_state kd_join_state;

/* Counting and listing each embed this as the first member of their own state, and supply the two
 * functions that the traversal hands its pairs to. */
struct kd_join_state {
    void (*visit_tile)(kd_join_state *, const kd_tile *);
    /* NULL, or takes a pair of nodes whose values all lie in one shell. */
    void (*visit_boxes)(kd_join_state *, kd_node, kd_node, int64_t shell);

    const kd_tree *left, *right;
    bool symmetric; /* the two sides are the same, so a pair of nodes is met in one order only */
    bool later_rows_only;
    kd_probe probe; /* its query is the origin, from which gaps.h measures */
    double *bounds; /* the radii as values */
    int64_t n_bounds;
    double *gaps, *left_leaf, *right_leaf, *point; /* scratch: three leaves and a point */
    double *origin;
    void *sums; /* scratch: a count or a weight for each shell */
    kd_poll *poll;
    kd_status status;
};

/* Weights in the order of the tree's points, and their total in each box. */
typedef struct {
    const double *points, *boxes;
} kd_weights;

typedef struct {
    kd_status (*count)(const kd_join_state *, kd_node, int64_t *);
    kd_status (*weigh)(const kd_join_state *, kd_node, kd_weights, kd_weights, double *);
    kd_status (*list)(const kd_join_state *, kd_listing *);
} kd_join_kernels;

ALWAYS_INLINE int64_t number_of(kd_node node) {
    return node.tree->level_start[node.level] + node.box;
}

ALWAYS_INLINE int64_t size_of(kd_node node) {
    int64_t full = (int64_t)BLOCK << node.level * FANOUT_BITS;
    return MIN(full, node.tree->n_rows - node.box * full);
}

/* The first of shells `inner` to `outer` that holds the value. Shell n_bounds holds any. */
ALWAYS_INLINE int64_t shell_among(const kd_join_state *j, int64_t inner, int64_t outer,
                                  double value) {
    for (int64_t count = outer - inner + 1; count > 1; count -= count / 2)
        inner += count / 2 & -(int64_t)(j->bounds[inner + count / 2 - 1] < value);
    return inner;
}

#endif
