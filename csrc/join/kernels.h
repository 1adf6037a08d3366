/* The join's kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export, by default the portable one; those of
 * simd.h. */
#include "join/count.h"
#include "join/list.h"

#ifndef KERNELS
#define KERNELS kd_join_portable
#endif

const kd_join_kernels KERNELS = {count_pairs, weigh_pairs, list_pairs};
