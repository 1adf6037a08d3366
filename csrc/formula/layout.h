/* What building and searching share. */
#ifndef KD_FORMULA_LAYOUT_H
#define KD_FORMULA_LAYOUT_H

#include "base/integers.h"
#include "formula/formula.h"
#include "metric/probe.h"

ALWAYS_INLINE bool takes_missing(kd_formula formula) {
    return formula == KD_NAN_EUCLIDEAN || formula == KD_GOWER;
}

ALWAYS_INLINE bool is_acceptable(kd_formula formula, double coordinate) {
    return isfinite(coordinate) || (isnan(coordinate) && takes_missing(formula));
}

ALWAYS_INLINE bool is_tiny(double coordinate) {
    return fabs(coordinate) < TINY_COORDINATE && coordinate != 0;
}

/* Products of two magnitudes that are neither tiny nor huge stay in range. */
ALWAYS_INLINE bool is_huge(double coordinate) { return fabs(coordinate) > 1 / TINY_COORDINATE; }

/* What each instruction set provides. */
typedef struct {
    kd_status (*search)(const kd_formula_index *, const kd_question *, const kd_points *, int64_t,
                        int64_t, const int32_t *, kd_poll *);
} kd_formula_kernels;

#endif
