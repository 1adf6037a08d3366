#include "base/compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX512
#define KERNELS kd_tree_float64_avx512
#define STORES_FLOAT32 0
#include "tree/kernels.h"
#endif
