/* The sparse kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export; those of simd.h. */
#include "collect/collect.h"
#include "simd/floats.h"
#include "sparse/layout.h"

INLINE void count_rows_from(int64_t first, int32_t *rows) {
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += INT_LANES)
        ints_store(rows + lane, ints_counting_from((int32_t)(first + lane)));
}

#include "sparse/precomputed.h"
#include "sparse/search.h"

const kd_sparse_kernels KERNELS = {search, select_nearest};
