/* Balls around runs of consecutive queries, which in an image or a raster lie close together.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_SETTLE_RUNS_H
#define KD_SETTLE_RUNS_H

#include "metric/probe.h"
#include "settle/settle.h"
#include "simd/simd.h"

#define RUN_VECTORS (KD_RUN / VEC_LANES)

/* Adds an axis to a value in float64. No gap may be negative. */
INLINE vec add_wide_gap(kd_norm norm, vec value, vec gap, double scale) {
    gap = vec_mul(gap, vec_splat(scale));
    if (norm == KD_LINF) return vec_max(value, gap);
    return vec_add(value, norm == KD_L2 ? vec_mul(gap, gap) : gap);
}

/* The middle is the mean, so it is not finite if any query is not. */
INLINE void enclose_runs_of(kd_dtype dtype, kd_norm norm, double scale, const kd_points *queries,
                            double *middles, float *radii) {
    const int64_t dims = queries->dims;
    for (int64_t run = 0; run < queries->count / KD_RUN; run++) {
        vec values[RUN_VECTORS];
        EACH(v, RUN_VECTORS) values[v] = vec_splat(0);
        for (int64_t axis = 0; axis < dims; axis++) {
            double x[KD_RUN], sum = 0;
            EACH(i, KD_RUN)
                sum += x[i] =
                    coordinate_at(queries->coordinates, dtype, (run * KD_RUN + i) * dims + axis);
            const vec middle = vec_splat(*middles++ = sum / KD_RUN);
            EACH(v, RUN_VECTORS) {
                const vec gap = vec_abs(vec_sub(vec_of(x + v * VEC_LANES), middle));
                values[v] = add_wide_gap(norm, values[v], gap, scale);
            }
        }
        UNROLL
        for (int v = 1; v < RUN_VECTORS; v++) values[0] = vec_max(values[0], values[v]);
        const double value = highest_lane(values[0]);
        radii[run] = (float)(norm == KD_L2 ? sqrt(value) : value);
    }
}

KERNEL void enclose_runs(kd_norm norm, double scale, const kd_points *queries, double *middles,
                         float *radii) {
    if (queries->dtype == KD_FLOAT32)
        enclose_runs_of(KD_FLOAT32, norm, scale, queries, middles, radii);
    else
        enclose_runs_of(KD_FLOAT64, norm, scale, queries, middles, radii);
}

#endif
