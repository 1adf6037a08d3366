#include "../compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_transform_neon
#include "kernels.h"
#endif
