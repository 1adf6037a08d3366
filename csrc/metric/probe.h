/* What every search shares: reading a query, polling for Ctrl-C, and the probe, which is one query
 * together with the metric that measures distances from it. */
#ifndef KD_PROBE_H
#define KD_PROBE_H

#include "metric/values.h"

#define BLOCK 32 /* points are measured and offered this many at a time */

/* Kernels take a probe by value, so that inlining folds whichever fields are constant. */
typedef struct {
    kd_norm norm;
    int64_t dims;
    const double *query;
    const double *period;
    double p;
    const double *form; /* this query's share of kd_metric.forms */
    int64_t form_rows;
} kd_probe;

ALWAYS_INLINE bool has_forms(kd_norm norm) { return norm == KD_QUADRATIC || norm == KD_BOX; }

ALWAYS_INLINE kd_probe probe_for(const kd_metric *metric, kd_norm norm, int64_t dims,
                                 const double *query, int64_t number) {
    const double *form = has_forms(norm) ? metric->forms + number * metric->form_rows * dims : NULL;
    return (kd_probe){norm, dims, query, metric->period, metric->p, form, metric->form_rows};
}

ALWAYS_INLINE double coordinate_at(const void *coordinates, kd_dtype dtype, int64_t position) {
    return dtype == KD_FLOAT32 ? ((const float *)coordinates)[position]
                               : ((const double *)coordinates)[position];
}

ALWAYS_INLINE size_t dtype_size(kd_dtype dtype) {
    return dtype == KD_FLOAT32 ? sizeof(float) : sizeof(double);
}

/* Where the point at this position starts, among coordinates stored by [block][axis][BLOCK]. */
ALWAYS_INLINE int64_t first_coordinate(int64_t position, int64_t dims) {
    return position / BLOCK * BLOCK * dims + position % BLOCK;
}

enum { HAS_TINY = 1, HAS_NON_FINITE = 2 };

/* Copies a row of `points` as float64, and returns the flags above that apply to it. */
ALWAYS_INLINE int load_query(const kd_points *points, int64_t dims, int64_t row, double *query) {
    int found = 0;
    for (int64_t axis = 0; axis < dims; axis++) {
        query[axis] = coordinate_at(points->coordinates, points->dtype, row * dims + axis);
        uint64_t magnitude = bits_of(query[axis]) << 1;
        if (UNLIKELY(magnitude - 1 < bits_of(TINY_COORDINATE) << 1)) found |= HAS_TINY;
        if (UNLIKELY(magnitude >= bits_of(INFINITY) << 1)) found |= HAS_NON_FINITE;
    }
    return found;
}

/* The KD_LP distance to a point whose coordinates are `stride` apart. */
double kd_power_distance(const kd_probe *probe, const void *point, kd_dtype dtype, int64_t stride);

#define WORK_BETWEEN_CHECKS (1 << 20)

/* Counts `work` more coordinates, and now and then asks whether to stop. */
ALWAYS_INLINE bool interrupted(kd_poll *poll, int64_t work) {
    poll->work += work;
    if (!UNLIKELY(poll->work >= poll->checked_at + WORK_BETWEEN_CHECKS)) return false;
    poll->checked_at = poll->work;
    return poll->should_stop(poll->context);
}

/* The same for effort that visits no points, and so stays out of poll->work. */
ALWAYS_INLINE bool interrupted_after(kd_poll *poll, int64_t effort) {
    poll->checked_at -= effort;
    return interrupted(poll, 0);
}

#endif
