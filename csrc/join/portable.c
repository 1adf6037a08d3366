#define KERNELS kd_join_portable
#include "join/kernels.h"
