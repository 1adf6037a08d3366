#include "base/compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX2
#define KERNELS kd_tree_float32_avx2
#define STORES_FLOAT32 1
#include "tree/kernels.h"
#endif
