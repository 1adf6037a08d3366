#define KERNELS kd_sparse_portable
#include "sparse/kernels.h"
