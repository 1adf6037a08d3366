/* Descending both trees together. The larger box of a pair is opened, until all the pair's values
 * share a shell or both boxes are leaves. Each call goes down a level, which bounds the stack. */
#ifndef KD_JOIN_DESCEND_H
#define KD_JOIN_DESCEND_H

#include "join/tile.h"

KERNEL void descend(kd_join_state *j, kd_node left, kd_node right, kd_tile *tile);

ALWAYS_INLINE kd_node root_of(const kd_tree *tree) { return (kd_node){tree, tree->n_levels, 0}; }

ALWAYS_INLINE kd_node child_of(kd_node node, int lane) {
    return (kd_node){node.tree, node.level - 1, node.box * KD_FANOUT + lane};
}

ALWAYS_INLINE kd_node parent_of(kd_node node) {
    return (kd_node){node.tree, node.level + 1, node.box / KD_FANOUT};
}

ALWAYS_INLINE int count_children(kd_node node) {
    return (int)MIN(node.tree->level_size[node.level - 1] - node.box * KD_FANOUT, KD_FANOUT);
}

KERNEL uint32_t measure_children(const kd_join_state *j, kd_node whole, kd_node opened,
                                 kd_target target, double *values) {
    return measure_gaps(j, j->probe, extents_of(whole), extents_of(child_of(opened, 0)),
                        KD_FANOUT / VEC_LANES, target, j->bounds[j->n_bounds - 1], values);
}

/* Joins `whole` with the children of `opened`, from `first_child` on. */
KERNEL void open_node(kd_join_state *j, kd_node whole, kd_node opened, bool opened_is_left,
                      int first_child, kd_tile *tile) {
    double near[KD_FANOUT], far[KD_FANOUT];
    uint32_t pending = measure_children(j, whole, opened, NEAREST_CORNERS, near) &
                       ((1u << count_children(opened)) - (1u << first_child));
    uint32_t inside =
        j->visit_boxes ? measure_children(j, whole, opened, FARTHEST_CORNERS, far) : 0;
    for (; pending && j->status == KD_OK; pending &= pending - 1) {
        int lane = lowest_bit(pending);
        kd_node child = child_of(opened, lane);
        kd_node left = opened_is_left ? child : whole, right = opened_is_left ? whole : child;
        tile->inner = shell_among(j, 0, j->n_bounds - 1, near[lane]);
        tile->outer =
            inside >> lane & 1 ? shell_among(j, 0, j->n_bounds - 1, far[lane]) : j->n_bounds;
        if (tile->inner == tile->outer)
            j->visit_boxes(j, left, right, tile->inner);
        else
            descend(j, left, right, tile);
    }
    if (interrupted(j->poll, KD_FANOUT * j->probe.dims)) j->status = KD_INTERRUPTED;
}

/* Joins the children of a node with each other, each pair of them once. */
KERNEL void join_children(kd_join_state *j, kd_node node, kd_tile *tile) {
    for (int lane = 0; lane < count_children(node) && j->status == KD_OK; lane++)
        open_node(j, child_of(node, lane), node, false, lane, tile);
}

KERNEL void descend(kd_join_state *j, kd_node left, kd_node right, kd_tile *tile) {
    if (left.level == 0) {
        /* A left leaf's box may be mostly empty and cover much of the right tree, so the right node
         * is tested against the leaf's points instead. */
        if (measure_leaf(j, left, right, tile)) {
            if (right.level > 0)
                open_node(j, left, right, false, 0, tile);
            else
                j->visit_tile(j, tile);
        }
        if (interrupted(j->poll, BLOCK * BLOCK * j->probe.dims)) j->status = KD_INTERRUPTED;
    } else if (j->symmetric && left.level == right.level && left.box == right.box) {
        join_children(j, left, tile);
    } else if (left.level >= right.level) {
        open_node(j, right, left, true, 0, tile);
    } else {
        open_node(j, left, right, false, 0, tile);
    }
}

/* Joins one left node with the right tree. A symmetric join takes only the node itself and those
 * that follow it, since the earlier ones meet it in their own turn. */
KERNEL kd_status join_node(kd_join_state *j, kd_node left) {
    kd_tile tile;
    if (!j->symmetric) {
        open_node(j, left, root_of(j->right), false, 0, &tile);
        return j->status;
    }
    for (kd_node node = left; node.level < j->left->n_levels; node = parent_of(node)) {
        int lane = (int)(node.box % KD_FANOUT);
        open_node(j, left, parent_of(node), false, lane + (node.level > left.level), &tile);
    }
    return j->status;
}

#endif
