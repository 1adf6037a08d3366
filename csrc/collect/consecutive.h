/* Row numbers for searches that visit the rows in order.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_CONSECUTIVE_H
#define KD_CONSECUTIVE_H

#include "metric/probe.h"
#include "simd/simd.h"

/* Writes the BLOCK numbers that count up from `first`. */
INLINE void count_rows_from(int64_t first, int32_t *rows) {
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += INT_LANES)
        ints_store(rows + lane, ints_counting_from((int32_t)(first + lane)));
}

#endif
