/* The join's kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export; those of simd.h. */
#include <stdlib.h>

#include "../measure.h"
#include "../network.h"
#include "joiner.h"

#define ALL_VEC_LANES ((1u << VEC_LANES) - 1)

#include "gaps.h"

#include "tile.h"

#include "descend.h"

#include "count.h"
#include "list.h"

const kd_join_kernels KERNELS = {count_pairs, weigh_pairs, list_pairs};
