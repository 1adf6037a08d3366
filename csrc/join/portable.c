#define KERNELS kd_join_portable
#include "kernels.h"
