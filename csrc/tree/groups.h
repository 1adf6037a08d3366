/* What a tree's boxes know of their rows' groups.
 *
 * It is kept apart from the tree, so that one tree can serve many ways of grouping its rows.
 *
 *     leaf_groups   [leaf][BLOCK]: the group of each row, in the order of tree->rows
 *     box_groups    [number / FANOUT][lowest, highest][number % FANOUT]: the range of the groups of
 *                   each box's visible rows
 *
 * So a box holds one group if the two ends are equal, and no visible row if they are reversed. */
#ifndef KD_GROUPS_H
#define KD_GROUPS_H

#include "tree/tree.h"

/* The number of integers in each. */
int64_t kd_leaf_groups_size(const kd_tree *tree);
int64_t kd_box_groups_size(const kd_tree *tree);

/* `groups` has a number for each row. */
kd_status kd_fill_leaf_groups(const kd_tree *tree, const int32_t *groups, int32_t *leaf_groups,
                              kd_poll *poll);

/* Without `leaf_groups` every row is in group 0. `visible` is NULL, or has a bit for each row of
 * each leaf. */
kd_status kd_fill_box_groups(const kd_tree *tree, const int32_t *leaf_groups,
                             const uint32_t *visible, int32_t *box_groups, kd_poll *poll);

/* Where a box's lowest group is in box_groups. Its highest comes KD_FANOUT numbers later. */
static inline int64_t box_groups_at(int64_t number) {
    return number / KD_FANOUT * 2 * KD_FANOUT + number % KD_FANOUT;
}

#endif
