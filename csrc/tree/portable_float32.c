#define KERNELS kd_tree_portable_float32
#define STORES_FLOAT32 1
#include "kernels.h"
