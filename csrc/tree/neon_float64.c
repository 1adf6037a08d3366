#include "base/compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_tree_float64_neon
#define STORES_FLOAT32 0
#include "tree/kernels.h"
#endif
