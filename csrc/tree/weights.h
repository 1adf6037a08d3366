/* The weights of a tree's rows, arranged for sums that take whole boxes: first one for each
 * position in the leaves, and then the total in each box, by its number. Padding weighs nothing. */
#ifndef KD_TREE_WEIGHTS_H
#define KD_TREE_WEIGHTS_H

#include "tree/layout.h"

ALWAYS_INLINE int64_t kd_weights_size(const kd_tree *tree) {
    return tree->n_leaves * BLOCK + tree->level_start[tree->n_levels];
}

/* Fills `arranged`, which holds that many zeros, from a weight for each row or from NULL for ones.
 */
kd_status kd_weights_arrange(const kd_tree *tree, const double *weights, double *arranged,
                             kd_poll *poll);

#endif
