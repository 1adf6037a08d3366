/* Shrinking a tree's boxes to the visible rows. */
#include <stdlib.h>

#include "tree/layout.h"
#include "tree/visible.h"

#define NEARBY_LEAVES (KD_FANOUT * KD_FANOUT)

static uint32_t visible_lanes(const kd_tree *tree, const uint8_t *hidden, int64_t leaf) {
    uint32_t lanes = 0;
    for (int lane = 0; lane < BLOCK; lane++)
        lanes |= (uint32_t)!hidden[tree->rows[leaf * BLOCK + lane]] << lane;
    return lanes;
}

/* With no lanes the edges are infinite and reversed, so they leave the parent's box alone. */
static void shrink_leaf(kd_tree *tree, int64_t leaf, uint32_t lanes) {
    double *edges = box_edges(tree, tree->dims, (uint64_t)leaf);
    for (int64_t axis = 0; axis < tree->dims; axis++, edges += 2 * KD_FANOUT) {
        const int64_t first = (leaf * tree->dims + axis) * BLOCK;
        double low = INFINITY, high = -INFINITY;
        for (uint32_t left = lanes; left; left &= left - 1) {
            const double x = coordinate_at(tree->leaves, tree->dtype, first + lowest_bit(left));
            low = MIN(low, x);
            high = MAX(high, x);
        }
        edges[0] = low;
        edges[KD_FANOUT] = high;
    }
}

/* A few hidden rows here and there are not worth reading every point for. So nearby leaves are
 * shrunk only if one of them is nearly all hidden, as happens at the edge of a region. */
static void shrink_leaves(kd_tree *tree, const uint32_t *lanes, int64_t first, int64_t stop) {
    int fewest = BLOCK;
    for (int64_t leaf = first; leaf < stop; leaf++) fewest = MIN(fewest, count_bits(lanes[leaf]));
    for (int64_t leaf = first; leaf < stop && fewest <= BLOCK / 8; leaf++)
        if (~lanes[leaf]) shrink_leaf(tree, leaf, lanes[leaf]);
}

kd_status kd_view_visible(kd_visible **view, const kd_tree *tree, const uint8_t *hidden,
                          const int32_t *leaf_groups, kd_poll *poll) {
    const size_t n_boxes = (size_t)tree->level_start[tree->n_levels];
    const size_t n_edges = n_boxes * 2 * (size_t)tree->dims;
    const size_t n_integers = n_boxes + (size_t)(kd_box_groups_size(tree) + tree->n_leaves);
    kd_visible *v = *view =
        malloc(sizeof *v + CACHE_LINE + n_edges * sizeof(double) + n_integers * sizeof(int32_t));
    if (!v) return KD_NO_MEMORY;
    v->tree = *tree;
    v->tree.boxes = memcpy(next_cache_line(v + 1), tree->boxes, n_edges * sizeof(double));
    v->tree.lowest_rows =
        memcpy(v->tree.boxes + n_edges, tree->lowest_rows, n_boxes * sizeof(int32_t));
    v->box_groups = v->tree.lowest_rows + n_boxes;
    uint32_t *lanes = v->lanes = (uint32_t *)v->box_groups + kd_box_groups_size(tree);

    for (int64_t first = 0; first < tree->n_leaves; first += NEARBY_LEAVES) {
        const int64_t stop = MIN(first + NEARBY_LEAVES, tree->n_leaves);
        for (int64_t leaf = first; leaf < stop; leaf++)
            lanes[leaf] = visible_lanes(tree, hidden, leaf);
        shrink_leaves(&v->tree, lanes, first, stop);
        if (interrupted_after(poll, NEARBY_LEAVES * BLOCK * tree->dims)) return KD_INTERRUPTED;
    }
    kd_tree_finish(&v->tree, tree->has_tiny);
    return kd_fill_box_groups(tree, leaf_groups, lanes, v->box_groups, poll);
}
