/* The weights of a tree, and the choice of kernels for densities. */
#include "density/density.h"

#include "base/dispatch.h"
#include "tree/layout.h"

KERNELS_BY_ISA(kernels, kd_density);

int64_t kd_density_n_weights(const kd_tree *tree) {
    return tree->n_leaves * BLOCK + tree->level_start[tree->n_levels];
}

void kd_density_arrange(const kd_tree *tree, const double *row_weights, double *weights) {
    memset(weights, 0, (size_t)kd_density_n_weights(tree) * sizeof *weights);
    double *boxes = weights + tree->n_leaves * BLOCK;
    for (int64_t position = 0; position < tree->n_rows; position++) {
        weights[position] = row_weights ? row_weights[tree->rows[position]] : 1;
        boxes[position / BLOCK] += weights[position];
    }
    for (int level = 1; level < tree->n_levels; level++) {
        const double *children = boxes + tree->level_start[level - 1];
        for (int64_t child = 0; child < tree->level_size[level - 1]; child++)
            boxes[tree->level_start[level] + child / KD_FANOUT] += children[child];
    }
}

kd_status kd_density_in_tree(const kd_density *density, const kd_tree *tree, const double *weights,
                             const kd_points *queries, double *log_sums, kd_poll *poll) {
    return kernels[kd_isa_in_use()]->in_tree(density, tree, weights, queries, log_sums, poll);
}

kd_status kd_density_of_lists(const kd_density *density, const double *distances,
                              const double *weights, const intptr_t *offsets, int64_t n_queries,
                              double *log_sums, kd_poll *poll) {
    return kernels[kd_isa_in_use()]->of_lists(density, distances, weights, offsets, n_queries,
                                              log_sums, poll);
}
