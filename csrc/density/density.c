/* The choice of kernels for densities. */
#include "density/density.h"

#include "base/dispatch.h"

KERNELS_BY_ISA(kernels, kd_density);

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
