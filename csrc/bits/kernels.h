/* This engine's kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export, by default the portable one; those of
 * simd/simd.h. */
#include "bits/search.h"

#ifndef KERNELS
#define KERNELS kd_bits_portable
#endif

const kd_bits_kernels KERNELS = {search};
