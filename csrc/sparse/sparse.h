/* Searches that need no dense points: an inverted index over sparse rows, and selection from
 * distances that the caller has computed. */
#ifndef KD_SPARSE_H
#define KD_SPARSE_H

#include "fastkd.h"

/* A matrix in CSR form with finite values. Each row's columns ascend, except that a query may put
 * KD_UNKNOWN_COLUMN anywhere, for a column that no indexed row has. */
typedef struct {
    const intptr_t *indptr;
    const int32_t *columns;
    const double *values;
    int64_t count;
} kd_sparse_rows;

#define KD_UNKNOWN_COLUMN (-1)

typedef struct kd_inverted kd_inverted;

/* Begins an index of `rows`, and says how many bytes of memory `kd_inverted_fill` needs to finish
 * it. Rows and memory must outlive the index, which must be freed even on failure. With `angular`,
 * rows and queries are taken at length 1, and a zero vector is at right angles to everything. */
kd_status kd_inverted_plan(const kd_sparse_rows *rows, int64_t n_columns, bool angular,
                           kd_poll *poll, kd_inverted **index, int64_t *size);
kd_status kd_inverted_fill(kd_inverted *index, void *memory, kd_poll *poll);
void kd_inverted_free(kd_inverted *index);

/* Answers queries `start` up to `stop` of a KD_L2 question. */
kd_status kd_inverted_search(const kd_inverted *index, const kd_question *question,
                             const kd_sparse_rows *queries, int64_t start, int64_t stop,
                             kd_poll *poll);

/* These answer a KD_L1 question from each query's non-negative distances: to every row, or to the
 * rows that a graph lists. A negative one counts as KD_NOT_FINITE. */
kd_status kd_select_from_matrix(const kd_question *question, const kd_points *distances,
                                int64_t start, int64_t stop, kd_poll *poll);
kd_status kd_select_from_graph(const kd_question *question, const kd_sparse_rows *graph,
                               int64_t n_rows, int64_t start, int64_t stop, kd_poll *poll);

#endif
