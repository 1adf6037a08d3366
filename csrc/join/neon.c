#include "base/compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_join_neon
#include "join/kernels.h"
#endif
