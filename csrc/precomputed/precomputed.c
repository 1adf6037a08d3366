/* The choice of kernels for precomputed distances. */
#include "precomputed/precomputed.h"

#include "base/dispatch.h"

KERNELS_BY_ISA(kernels, kd_precomputed);

kd_status kd_select_from_matrix(const kd_question *question, const kd_points *distances,
                                int64_t start, int64_t stop, kd_poll *poll) {
    return kernels[kd_isa_in_use()]->select(question, distances, NULL, distances->dims, start, stop,
                                            poll);
}

kd_status kd_select_from_graph(const kd_question *question, const kd_sparse_rows *graph,
                               int64_t n_rows, int64_t start, int64_t stop, kd_poll *poll) {
    return kernels[kd_isa_in_use()]->select(question, NULL, graph, n_rows, start, stop, poll);
}
