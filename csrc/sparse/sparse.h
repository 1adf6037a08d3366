/* The engine for sparse rows: an inverted index. layout.h describes it. */
#ifndef KD_SPARSE_H
#define KD_SPARSE_H

#include "base/csr.h"
#include "fastkd.h"

/* A query may have this column anywhere among its ascending ones. No indexed row has it. */
#define KD_UNKNOWN_COLUMN (-1)

typedef struct kd_inverted kd_inverted;

/* Begins an index of `rows`, and says how many bytes of memory `kd_inverted_fill` needs to finish
 * it. Rows and memory must outlive the index, which must be freed even on failure.
 *
 * The norm is KD_L2, KD_L1 or KD_INNER. With `angular`, which goes with KD_L2, rows and queries are
 * taken at length 1, and a zero vector is at right angles to everything. */
kd_status kd_inverted_plan(const kd_sparse_rows *rows, int64_t n_columns, kd_norm norm,
                           bool angular, kd_poll *poll, kd_inverted **index, int64_t *size);
kd_status kd_inverted_fill(kd_inverted *index, void *memory, kd_poll *poll);
void kd_inverted_free(kd_inverted *index);

/* Answers queries `start` up to `stop` of a question in the index's norm. */
kd_status kd_inverted_search(const kd_inverted *index, const kd_question *question,
                             const kd_sparse_rows *queries, int64_t start, int64_t stop,
                             kd_poll *poll);

#endif
