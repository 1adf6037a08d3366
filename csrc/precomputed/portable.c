#define KERNELS kd_precomputed_portable
#include "precomputed/kernels.h"
