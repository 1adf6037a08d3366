#include "../compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX512
#define KERNELS kd_tree_avx512_float32
#define STORES_FLOAT32 1
#include "kernels.h"
#endif
