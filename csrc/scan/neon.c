#include "base/compiler.h"

#ifdef KD_ARM64
#define KD_ISA_NEON
#define KERNELS kd_scan_neon
#include "scan/kernels.h"
#endif
