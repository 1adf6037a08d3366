/* The tree's kernels for one instruction set and one stored type.
 *
 * Parameters: KERNELS, the name of the table to export; STORES_FLOAT32, 1 or 0; those of simd.h. */
#include "collect/collect.h"
#include "tree/layout.h"

#if STORES_FLOAT32
typedef float stored;
#define DTYPE KD_FLOAT32
#define store_coordinates vec_store_floats
#else
typedef double stored;
#define DTYPE KD_FLOAT64
#define store_coordinates vec_store
#endif

#include "tree/build.h"
#include "tree/search.h"

#include "tree/claim.h"
const kd_tree_kernels KERNELS = {grow, search, claim};
