/* Bounds on the values between a box and a group of boxes or points.
 *
 * The gaps along the axes are written out as if they were points, and measured from the origin.
 * They are thus rounded by the same operations as the differences between two points, and rounding
 * preserves order, so the bounds hold to the last bit. */
#ifndef KD_JOIN_GAPS_H
#define KD_JOIN_GAPS_H

#include "join/state.h"
#include "metric/measure.h"

/* Stored axis by axis, `stride` apart. A point is a box whose two edges are the same. */
typedef struct {
    const double *low, *high;
    int64_t stride;
} extents;

ALWAYS_INLINE extents extents_of(kd_node node) {
    const double *edges = box_edges(node.tree, node.tree->dims, (uint64_t)number_of(node));
    return (extents){edges, edges + KD_FANOUT, 2 * KD_FANOUT};
}

/* Writes the smallest or the largest value between `box` and each member of `group`, as `target`
 * asks, and returns the members for which that is within the bound. */
INLINE uint32_t measure_gaps(const kd_join_state *j, kd_probe probe, extents box, extents group,
                             int vectors, kd_target target, double bound, double *values) {
    double *gaps = j->gaps;
    for (int64_t axis = 0; axis < probe.dims; axis++) {
        vec low = vec_splat(box.low[axis * box.stride]);
        vec high = vec_splat(box.high[axis * box.stride]);
        EACH(v, vectors) {
            vec lows = vec_load(group.low + axis * group.stride + v * VEC_LANES);
            vec highs = vec_load(group.high + axis * group.stride + v * VEC_LANES);
            vec near = vec_max(vec_max(vec_sub(lows, high), vec_sub(low, highs)), vec_splat(0));
            vec far = vec_max(vec_sub(highs, low), vec_sub(high, lows));
            vec gap = target == NEAREST_CORNERS ? near : far;
            if (probe.period && probe.period[axis] < INFINITY)
                gap = vec_min(gap, vec_sub(vec_splat(probe.period[axis]),
                                           target == NEAREST_CORNERS ? far : near));
            vec_store(gaps + (axis * vectors + v) * VEC_LANES, gap);
        }
    }
    probe.period = NULL;
    if (target == FARTHEST_CORNERS && probe.norm == KD_LP) {
        /* Under KD_LP `measure` gives a lower bound. KD_L1 gives an upper one, once it is enlarged
         * to cover rounding. */
        probe.norm = KD_L1;
        for (int64_t i = 0; i < probe.dims * vectors * VEC_LANES; i++) gaps[i] *= 1 + 0x1p-20;
    }
    return measure(probe, (kd_block){POINTS, vectors, KD_FLOAT64, gaps}, bound, values);
}

/* Whether any pair of the two boxes is nearer across the edge of a periodic box. */
ALWAYS_INLINE bool wraps_around(kd_probe probe, extents a, extents b) {
    bool wraps = false;
    for (int64_t axis = 0; probe.period && axis < probe.dims; axis++) {
        double far = MAX(a.high[axis * a.stride] - b.low[axis * b.stride],
                         b.high[axis * b.stride] - a.low[axis * a.stride]);
        wraps |= probe.period[axis] - far < far;
    }
    return wraps;
}

#endif
