#include "../compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX512
#define KERNELS kd_transform_avx512
#include "kernels.h"
#endif
