#define KERNELS kd_transform_portable
#include "transform/kernels.h"
