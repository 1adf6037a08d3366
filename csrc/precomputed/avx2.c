#include "base/compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX2
#define KERNELS kd_precomputed_avx2
#include "precomputed/kernels.h"
#endif
