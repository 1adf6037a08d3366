#include "base/compiler.h"

#ifdef KD_X86_64
#define KD_ISA_AVX2
#define KERNELS kd_formula_avx2
#include "formula/kernels.h"
#endif
