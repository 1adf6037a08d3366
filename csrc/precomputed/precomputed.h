/* The engine for distances that the caller has computed. It only selects among them. */
#ifndef KD_PRECOMPUTED_H
#define KD_PRECOMPUTED_H

#include "base/csr.h"
#include "fastkd.h"

/* These answer queries `start` up to `stop` from each query's distances: to every row, or to the
 * rows that a graph lists. The question's norm must be KD_L1. One that
 * is negative, infinite or NaN ends the search with KD_NOT_FINITE. */
kd_status kd_select_from_matrix(const kd_question *question, const kd_points *distances,
                                int64_t start, int64_t stop, kd_poll *poll);
kd_status kd_select_from_graph(const kd_question *question, const kd_sparse_rows *graph,
                               int64_t n_rows, int64_t start, int64_t stop, kd_poll *poll);

/* What each instruction set provides. */
typedef struct {
    kd_status (*select)(const kd_question *, const kd_points *, const kd_sparse_rows *, int64_t,
                        int64_t, int64_t, kd_poll *);
} kd_precomputed_kernels;

#endif
