/* The scan's kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export; those of simd.h. */
#include <stdlib.h>

#include "collect/collect.h"
#include "simd/fine_total.h"
#include "scan/scan.h"

#if defined(KD_ISA_AVX2)
#include "simd/avx2_scan.h"
#elif defined(KD_ISA_AVX512)
#include "simd/avx512_scan.h"
#elif defined(KD_ISA_NEON)
#include "simd/neon_scan.h"
#else
#include "simd/portable_scan.h"
#endif

#include "scan/exact.h"
#include "scan/codes.h"
#include "scan/encode.h"
#include "scan/tile.h"
#include "scan/shortlist.h"
#include "scan/filter.h"
#include "scan/workspace.h"
#include "scan/search.h"

const kd_scan_kernels KERNELS = {plan, fill, clamp, inspect, search};
