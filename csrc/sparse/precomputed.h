/* Answering from distances that are given. */

/* Offers `count` distances, to the listed rows or else to rows 0, 1, 2... */
INLINE void offer_distances(kd_collector *c, const void *distances, kd_dtype dtype,
                            const int32_t *listed, int64_t count) {
    double values[BLOCK] = {0};
    int32_t rows[BLOCK] = {0};
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t size = MIN(count - first, BLOCK);
        kd_group group = {POINTS, BLOCK_VECTORS, dtype,
                          (const char *)distances + first * dtype_size(dtype)};
        if (size < BLOCK) {
            for (int lane = 0; lane < size; lane++)
                values[lane] = coordinate_at(group.coordinates, dtype, lane);
            group = (kd_group){POINTS, BLOCK_VECTORS, KD_FLOAT64, values};
        }
        /* A distance is its own L1 distance from 0, which also turns -0 into 0. */
        const double origin = 0;
        kd_probe probe = {.norm = KD_L1, .dims = 1, .query = &origin};
        uint32_t mask = measure(probe, group, c->bound, values) & first_lanes(size);
        if (!mask) continue;
        if (listed)
            memcpy(rows, listed + first, (size_t)size * sizeof *rows);
        else
            count_rows_from(first, rows);
        c->offer(c, values, mask, rows);
    }
}

/* Reads the `matrix`, or if that is NULL the `graph`. */
KERNEL kd_status select_nearest(const kd_question *question, const kd_points *matrix,
                                const kd_sparse_rows *graph, int64_t n_rows, int64_t start,
                                int64_t stop, kd_poll *poll) {
    kd_collector c;
    collector_open(&c, question, n_rows);
    for (int64_t query = start; query < stop && c.status == KD_OK; query++) {
        collector_begin(&c, query, KD_L1);
        int64_t count = n_rows;
        if (matrix) {
            size_t offset = (size_t)(query * n_rows) * dtype_size(matrix->dtype);
            offer_distances(&c, (const char *)matrix->coordinates + offset, matrix->dtype, NULL,
                            count);
        } else {
            sparse_vector edges = vector_at(graph, query, NULL);
            offer_distances(&c, edges.values, KD_FLOAT64, edges.columns, count = edges.size);
        }
        if (c.status == KD_OK) collector_finish(&c, false);
        if (interrupted(poll, count + BLOCK)) c.status = KD_INTERRUPTED;
    }
    return collector_close(&c, poll);
}
