#define KERNELS kd_settle_portable
#include "settle/kernels.h"
