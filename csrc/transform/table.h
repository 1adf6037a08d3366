/* The functions of transform.h, as each instruction set exports them. */
#include "transform/transform.h"

typedef struct {
    int (*transform)(const kd_map *, const kd_points *, bool, double *, kd_anchor *, uint8_t *,
                     double *);
    void (*restore)(const kd_map *, const kd_points *, const kd_anchor *, float *);
    void (*column_sums)(const kd_points *, const double *, double *, double *, double *);
} kd_transform_kernels;
