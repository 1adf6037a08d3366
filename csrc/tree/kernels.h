/* The tree's kernels for one instruction set and one stored type.
 *
 * Parameters: KERNELS, the name of the table to export, by default the portable one for float64;
 * those of stored.h. */
#include "tree/build.h"
#include "tree/claim.h"
#include "tree/search.h"

#ifndef KERNELS
#define KERNELS kd_tree_float64_portable
#endif

const kd_tree_kernels KERNELS = {grow, search, claim};
