#include "base/compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_bits_neon
#include "bits/kernels.h"
#endif
