/* The sparse kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export; those of simd/simd.h. */
#include "sparse/search.h"

const kd_sparse_kernels KERNELS = {search};
