#define KERNELS kd_bits_portable
#include "bits/kernels.h"
