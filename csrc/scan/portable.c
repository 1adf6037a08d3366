#define KERNELS kd_scan_portable
#include "scan/kernels.h"
