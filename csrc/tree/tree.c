/* The parts of the tree that need no vectors, and the choice of kernels for those that do. */
#include "base/dispatch.h"
#include "base/integers.h"
#include "tree/repeats.h"

typedef kd_tree_kernels kd_tree_float32_kernels, kd_tree_float64_kernels;
KERNELS_BY_ISA(for_float32, kd_tree_float32);
KERNELS_BY_ISA(for_float64, kd_tree_float64);

static const kd_tree_kernels *kernels_for(const kd_tree *tree) {
    return (tree->dtype == KD_FLOAT32 ? for_float32 : for_float64)[kd_isa_in_use()];
}

static kd_arena lay_out(kd_tree *tree, kd_arena arena) {
    int64_t padded_rows = tree->n_leaves * BLOCK, n_boxes = tree->level_start[tree->n_levels];
    tree->leaves = carve(&arena, padded_rows * tree->dims, dtype_size(tree->dtype));
    tree->rows = carve(&arena, padded_rows, sizeof(int32_t));
    tree->split_values = carve(&arena, (int64_t)1 << tree->depth, sizeof(double));
    tree->split_axes = carve(&arena, (int64_t)1 << tree->depth, sizeof(int32_t));
    tree->boxes = carve(&arena, n_boxes * 2 * tree->dims, sizeof(double));
    tree->lowest_rows = carve(&arena, n_boxes, sizeof(int32_t));
    return arena;
}

size_t kd_tree_plan(kd_tree *tree, const kd_points *points) {
    *tree = (kd_tree){.dtype = points->dtype, .n_rows = points->count, .dims = points->dims};
    tree->n_leaves = divide_up(points->count, BLOCK);
    while ((int64_t)1 << tree->depth < tree->n_leaves) tree->depth++;
    for (int64_t size = tree->n_leaves;; size = divide_up(size, KD_FANOUT)) {
        int level = tree->n_levels++;
        tree->level_size[level] = size;
        tree->level_start[level + 1] = tree->level_start[level] + round_up(size, KD_FANOUT);
        if (size <= KD_FANOUT) break;
    }
    return arena_size(lay_out(tree, arena_at(NULL)));
}

void kd_tree_place(kd_tree *tree, void *memory) { lay_out(tree, arena_at(memory)); }

int64_t kd_tree_scratch_size(const kd_tree *tree, int64_t node) {
    return 2 * span_of(tree, node).count + BLOCK;
}

kd_status kd_tree_grow(kd_tree *tree, const kd_points *points, int64_t node, int levels,
                       int32_t *scratch, int *has_tiny, kd_poll *poll) {
    return kernels_for(tree)->grow(tree, points, node, levels, scratch, has_tiny, poll);
}

static void enclose_children(kd_tree *tree, int level, int64_t parent) {
    int64_t number = tree->level_start[level] + parent;
    int64_t first_child = tree->level_start[level - 1] + parent * KD_FANOUT;
    double *edges = box_edges(tree, tree->dims, number);
    const double *children = box_edges(tree, tree->dims, first_child);
    for (int64_t edge = 0; edge < 2 * tree->dims; edge++, children += KD_FANOUT) {
        double extreme = children[0];
        for (int i = 1; i < KD_FANOUT; i++)
            extreme = edge % 2 ? MAX(extreme, children[i]) : MIN(extreme, children[i]);
        edges[edge * KD_FANOUT] = extreme;
    }
    int32_t lowest = INT32_MAX;
    for (int i = 0; i < KD_FANOUT; i++) lowest = MIN(lowest, tree->lowest_rows[first_child + i]);
    tree->lowest_rows[number] = lowest;
}

/* Searches skip the boxes that pad a level; as copies they leave their parent's box tight. */
static void pad_level(kd_tree *tree, int level) {
    int64_t last = tree->level_start[level] + tree->level_size[level] - 1;
    for (int64_t number = last + 1; number < tree->level_start[level + 1]; number++) {
        double *edges = box_edges(tree, tree->dims, number);
        for (int64_t edge = 0; edge < 2 * tree->dims; edge++)
            edges[edge * KD_FANOUT] = edges[edge * KD_FANOUT - 1];
        tree->lowest_rows[number] = INT32_MAX;
    }
}

void kd_tree_finish(kd_tree *tree, bool has_tiny) {
    tree->has_tiny = has_tiny;
    for (int level = 0; level < tree->n_levels; level++) {
        for (int64_t i = 0; level > 0 && i < tree->level_size[level]; i++)
            enclose_children(tree, level, i);
        pad_level(tree, level);
    }
}

kd_status kd_tree_traverse(const kd_tree *tree, const kd_question *question,
                           const kd_points *queries, int64_t start, int64_t stop, kd_poll *poll) {
    return kernels_for(tree)->search(tree, question, queries, start, stop, poll);
}

int64_t kd_cells_n_bounds(const kd_tree *tree) {
    return tree->level_start[tree->n_levels] + tree->n_leaves * BLOCK;
}

kd_status kd_tree_claim(const kd_tree *tree, const kd_cells *cells, const kd_points *points,
                        const intptr_t *sites, int64_t n_sites, kd_poll *poll) {
    return kernels_for(tree)->claim(tree, cells, points, sites, n_sites, poll);
}

kd_status kd_tree_copy_points(const kd_tree *tree, void *points, kd_poll *poll) {
    for (int64_t position = 0; position < tree->n_rows; position++) {
        if (interrupted(poll, CACHE_LINE + tree->dims)) return KD_INTERRUPTED;
        int64_t from = first_coordinate(position, tree->dims);
        int64_t to = tree->rows[position] * tree->dims;
        for (int64_t axis = 0; axis < tree->dims; axis++, from += BLOCK, to++) {
            if (tree->dtype == KD_FLOAT32)
                ((float *)points)[to] = ((const float *)tree->leaves)[from];
            else
                ((double *)points)[to] = ((const double *)tree->leaves)[from];
        }
    }
    return KD_OK;
}
