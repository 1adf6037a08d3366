#include "base/compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_sparse_neon
#include "sparse/kernels.h"
#endif
