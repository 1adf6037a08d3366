#define KERNELS kd_sparse_portable
#include "kernels.h"
