#include "base/compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX2
#define KERNELS kd_settle_avx2
#include "settle/kernels.h"
#endif
