/* Dot products with every row, for queries that share a column with many of them.
 *
 * Queries go in teams, so that a block of the panel is fetched once for all. */

#ifndef TEAM
#define TEAM 16
#endif
#ifndef TILE
#define TILE 2048 /* rows; a team's sums for them stay in the second-level cache */
#endif

/* A query's share of the sums. The padding spreads the shares over the cache's sets. */
ALWAYS_INLINE int64_t sums_stride(const kd_inverted *index) {
    return MIN(index->rows.count / BLOCK * BLOCK, TILE) + BLOCK;
}

/* Adds the query's postings for rows `first` up to `end` to `sums`. */
INLINE void add_postings(sparse_query *q, int64_t first, int64_t end, double *sums) {
    const int32_t *rows = q->index->posted_rows;
    const double *values = q->index->posted_values;
    for (list_cursor *list = q->lists; list < q->lists + q->n_lists; list++) {
        const double weight = list->weight;
        int64_t next = list->next, last = list->end;
        for (; next < last && rows[next] < end; next++)
            sums[rows[next] - first] += weight * values[next];
        q->poll->work += next - list->next + 1;
        list->next = next;
    }
}

/* Completes a block's sums from the panel, offers its rows, and leaves the sums at 0. */
INLINE void finish_block(sparse_query *q, int64_t first, double *sums) {
    const kd_inverted *index = q->index;
    const double *panel = index->panel + first * index->panel_width;
    vec dots[BLOCK_VECTORS];
    UNROLL
    for (int v = 0; v < BLOCK_VECTORS; v++) {
        dots[v] = vec_load(sums + v * VEC_LANES);
        vec_store(sums + v * VEC_LANES, vec_splat(0));
    }
    for (const panel_term *term = q->terms; term < q->terms + q->n_terms; term++) {
        const double *column = panel + term->offset;
        vec weight = vec_splat(term->weight);
        UNROLL
        for (int v = 0; v < BLOCK_VECTORS; v++)
            dots[v] = vec_add(dots[v], vec_mul(weight, vec_load(column + v * VEC_LANES)));
    }
    uint32_t mask = survivors(q, dots, index->squared_norms + first);
    if (!(mask &= first_lanes(index->rows.count - first))) return;
    double stored[BLOCK];
    int32_t rows[BLOCK];
    UNROLL
    for (int v = 0; v < BLOCK_VECTORS; v++) vec_store(stored + v * VEC_LANES, dots[v]);
    count_rows_from(first, rows);
    offer_survivors(q, stored, index->squared_norms + first, mask, rows);
}

/* `sums` is zero on entry, and again on return unless the sweep was interrupted. */
KERNEL kd_status sweep(sparse_query *team, int size, double *sums) {
    const kd_inverted *index = team->index;
    const int64_t stride = sums_stride(index);
    int64_t work_a_block = 0;
    for (int i = 0; i < size; i++) work_a_block += (team[i].n_terms + 4) * BLOCK_VECTORS;
    for (int64_t tile = 0; tile < index->rows.count; tile += TILE) {
        int64_t end = MIN(tile + TILE, index->rows.count);
        for (int i = 0; i < size; i++) add_postings(team + i, tile, end, sums + i * stride);
        for (int64_t first = tile; first < end; first += BLOCK) {
            for (int i = 0; i < size; i++)
                finish_block(team + i, first, sums + i * stride + (first - tile));
            if (interrupted(team->poll, work_a_block)) return KD_INTERRUPTED;
        }
    }
    return KD_OK;
}
