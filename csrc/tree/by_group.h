/* A tree in order of group, for searches that stay inside one.
 *
 * Where groups are mingled, every box of an ordinary tree holds several, and nothing is pruned.
 * This tree's rows start in order of group, and stay so: a split moves only the rows of the one
 * group that lies across it. So each group has a kd-tree of its own, however small it is, and only
 * the boxes at its two ends are shared. The splits do not say which group they divide, since that
 * follows from their positions. */
#ifndef KD_BY_GROUP_H
#define KD_BY_GROUP_H

#include "tree/layout.h"

/* Call this between kd_tree_place and kd_tree_grow. `groups` has a number below `n_groups` for each
 * row. `starts` has room for n_groups + 1 numbers, and must last as long as the tree. */
void kd_tree_order_by_group(kd_tree *tree, const int32_t *groups, int64_t n_groups,
                            int32_t *starts);

/* The positions of the group whose rows include `position`. */
typedef struct {
    int64_t start, stop;
} kd_positions;
kd_positions kd_group_positions(const kd_tree *tree, int64_t position);

ALWAYS_INLINE bool has_several_groups(const kd_tree *tree, kd_span span) {
    return tree->group_starts &&
           kd_group_positions(tree, span.first).stop < MIN(span.first + span.count, tree->n_rows);
}

/* Puts the rows of the leaf that starts at `first` in ascending order. */
void kd_sort_leaf(kd_tree *tree, int64_t first);

/* As kd_tree_find_homes, but each home is in the group that the query has `chosen`. */
void kd_find_homes_in_groups(const kd_tree *tree, kd_group_choice chosen, const kd_points *queries,
                             int64_t start, int32_t count, kd_task *tasks);

#endif
