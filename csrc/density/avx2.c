#include "base/compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX2
#define KERNELS kd_density_avx2
#include "density/kernels.h"
#endif
