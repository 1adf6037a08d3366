#include "base/compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_precomputed_neon
#include "precomputed/kernels.h"
#endif
