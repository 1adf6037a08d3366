#define KERNELS kd_scan_portable
#include "kernels.h"
