#include "base/compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_transform_neon
#include "transform/kernels.h"
#endif
