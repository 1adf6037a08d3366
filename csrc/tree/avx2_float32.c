#include "../compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX2
#define KERNELS kd_tree_avx2_float32
#define STORES_FLOAT32 1
#include "kernels.h"
#endif
