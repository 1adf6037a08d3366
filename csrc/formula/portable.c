#define KERNELS kd_formula_portable
#include "formula/kernels.h"
