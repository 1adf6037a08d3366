/* Selecting from precomputed distances, for one instruction set.
 *
 * Parameters: KERNELS, the name of the table to export; those of simd/simd.h. */
#include "collect/collect.h"
#include "collect/consecutive.h"
#include "precomputed/precomputed.h"

#define DISTANCES_AHEAD 256

/* Offers a block of distances. Returns false if one is negative or not finite. */
INLINE bool offer_given(kd_collector *c, kd_block given, int64_t first, int64_t size,
                        const int32_t *listed) {
    vec loaded[BLOCK_VECTORS], lowest = vec_splat(INFINITY), total = vec_splat(0);
    EACH(v, BLOCK_VECTORS) {
        loaded[v] = block_vector(given, v);
        lowest = vec_min(lowest, loaded[v]);
        total = vec_add(total, vec_sub(loaded[v], loaded[v])); /* NaN unless all are finite */
    }
    if (UNLIKELY(vec_le(vec_splat(0), vec_add(lowest, total)) != leading_lanes(VEC_LANES)))
        return false;
    if (!vec_le(lowest, vec_splat(c->bound))) return true;
    double values[BLOCK];
    int32_t rows[BLOCK] = {0};
    uint32_t mask = 0;
    EACH(v, BLOCK_VECTORS) {
        vec_store(values + v * VEC_LANES, vec_abs(loaded[v])); /* turns -0 into 0 */
        mask |= vec_le(loaded[v], vec_splat(c->bound)) << v * VEC_LANES;
    }
    if (listed)
        memcpy(rows, listed + first, (size_t)size * sizeof *rows);
    else
        count_rows_from(first, rows);
    if (mask &= leading_lanes((size_t)size)) c->offer(c, values, mask, rows);
    return true;
}

/* Offers `count` distances, to the listed rows or else to rows 0, 1, 2... */
INLINE bool offer_distances(kd_collector *c, const void *distances, kd_dtype dtype,
                            const int32_t *listed, int64_t count) {
    int64_t first = 0;
    for (; first + BLOCK <= count; first += BLOCK) {
        const char *block = (const char *)distances + first * dtype_size(dtype);
        for (size_t offset = 0; offset < BLOCK * dtype_size(dtype); offset += CACHE_LINE)
            PREFETCH(block + DISTANCES_AHEAD * dtype_size(dtype) + offset);
        kd_block given = {POINTS, BLOCK_VECTORS, dtype, block};
        if (!offer_given(c, given, first, BLOCK, listed)) return false;
    }
    double rest[BLOCK] = {0};
    for (int64_t i = first; i < count; i++) rest[i - first] = coordinate_at(distances, dtype, i);
    kd_block given = {POINTS, BLOCK_VECTORS, KD_FLOAT64, rest};
    return offer_given(c, given, first, count - first, listed);
}

/* Reads the `matrix`, or if that is NULL the `graph`. */
KERNEL kd_status select_nearest(const kd_question *question, const kd_points *matrix,
                                const kd_sparse_rows *graph, int64_t n_rows, int64_t start,
                                int64_t stop, kd_poll *poll) {
    kd_collector c;
    collector_open(&c, question, n_rows, poll, NULL);
    for (int64_t query = start; query < stop && c.status == KD_OK; query++) {
        collector_begin(&c, query, KD_L1);
        int64_t count = n_rows;
        bool valid;
        if (!matrix) {
            const intptr_t first = graph->indptr[query];
            count = graph->indptr[query + 1] - first;
            valid = offer_distances(&c, graph->values + first, KD_FLOAT64, graph->columns + first,
                                    count);
        } else if (matrix->dtype == KD_FLOAT32) {
            const float *row = (const float *)matrix->coordinates + query * n_rows;
            valid = offer_distances(&c, row, KD_FLOAT32, NULL, count);
        } else {
            const double *row = (const double *)matrix->coordinates + query * n_rows;
            valid = offer_distances(&c, row, KD_FLOAT64, NULL, count);
        }
        if (!valid) c.status = KD_NOT_FINITE;
        if (c.status == KD_OK) collector_finish(&c, false);
        if (interrupted(poll, count + BLOCK)) c.status = KD_INTERRUPTED;
    }
    return collector_close(&c);
}

const kd_precomputed_kernels KERNELS = {select_nearest};
