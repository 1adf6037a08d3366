/* The exact Minkowski distance for any p, one point at a time. */
#include "metric/probe.h"

ALWAYS_INLINE double separation(const kd_probe *probe, const void *point, kd_dtype dtype,
                                int64_t stride, int64_t axis) {
    double direct = fabs(coordinate_at(point, dtype, axis * stride) - probe->query[axis]);
    return probe->period && probe->period[axis] - direct < direct ? probe->period[axis] - direct
                                                                  : direct;
}

/* The usual powers are ten times as fast without pow. */
ALWAYS_INLINE double power(double base, double p) {
    if (p == 3) return base * base * base;
    if (p == 4) return base * base * (base * base);
    return p == 1.5 ? base * sqrt(base) : pow(base, p);
}

ALWAYS_INLINE double power_distance(const kd_probe *probe, double p, const void *point,
                                    kd_dtype dtype, int64_t stride) {
    double largest = 0, sum = 0, unit = 1;
    for (int64_t axis = 0; axis < probe->dims; axis++) {
        double gap = separation(probe, point, dtype, stride, axis);
        largest = MAX(largest, gap);
        sum += power(gap, p);
    }
    if (largest == 0 || largest == INFINITY) return largest;
    /* The plain sum keeps the ties of whole-number data, so rescale only if it is out of range. */
    if (sum < TINY_SUM || sum == INFINITY) {
        unit = largest;
        sum = 0;
        for (int64_t axis = 0; axis < probe->dims; axis++)
            sum += power(separation(probe, point, dtype, stride, axis) / unit, p);
    }
    double distance = unit * pow(sum, 1 / p);
    return MAX(distance, largest);
}

/* A loop that might call pow keeps its sums in memory, so each usual power gets its own. */
double kd_power_distance(const kd_probe *probe, const void *point, kd_dtype dtype, int64_t stride) {
    if (probe->p == 3) return power_distance(probe, 3, point, dtype, stride);
    if (probe->p == 4) return power_distance(probe, 4, point, dtype, stride);
    if (probe->p == 1.5) return power_distance(probe, 1.5, point, dtype, stride);
    return power_distance(probe, probe->p, point, dtype, stride);
}
