/* The scan's kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export; those of simd.h. */
#include <stdlib.h>

#include "../collect.h"
#include "../simd/fine_total.h"
#include "scan.h"

#if defined(KD_ISA_AVX2)
#include "../simd/avx2_scan.h"
#elif defined(KD_ISA_AVX512)
#include "../simd/avx512_scan.h"
#elif defined(KD_ISA_NEON)
#include "../simd/neon_scan.h"
#else
#include "../simd/portable_scan.h"
#endif

#include "exact.h"
#include "codes.h"
#include "encode.h"
#include "tile.h"
#include "shortlist.h"
#include "filter.h"
#include "workspace.h"
#include "search.h"

const kd_scan_kernels KERNELS = {plan, fill, clamp, inspect, search};
