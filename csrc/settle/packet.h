/* A packet of close queries that are settled together, one to a lane, and their keys.
 *
 * A key estimates the value from a query to a row. It is computed in float32, from offsets to the
 * packet's centre c, times vote->scale. The limit of a key K is a little larger, so that:
 *
 *     A row whose key reaches the limit of K comes after every row whose key is at most K.
 *
 * Proof. Let q be a query, x a row, D the distance between them and E that from q to c. Rounding
 * x - c and q - c to float32 moves x - q by at most 2^-24 (|x - c| + |q - c|) on each axis, which
 * changes D by at most 2^-24 (D + 2 E). Over KD_SETTLE_AXES axes the arithmetic adds under 2^-18.9
 * D, and underflow 2^-72. The float64 values by which a search orders rows err 2^29 times less. So
 * the distance d that a key stands for, and the one that a search sees, differ by less than
 *
 *     2^-18 d + 2^-22 E + 2^-70,
 *
 * and a row is certainly behind one at d if its own estimate is at least
 *
 *     (1 + 2^-16) d + 2^-20 E + 2^-68.
 *
 * That is below the limit under L1 and L-infinity. Under L2 keys are squares, and as
 * (a + b)^2 <= (1 + t) a^2 + (1 + 1 / t) b^2, with t = 2^-13, the square of the above is below
 * (1 + 2^-12) d^2 + 2^-25 E^2 + 2^-120. The limits leave room for their own rounding.
 *
 * A lane may stand for a run of queries within a radius r of its point. By the triangle inequality,
 * each is at most r nearer to a row, or farther from it, than that point is. So the claim holds for
 * all of them if d + 2 r takes the place of d. The radius errs less than d does.
 *
 * Boxes are measured by the same monotonic steps as rows, or else in float64, so the estimate of a
 * box is at most an estimate of each row in it. A key that overflows is beyond every finite limit,
 * and an infinite limit proves nothing.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_SETTLE_PACKET_H
#define KD_SETTLE_PACKET_H

#include "metric/measure.h"
#include "settle/settle.h"
#include "simd/floats.h"
#include "tree/layout.h"

#define LANES BLOCK
#define LANE_VECTORS (LANES / FLOAT_LANES)
#define MAX_CLASSES 16     /* near one packet */
#define MAX_LIMIT 0x1p100f /* a larger one is taken for infinite */
#define MAX_OFFSET 0x1p40f /* of a query from the centre */

/* The three terms of a limit, from the proof above. */
#define RELATIVE_MARGIN 0x1p-11f
#define CENTRE_MARGIN(norm) ((norm) == KD_L2 ? 0x1p-24f : 0x1p-19f)
#define UNDERFLOW_MARGIN(norm) ((norm) == KD_L2 ? 0x1p-100f : 0x1p-60f)

#define EACH_VECTOR(lane)                                                                          \
    UNROLL                                                                                         \
    for (int lane = 0; lane < LANES; lane += FLOAT_LANES)

/* Kernels take this by value, so that inlining folds whichever fields are constant. */
typedef struct {
    kd_norm norm;
    int dims;
} space;

typedef struct {
    _Alignas(CACHE_LINE) float offsets[KD_SETTLE_AXES][LANES];
    float slack[LANES];     /* the part of a limit that does not depend on the key */
    float open[LANES];      /* infinity while a lane is undecided, and then 0 */
    float limits[LANES];    /* rows from here on cannot change the lane's outcome */
    float diameters[LANES]; /* of the runs, if has_radii */
    float largest_limit;
    bool has_radii;

    /* The box around the queries, and its middle. */
    double low[KD_SETTLE_AXES], high[KD_SETTLE_AXES], centre[KD_SETTLE_AXES];
    float low_offsets[KD_SETTLE_AXES], high_offsets[KD_SETTLE_AXES];

    kd_vote vote;
    int32_t numbers[LANES]; /* of the queries */
    uint32_t undecided;     /* a bit for each lane */

    /* In vector operations, roughly. Each step adds a fixed cost, and its share for each axis and
     * row. That decides only when to give up, and never an outcome. */
    int64_t work;

    /* Each class that has been met has a list: the `quorum` smallest keys of its rows, in order. */
    int n_lists;
    int32_t list_labels[MAX_CLASSES];
    uint8_t *list_numbers; /* for each label, one more than the number of its list, or 0 */
    _Alignas(CACHE_LINE) float lists[MAX_CLASSES * KD_SETTLE_K][LANES];
} packet;

INLINE floats add_gap(space s, floats key, floats gap) {
    if (s.norm == KD_L2) return add_square(key, gap);
    return s.norm == KD_L1 ? floats_add(floats_abs(gap), key) : floats_max(floats_abs(gap), key);
}

INLINE float offset_of(const packet *p, int axis, double coordinate) {
    return (float)((coordinate - p->centre[axis]) * p->vote.scale);
}

/* The same for FLOAT_LANES of a block's points, from `lane`. */
INLINE floats offsets_of(const packet *p, int axis, kd_block block, int lane) {
    vec scaled[VECS_PER_FLOATS];
    EACH(v, VECS_PER_FLOATS) {
        const vec x = block_vector(block, axis * BLOCK_VECTORS + lane / VEC_LANES + v);
        scaled[v] = vec_mul(vec_sub(x, vec_splat(p->centre[axis])), vec_splat(p->vote.scale));
    }
    return floats_narrowed(scaled);
}

INLINE floats limit_of(const packet *p, floats keys, int lane) {
    if (p->has_radii) {
        const floats diameters = floats_load(p->diameters + lane);
        const bool squares = p->vote.norm == KD_L2;
        keys = floats_add(diameters, squares ? floats_sqrt(keys) : keys);
        if (squares) keys = floats_mul_add(keys, keys, floats_splat(0));
    }
    return floats_mul_add(keys, floats_splat(1 + RELATIVE_MARGIN), floats_load(p->slack + lane));
}

/* Starts on `queries`, which are stored axis by axis. Returns false if one is too large or NaN, or
 * if they are too far apart for float32. */
INLINE bool packet_begin(packet *p, space s, const double *queries) {
    const kd_block block = {POINTS, BLOCK_VECTORS, KD_FLOAT64, queries};
    floats from_centre[LANE_VECTORS];
    EACH_VECTOR(lane) from_centre[lane / FLOAT_LANES] = floats_splat(0);
    uint32_t in_range = ALL_FLOATS;
    for (int axis = 0; axis < s.dims; axis++) {
        vec low = block_vector(block, axis * BLOCK_VECTORS), high = low;
        UNROLL
        for (int v = 1; v < BLOCK_VECTORS; v++) {
            low = vec_min(low, block_vector(block, axis * BLOCK_VECTORS + v));
            high = vec_max(high, block_vector(block, axis * BLOCK_VECTORS + v));
        }
        p->low[axis] = lowest_lane(low);
        p->high[axis] = highest_lane(high);
        p->centre[axis] = (p->low[axis] + p->high[axis]) / 2;
        if (!(MAX(-p->low[axis], p->high[axis]) < p->vote.largest)) return false;
        p->low_offsets[axis] = offset_of(p, axis, p->low[axis]);
        p->high_offsets[axis] = offset_of(p, axis, p->high[axis]);
        EACH_VECTOR(lane) {
            const floats offsets = offsets_of(p, axis, block, lane);
            floats_store(p->offsets[axis] + lane, offsets);
            in_range &= floats_lt(offsets, floats_splat(MAX_OFFSET));
            from_centre[lane / FLOAT_LANES] = add_gap(s, from_centre[lane / FLOAT_LANES], offsets);
        }
    }
    EACH_VECTOR(lane) {
        floats_store(p->slack + lane, floats_mul_add(from_centre[lane / FLOAT_LANES],
                                                     floats_splat(CENTRE_MARGIN(s.norm)),
                                                     floats_splat(UNDERFLOW_MARGIN(s.norm))));
        floats_store(p->open + lane, floats_splat(INFINITY));
        floats_store(p->limits + lane, floats_splat(INFINITY));
    }
    p->largest_limit = INFINITY;
    p->undecided = UINT32_MAX;
    while (p->n_lists) p->list_numbers[p->list_labels[--p->n_lists]] = 0;
    return in_range == ALL_FLOATS;
}

#endif
