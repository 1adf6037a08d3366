#define KERNELS kd_tree_portable_float64
#define STORES_FLOAT32 0
#include "kernels.h"
