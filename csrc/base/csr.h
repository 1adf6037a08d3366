/* A sparse matrix, as the kernels read it. */
#ifndef KD_CSR_H
#define KD_CSR_H

#include <stdint.h>

/* Compressed sparse rows with finite values. Row i has the entries from indptr[i] up to
 * indptr[i + 1], and its columns ascend. */
typedef struct {
    const intptr_t *indptr;
    const int32_t *columns;
    const double *values;
    int64_t count;
} kd_sparse_rows;

#endif
