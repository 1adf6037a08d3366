#include "base/compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_tree_float32_neon
#define STORES_FLOAT32 1
#include "tree/kernels.h"
#endif
