#include "base/compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX2
#define KERNELS kd_sparse_avx2
#include "sparse/kernels.h"
#endif
