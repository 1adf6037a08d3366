#define KERNELS kd_density_portable
#include "density/kernels.h"
