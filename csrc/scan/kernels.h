/* The scan's kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export; those of simd.h. */
#include <stdlib.h>

#include "../collect.h"
#include "scan.h"

#if defined(KD_ISA_AVX2)
#include "../simd/avx2_scan.h"
#elif defined(KD_ISA_NEON)
#include "../simd/neon_scan.h"
#else
#include "../simd/portable_scan.h"
#endif

ALWAYS_INLINE const void *point_at(const kd_points *points, int64_t row) {
    return (const char *)points->coordinates + row * points->dims * dtype_size(points->dtype);
}

/* A mask of the lowest `count` bits, from 1 to 32. */
ALWAYS_INLINE uint32_t first_bits(int count) { return UINT32_MAX >> (32 - count); }

#include "codes.h"
#include "tile.h"
#include "exact.h"
#include "shortlist.h"
#include "search.h"

const kd_scan_kernels KERNELS = {fill, inspect, search};
