/* Collectors for a batch of queries, which a search takes through its rows together so that each
 * row is fetched from memory once for all of them.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_COLLECT_BATCH_H
#define KD_COLLECT_BATCH_H

#include "collect/collect.h"

#define MOST_IN_BATCH 48
/* These limit a batch's memory, where k is large or the queries are long. */
#define BATCH_NEIGHBOURS (1 << 16)
#define BATCH_COORDINATES (1 << 18)

typedef struct {
    int size; /* at least 1 */
    kd_collector collectors[MOST_IN_BATCH];
} kd_batch;

/* The most queries that a batch should hold, of `n_queries` with `dims` coordinates each. */
ALWAYS_INLINE int batch_size_for(const kd_question *question, int64_t n_rows, int64_t n_queries,
                                 int64_t dims) {
    int64_t fitting =
        MIN(BATCH_NEIGHBOURS / (MIN(question->k, n_rows) + 1), BATCH_COORDINATES / (dims + 1));
    return (int)MAX(MIN(MIN(n_queries, MOST_IN_BATCH), fitting), 1);
}

/* The batch must be closed even if this fails. */
INLINE kd_status batch_open(kd_batch *batch, const kd_question *question, int64_t n_rows,
                            int64_t n_queries, int64_t dims, kd_poll *poll) {
    bool opened = true;
    batch->size = batch_size_for(question, n_rows, n_queries, dims);
    for (int i = 0; i < batch->size; i++)
        opened &= collector_open(batch->collectors + i, question, n_rows, poll, NULL);
    return opened ? KD_OK : KD_NO_MEMORY;
}

INLINE void batch_close(kd_batch *batch) {
    for (int i = 0; i < batch->size; i++) collector_close(batch->collectors + i);
}

#endif
