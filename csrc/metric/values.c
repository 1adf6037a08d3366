#include "metric/values.h"

/* Finite float64s in order are consecutive integers. */
static double nth_double(int64_t n) {
    return n < 0 ? -double_of((uint64_t)-n) : double_of((uint64_t)n);
}

static double wide_bound(bool squared, double radius) {
    int64_t inside = -(int64_t)bits_of(DBL_MAX), outside = (int64_t)bits_of(INFINITY);
    for (uint64_t gap; (gap = (uint64_t)outside - (uint64_t)inside) > 1;) {
        int64_t middle = inside + (int64_t)(gap / 2);
        bool within = reported_distance(KD_L2_WIDE, squared, nth_double(middle)) <= radius;
        *(within ? &inside : &outside) = middle;
    }
    return nth_double(inside);
}

double kd_value_bound(kd_norm norm, bool squared, double radius) {
    if (norm == KD_INNER && radius < 0) return radius;
    if (!(radius >= 0)) return -INFINITY;
    if (radius == INFINITY) return INFINITY;
    if (norm == KD_L2_WIDE) return wide_bound(squared, radius);
    if (norm != KD_L2 || squared) return fabs(radius);
    /* The root of a rounded square is the radius again, and may be for the next sum or two. The
     * steps are counted because, were denormals flushed, every one of them would have the root 0.
     */
    double bound = radius * radius;
    for (int step = 0; step < 4 && bound < INFINITY; step++) {
        double next = double_of(bits_of(bound) + 1);
        if (sqrt(next) > radius) break;
        bound = next;
    }
    return bound;
}
