/* This engine's kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export, by default the portable one; those of
 * simd/simd.h. */
#include "formula/search.h"

#ifndef KERNELS
#define KERNELS kd_formula_portable
#endif

const kd_formula_kernels KERNELS = {search};
