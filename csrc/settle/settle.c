/* The part of settling that needs no vectors, and the choice of kernels for the rest. */
#include "settle/settle.h"
#include "base/dispatch.h"
#include "tree/layout.h"

KERNELS_BY_ISA(kernels, kd_settle);

bool kd_is_smaller(const kd_tree *tree, double largest) {
    const double *top =
        box_edges(tree, tree->dims, (uint64_t)tree->level_start[tree->n_levels - 1]);
    for (int64_t i = 0; i < 2 * tree->dims * KD_FANOUT; i++)
        if (fabs(top[i]) >= largest) return false;
    return true;
}

void kd_enclose_runs(kd_norm norm, double scale, const kd_points *queries, double *middles,
                     float *radii) {
    kernels[kd_isa_in_use()]->enclose_runs(norm, scale, queries, middles, radii);
}

kd_status kd_settle(const kd_vote *vote, const kd_settling *batch, kd_poll *poll) {
    return kernels[kd_isa_in_use()]->settle(vote, batch, poll);
}
