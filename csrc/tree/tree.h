/* The kd-tree.
 *
 * Every leaf but the last holds exactly BLOCK points, so the shape follows from the number of
 * rows and nothing needs a pointer. The same leaves hang from two structures:
 *
 * - a binary heap of median splits, which only guesses a query's home leaf;
 * - levels of tight boxes, FANOUT to a parent, on which the search's exactness rests.
 *
 * To build: kd_tree_plan; kd_tree_place in that many bytes; kd_tree_grow from KD_ROOT, in one call
 * or subtree by subtree on several threads; kd_tree_finish. The tree is then read-only. */
#ifndef KD_TREE_H
#define KD_TREE_H

#include "fastkd.h"

#define KD_ROOT 1
#define KD_FANOUT 8
#define KD_MAX_LEVELS 10

typedef struct {
    kd_dtype dtype;
    int64_t n_rows, dims, n_leaves;
    bool has_tiny;

    void *leaves;  /* [leaf][axis][BLOCK] */
    int32_t *rows; /* [leaf][BLOCK], ascending within a leaf */

    int depth;            /* of the heap, in which node i has children 2i and 2i + 1 */
    double *split_values; /* a larger coordinate goes right */
    int32_t *split_axes;

    /* Level 0 has a box for each leaf. Box i of a level is number level_start + i overall. */
    int n_levels;
    int64_t level_size[KD_MAX_LEVELS], level_start[KD_MAX_LEVELS + 1];
    double *boxes;        /* [number / FANOUT][axis][lower, upper][number % FANOUT] */
    int32_t *lowest_rows; /* [number]; a box that only ties with the bound is pruned by this */

    const int32_t *group_starts; /* NULL, or each group's first position in rows (by_group.h) */
    int64_t n_groups;
} kd_tree;

size_t kd_tree_plan(kd_tree *tree, const kd_points *points);
void kd_tree_place(kd_tree *tree, void *memory);

/* Splits `node` for `levels` levels, or down to its leaves, which it then fills.
 * `scratch` holds kd_tree_scratch_size integers. Pass on to kd_tree_finish whether any call set
 * *has_tiny (values.h). */
int64_t kd_tree_scratch_size(const kd_tree *tree, int64_t node);
kd_status kd_tree_grow(kd_tree *tree, const kd_points *points, int64_t node, int levels,
                       int32_t *scratch, int *has_tiny, kd_poll *poll);
void kd_tree_finish(kd_tree *tree, bool has_tiny);

/* Answers queries `start` up to `stop`. */
kd_status kd_tree_search(const kd_tree *tree, const kd_question *question, const kd_points *queries,
                         int64_t start, int64_t stop, kd_poll *poll);

/* Writes the points back as a row-major matrix in their original order. */
kd_status kd_tree_copy_points(const kd_tree *tree, void *points, kd_poll *poll);

#endif
