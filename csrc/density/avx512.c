#include "base/compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX512
#define KERNELS kd_density_avx512
#include "density/kernels.h"
#endif
