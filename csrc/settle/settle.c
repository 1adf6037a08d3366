/* The choice of kernels for settling. */
#include "settle/settle.h"
#include "base/dispatch.h"

KERNELS_BY_ISA(kernels, kd_settle);

void kd_enclose_runs(kd_norm norm, double scale, const kd_points *queries, double *middles,
                     float *radii) {
    kernels[kd_isa_in_use()]->enclose_runs(norm, scale, queries, middles, radii);
}

kd_status kd_settle(const kd_vote *vote, const kd_settling *batch, kd_poll *poll) {
    return kernels[kd_isa_in_use()]->settle(vote, batch, poll);
}
