#include "base/compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_formula_neon
#include "formula/kernels.h"
#endif
