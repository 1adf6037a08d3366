#include "base/compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_settle_neon
#include "settle/kernels.h"
#endif
