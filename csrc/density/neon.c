#include "base/compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_density_neon
#include "density/kernels.h"
#endif
