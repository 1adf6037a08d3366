#define KERNELS kd_tree_float64_portable
#define STORES_FLOAT32 0
#include "tree/kernels.h"
