#include "tree/saved.h"

#include "tree/layout.h"

/* The nodes of the heap that are so many splits above the leaves, and that have leaves. */
static kd_span nodes_in_use(const kd_tree *tree, int height) {
    return (kd_span){(int64_t)1 << (tree->depth - height), ((tree->n_leaves - 1) >> height) + 1,
                     height};
}

#define COPY(field, first, count)                                                                  \
    memcpy(copy->field + (first), tree->field + (first), (size_t)(count) * sizeof *tree->field)

void kd_tree_copy(const kd_tree *tree, const kd_tree *copy) {
    const int64_t padded_rows = tree->n_leaves * BLOCK, n_boxes = tree->level_start[tree->n_levels];
    memcpy(copy->leaves, tree->leaves,
           (size_t)(padded_rows * tree->dims) * dtype_size(tree->dtype));
    COPY(rows, 0, padded_rows);
    COPY(boxes, 0, n_boxes * 2 * tree->dims);
    COPY(lowest_rows, 0, n_boxes);
    for (int height = 1; height <= tree->depth; height++) {
        const kd_span nodes = nodes_in_use(tree, height);
        COPY(split_values, nodes.first, nodes.count);
        COPY(split_axes, nodes.first, nodes.count);
    }
}

/* Every descent must read an axis that exists, and end in a leaf that does. */
static bool has_safe_splits(const kd_tree *tree) {
    for (int height = 1; height <= tree->depth; height++) {
        const kd_span nodes = nodes_in_use(tree, height);
        for (int64_t node = nodes.first; node < nodes.first + nodes.count; node++)
            if (tree->split_axes[node] < 0 || tree->split_axes[node] >= tree->dims) return false;
        const bool lacks_right_child = nodes_in_use(tree, height - 1).count % 2;
        if (lacks_right_child && tree->split_values[nodes.first + nodes.count - 1] != INFINITY)
            return false;
    }
    return true;
}

bool kd_tree_is_safe(const kd_tree *tree, uint8_t *seen) {
    const int64_t n_rows = tree->n_rows;
    const int32_t *rows = tree->rows;
    for (int64_t position = 0; position < tree->n_leaves * BLOCK; position++) {
        const uint32_t row = (uint32_t)rows[position];
        if (row >= n_rows) return false;
        if (position < n_rows) seen[row / 8] |= (uint8_t)(1u << row % 8);
    }
    /* Each row must be there, since callers fill arrays by row and then trust all of them. */
    int64_t n_seen = 0;
    for (int64_t i = 0; i < (n_rows + 7) / 8; i++) n_seen += count_bits(seen[i]);
    return n_seen == n_rows && has_safe_splits(tree);
}
