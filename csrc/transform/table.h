/* The functions of transform.h, as each instruction set exports them. */
#ifndef KD_TRANSFORM_TABLE_H
#define KD_TRANSFORM_TABLE_H

#include "transform/transform.h"

typedef struct {
    int (*transform)(const kd_map *, const kd_points *, double *, double *, uint8_t *, double *);
    kd_reader *read;
    void (*column_sums)(const kd_points *, const double *, double *, double *, double *);
} kd_transform_kernels;

#endif
