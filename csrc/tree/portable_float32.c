#define KERNELS kd_tree_float32_portable
#define STORES_FLOAT32 1
#include "tree/kernels.h"
