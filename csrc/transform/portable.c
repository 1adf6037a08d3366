#define KERNELS kd_transform_portable
#include "kernels.h"
