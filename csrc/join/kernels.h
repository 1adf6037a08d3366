/* The join's kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export; those of simd.h. */
#include <stdlib.h>

#include "metric/measure.h"
#include "collect/network.h"
#include "join/joiner.h"

#define ALL_VEC_LANES ((1u << VEC_LANES) - 1)

#include "join/gaps.h"

#include "join/tile.h"

#include "join/descend.h"

#include "join/count.h"
#include "join/list.h"

const kd_join_kernels KERNELS = {count_pairs, weigh_pairs, list_pairs};
