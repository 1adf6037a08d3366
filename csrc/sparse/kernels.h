/* The sparse kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export; those of simd.h. */
#include "../collect.h"
#include "../simd/floats.h"
#include "layout.h"

INLINE void count_rows_from(int64_t first, int32_t *rows) {
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += INT_LANES)
        ints_store(rows + lane, ints_counting_from((int32_t)(first + lane)));
}

#include "precomputed.h"
#include "search.h"

const kd_sparse_kernels KERNELS = {search, select_nearest};
