/* Ruling rows out in float32, under KD_L1 and KD_L2, where there are no codes or they are of no
 * use.
 *
 * Floats need no grid, so heavy tails, far queries and very wide rows cost them nothing. They take
 * several times as long as bytes, and a fraction of the time of exact distances.
 *
 * Let x and q be a row and a query of n columns, less any centre, and u = 2^-24. Rounding them to
 * float32 moves them by at most u |x| and u |q|, and |x| <= |q| + |x - q|. A term is then rounded
 * once or twice, and goes through at most SLICE_AXES additions within its slice and one for each
 * slice. No term is negative, so those errors are relative to the sum. The estimate e of a distance
 * d therefore has
 *
 *     |e - d| <= (SLICE_AXES + n_slices + 8) u d + 2 u |q| + 2^-74 n,
 *
 * where the last term covers underflow. The margins here are at least twice those, which also
 * covers their own rounding and that of the exact distance. If q is within float32's range, a sum
 * that overflows is infinite and never NaN, and its row is beyond any limit below LARGEST_SUM. */
#ifndef KD_SCAN_ESTIMATE_H
#define KD_SCAN_ESTIMATE_H

#include "scan/shortlist.h"
#include "scan/strips.h"

#define ESTIMATE_QUERIES 5 /* share each loading of the rows */
#define FEWEST_ESTIMATED 4 /* fewer queries do not pay for rounding the rows */
#define ESTIMATE_VECTORS 2
#define LARGEST_SUM 1e37

/* What measuring a row costs relative to estimating it. */
#define ESTIMATE_SPEEDUP 12

/* Adds a slice's terms to the sums of a block and ESTIMATE_QUERIES queries. */
INLINE void add_estimates(kd_norm norm, const float *block, const float *queries, int64_t n_axes,
                          bool is_first, float *sums) {
    for (int lane = 0; lane < BLOCK; lane += ESTIMATE_VECTORS * FLOAT_LANES) {
        floats partial[ESTIMATE_QUERIES][ESTIMATE_VECTORS];
        UNROLL
        for (int q = 0; q < ESTIMATE_QUERIES; q++) partial[q][0] = partial[q][1] = floats_splat(0);
        for (int64_t axis = 0; axis < n_axes; axis++) {
            UNROLL
            for (int q = 0; q < ESTIMATE_QUERIES; q++) {
                UNROLL
                for (int v = 0; v < ESTIMATE_VECTORS; v++) {
                    floats gap =
                        floats_sub(floats_load(block + axis * BLOCK + lane + v * FLOAT_LANES),
                                   floats_splat(queries[q * QUERY_SLICE_STEP + axis]));
                    partial[q][v] = norm == KD_L2 ? floats_mul_add(gap, gap, partial[q][v])
                                                  : floats_add(partial[q][v], floats_abs(gap));
                }
            }
        }
        UNROLL
        for (int q = 0; q < ESTIMATE_QUERIES; q++) {
            UNROLL
            for (int v = 0; v < ESTIMATE_VECTORS; v++) {
                float *to = sums + q * ESTIMATE_STEP + lane + v * FLOAT_LANES;
                floats_store(to,
                             is_first ? partial[q][v] : floats_add(floats_load(to), partial[q][v]));
            }
        }
    }
}

KERNEL void estimate_block(kd_norm norm, const estimate_room *e, int size, int64_t n_axes,
                           bool is_first, float *sums) {
    for (int first = 0; first < size; first += ESTIMATE_QUERIES) {
        const float *queries = e->queries + first * QUERY_SLICE_STEP;
        if (norm == KD_L2)
            add_estimates(KD_L2, e->block, queries, n_axes, is_first, sums + first * ESTIMATE_STEP);
        else
            add_estimates(KD_L1, e->block, queries, n_axes, is_first, sums + first * ESTIMATE_STEP);
    }
}

/* Rounds a slice of the queries, about their centre, and adds to their |q| or its square. The
 * centre is the median of the first three, which keeps a common offset out of float32. */
KERNEL void round_queries(kd_norm norm, const estimate_room *e, active_query *const *batch,
                          int size, int64_t first, int64_t n_axes, double *centre) {
    for (int64_t axis = 0; axis < n_axes; axis++) {
        const double a = batch[0]->probe.query[first + axis],
                     b = batch[1]->probe.query[first + axis],
                     c = batch[2]->probe.query[first + axis];
        centre[axis] = MEDIAN(a, b, c);
    }
    for (int i = 0; i < size; i++) {
        const double *query = batch[i]->probe.query + first;
        float *to = e->queries + i * QUERY_SLICE_STEP;
        vec sizes = vec_splat(0);
        int64_t axis = 0;
        for (; axis + VEC_LANES <= n_axes; axis += VEC_LANES) {
            const vec offset = vec_sub(vec_load(query + axis), vec_load(centre + axis));
            sizes = vec_add(sizes, norm == KD_L2 ? vec_mul(offset, offset) : vec_abs(offset));
            vec_store_floats(to + axis, offset);
        }
        for (e->sizes[i] += sum_of_lanes(sizes); axis < n_axes; axis++) {
            const double offset = query[axis] - centre[axis];
            e->sizes[i] += norm == KD_L2 ? offset * offset : fabs(offset);
            to[axis] = (float)offset;
        }
    }
    memset(e->queries + size * QUERY_SLICE_STEP, 0,
           ESTIMATE_QUERIES * QUERY_SLICE_STEP * sizeof(float));
}

/* Estimates the value of every row of the strip, for every query. */
KERNEL void estimate_strip(scanner *s, active_query *const *batch, int size, strip where) {
    const estimate_room *e = &s->estimate_room;
    const kd_norm norm = batch[0]->probe.norm;
    const int64_t dims = s->rows.points.dims;
    for (int i = 0; i < size; i++) e->sizes[i] = 0;
    for (int b = 0; b < where.n_blocks; b++)
        e->present[b] = rows_of_block(s, where.first + b, e->rows + b * BLOCK);
    for (int64_t first = 0; first < dims; first += SLICE_AXES) {
        const int64_t n_axes = MIN(dims - first, SLICE_AXES);
        double centre[SLICE_AXES];
        round_queries(norm, e, batch, size, first, n_axes, centre);
        for (int b = 0; b < where.n_blocks; b++) {
            transpose_rows(&s->rows, e->rows + b * BLOCK, BLOCK, first, first + n_axes, s->columns);
            for (int64_t i = 0; i < n_axes * BLOCK; i += VEC_LANES)
                vec_store_floats(e->block + i,
                                 vec_sub(vec_load(s->columns + i), vec_splat(centre[i / BLOCK])));
            estimate_block(norm, e, size, n_axes, first == 0, e->sums + b * BLOCK);
            if (!keep_going(s, (size + ESTIMATE_SPEEDUP) * BLOCK * (n_axes + 8) / ESTIMATE_SPEEDUP))
                return;
        }
    }
}

/* One query's estimates of a strip. */
typedef struct {
    const float *sums;
    int n_blocks;
    bool squared;
    double relative, absolute; /* the margins */
} estimates;

/* A row within `distance` has a sum below this, or it is infinite and says nothing. */
ALWAYS_INLINE float sum_above(const estimates *found, double distance) {
    const double most = distance * (1 + found->relative) + found->absolute;
    const double sum = found->squared ? most * most : most;
    return sum < LARGEST_SUM ? (float)sum : INFINITY;
}

/* A row with a sum below this is within `distance`. */
ALWAYS_INLINE float sum_below(const estimates *found, double distance) {
    const double least = MAX(distance * (1 - found->relative) - found->absolute, 0);
    return (float)MIN(found->squared ? least * least : least, LARGEST_SUM);
}

INLINE uint32_t sums_below(const float *sums, float limit) {
    uint32_t mask = 0;
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += FLOAT_LANES)
        mask |= floats_lt(floats_load(sums + lane), floats_splat(limit)) << lane;
    return mask;
}

/* Chooses the rows with sums from `low` up to but not including `high`, and counts them. */
KERNEL int choose_rows(const estimate_room *e, const estimates *found, float low, float high) {
    int count = 0;
    for (int b = 0; b < found->n_blocks; b++) {
        const float *sums = found->sums + b * BLOCK;
        const uint32_t below = high < INFINITY ? sums_below(sums, high) : UINT32_MAX;
        const uint32_t mask = below & ~sums_below(sums, low) & e->present[b];
        for (int lane = 0; mask && lane < BLOCK; lane += INT_LANES)
            count += ints_pack(e->chosen + count, ints_load(e->rows + b * BLOCK + lane),
                               mask >> lane & leading_lanes(INT_LANES));
    }
    return count;
}

/* The sum of the given rank. Floats that are not negative are in the order of their bits. */
KERNEL float sum_at_rank(const estimate_room *e, const estimates *found, int64_t rank) {
    int32_t keys[ESTIMATE_ROWS];
    memcpy(keys, found->sums, (size_t)found->n_blocks * BLOCK * sizeof *keys);
    for (int b = 0; b < found->n_blocks; b++)
        for (int lane = count_bits(e->present[b]); lane < BLOCK; lane++)
            keys[b * BLOCK + lane] = INT32_MAX;
    const int32_t key = select_key(keys, found->n_blocks * BLOCK, rank, e->chosen).key;
    float sum;
    memcpy(&sum, &key, sizeof sum);
    return sum;
}

/* Offers query `i` of the batch the rows that its estimates cannot rule out. Returns false, having
 * offered none, if those are so many that measuring the whole strip is faster. */
KERNEL bool offer_estimated(scanner *s, active_query *q, int i, int n_blocks) {
    const estimate_room *e = &s->estimate_room;
    kd_collector *c = &q->collector;
    const double dims = (double)q->probe.dims;
    const bool squared = q->probe.norm == KD_L2;
    const double size = squared ? sqrt(e->sizes[i]) : e->sizes[i];
    if (!(size < LARGEST_SUM)) return false;
    const estimates found = {e->sums + i * ESTIMATE_STEP, n_blocks, squared,
                             (SLICE_AXES + dims / SLICE_AXES + 9) * 0x1p-23,
                             size * 0x1p-22 + dims * 0x1p-62};

    /* A count needs no distances, so it measures only the rows that might be on either side. */
    float low = c->question->goal == KD_COUNT ? sum_below(&found, collector_reach(c)) : 0;
    int count = choose_rows(e, &found, low, sum_above(&found, collector_reach(c)));
    /* The most promising rows go first, as on a shortlist. */
    const int64_t wanted = c->question->goal == KD_NEAREST ? rows_for_bound(q) : count;
    const bool in_two_steps = count > round_up(wanted, PICKED) + PICKED;
    float high = 0;
    if (in_two_steps) {
        const float sum = sum_at_rank(e, &found, wanted - 1);
        high = sum_above(&found, squared ? sqrt(sum) : sum);
        count = choose_rows(e, &found, 0, high);
    }
    if (3 * count > n_blocks * BLOCK + 2 * PICKED || high == INFINITY) return false;

    for (int b = 0; low > 0 && b < n_blocks; b++) {
        static const double zeros[BLOCK];
        const uint32_t mask = sums_below(found.sums + b * BLOCK, low) & e->present[b];
        if (mask) c->offer(c, zeros, mask, e->rows + b * BLOCK);
    }
    measure_rows(s, q, e->chosen, count);
    tighten_bound(c);
    if (in_two_steps)
        measure_rows(s, q, e->chosen,
                     choose_rows(e, &found, high, sum_above(&found, collector_reach(c))));
    return true;
}

#endif
