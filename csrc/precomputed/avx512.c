#include "base/compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX512
#define KERNELS kd_precomputed_avx512
#include "precomputed/kernels.h"
#endif
