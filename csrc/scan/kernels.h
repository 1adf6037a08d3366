/* The scan's kernels for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export, by default the portable one; those of
 * simd/simd.h. */
#include "scan/components.h"
#include "scan/screen.h"
#include "scan/search.h"

#ifndef KERNELS
#define KERNELS kd_scan_portable
#endif

const kd_scan_kernels KERNELS = {plan_screen,          place_screen, fit_screen, fill_screen,
                                 principal_components, pairs,        inspect,    search};
