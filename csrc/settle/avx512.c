#include "base/compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX512
#define KERNELS kd_settle_avx512
#include "settle/kernels.h"
#endif
