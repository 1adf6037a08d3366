/* The kernels of densities for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export, by default the portable one; those of
 * simd/simd.h. */
#include <stdlib.h>

#include "density/descend.h"

#ifndef KERNELS
#define KERNELS kd_density_portable
#endif

KERNEL kd_status in_tree(const kd_density *density, const kd_tree *tree, const double *weights,
                         const kd_points *queries, double *log_sums, kd_poll *poll) {
    double *query = malloc((size_t)tree->dims * sizeof *query);
    if (!query) return KD_NO_MEMORY;
    const int top = tree->n_levels - 1;
    kd_descent d = {.sum = sum_for(density), .tree = tree, .point_weights = weights, .poll = poll};
    d.box_weights = weights + tree->n_leaves * BLOCK;
    d.total_weight = total_of(d.box_weights + tree->level_start[top]);
    d.probe =
        (kd_probe){.norm = density->norm, .dims = tree->dims, .query = query, .p = density->p};

    kd_status status = KD_OK;
    for (int64_t i = 0; i < queries->count && status == KD_OK; i++) {
        start_sum(&d.sum);
        d.slack = 0;
        d.atol = exp(density->log_atol);
        if (load_query(queries, tree->dims, i, query) & HAS_NON_FINITE)
            status = KD_NOT_FINITE;
        else if (!add_boxes(&d, top, 0))
            status = KD_INTERRUPTED;
        log_sums[i] = logarithm_of(&d.sum);
    }
    free(query);
    return status;
}

KERNEL kd_status of_lists(const kd_density *density, const double *distances, const double *weights,
                          const intptr_t *offsets, int64_t n_queries, double *log_sums,
                          kd_poll *poll) {
    kd_sum sum = sum_for(density);
    for (int64_t i = 0; i < n_queries; i++) {
        start_sum(&sum);
        for (int64_t start = offsets[i]; start < offsets[i + 1]; start += BLOCK) {
            if (interrupted(poll, 8 * BLOCK)) return KD_INTERRUPTED;
            double block_values[BLOCK], block_weights[BLOCK];
            for (int lane = 0; lane < BLOCK; lane++) {
                bool is_present = start + lane < offsets[i + 1];
                block_values[lane] = is_present ? distances[start + lane] : INFINITY;
                block_weights[lane] = is_present && weights ? weights[start + lane] : is_present;
            }
            add_block(&sum, block_values, block_weights, true);
        }
        log_sums[i] = logarithm_of(&sum);
    }
    return KD_OK;
}

const kd_density_kernels KERNELS = {in_tree, of_lists};
