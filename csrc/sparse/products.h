/* From dot products to offers.
 *
 * With S = |q|^2 + |x|^2 and at most n entries in a vector, the float64 value of S - 2 q.x is
 * within (2n + 2) u S of the squared distance, where u = 2^-53: each norm is off by at most n u of
 * itself, and 2 q.x by n u 2|q||x| <= n u S. Where that value is at least S / 4, under two bits
 * have cancelled and it stands. A closer pair is measured again by subtracting first, which is
 * within another (4n + 6) u S, so a row is at 0 from itself and near-duplicates keep their order.
 * Only such pairs as may beat the bound after allowing 8 (n + 2) u S are looked at. */

/* One column of a query, and what is left of its list. */
typedef struct {
    double weight;
    int64_t next, end;
} list_cursor;

typedef struct {
    double weight;
    int64_t offset; /* within a block of the panel */
} panel_term;

typedef struct {
    kd_collector collector;
    const kd_inverted *index;
    kd_poll *poll;

    sparse_vector vector;
    kd_unit_divisors divisors;
    double squared_norm, shrink; /* shrink is 1 less the allowance above */
    bool has_tiny;

    list_cursor *lists;
    panel_term *terms;
    int64_t n_lists, n_terms, n_postings, capacity;
} sparse_query;

/* Finds the exact values of the lanes in `mask`, and offers those within the bound. */
KERNEL void offer_survivors(sparse_query *q, const double *dots, const double *squared_norms,
                            uint32_t mask, const int32_t *rows) {
    kd_collector *c = &q->collector;
    double values[BLOCK];
    uint32_t sound = 0, near = 0;
    UNROLL
    for (int lane = 0; lane < BLOCK; lane += VEC_LANES) {
        vec sum = vec_add(vec_load(squared_norms + lane), vec_splat(q->squared_norm));
        vec dot = vec_load(dots + lane), value = vec_sub(sum, vec_add(dot, dot));
        vec_store(values + lane, value);
        sound |= (vec_le(vec_mul(sum, vec_splat(0.25)), value) & vec_le(vec_splat(TINY_SUM), value))
                 << lane;
        near |= vec_le(value, vec_splat(c->bound)) << lane;
    }
    for (uint32_t left = c->norm == KD_L2 ? mask & ~sound : mask; left; left &= left - 1) {
        int lane = lowest_bit(left);
        if (sound >> lane & 1) {
            values[lane] = wide_value(values[lane], 1);
        } else {
            sparse_vector row = indexed_row(q->index, rows[lane]);
            values[lane] = kd_subtracted_squares(q->vector, row, c->norm);
            q->poll->work += 8 * (q->vector.size + row.size);
        }
        near = (near & ~(1u << lane)) | (uint32_t)(values[lane] <= c->bound) << lane;
    }
    if (mask & near) c->offer(c, values, mask & near, rows);
}

/* The lanes that may be within the bound. NaN always may. */
INLINE uint32_t survivors(const sparse_query *q, const vec *dots, const double *squared_norms) {
    const kd_collector *c = &q->collector;
    if (c->norm != KD_L2 || c->bound == INFINITY) return UINT32_MAX;
    /* The test, rearranged to leave one product and one difference a lane. The slack covers
     * underflow, and turns "above" into "at least". */
    double slack = TINY_SUM + c->bound * 0x1p-50;
    vec limit = vec_splat((c->bound + slack - q->squared_norm * q->shrink) / 2);
    vec half = vec_splat(q->shrink / 2);
    uint32_t beyond = 0;
    UNROLL
    for (int v = 0; v < BLOCK_VECTORS; v++) {
        vec lower = vec_sub(vec_mul(vec_load(squared_norms + v * VEC_LANES), half), dots[v]);
        beyond |= vec_le(limit, lower) << v * VEC_LANES;
    }
    return ~beyond;
}

/* Offers up to BLOCK scattered rows. Both arrays hold BLOCK. */
INLINE void offer_scattered(sparse_query *q, const int32_t *rows, const double *dots,
                            int64_t count) {
    double squared_norms[BLOCK];
    vec loaded[BLOCK_VECTORS];
    for (int lane = 0; lane < BLOCK; lane++)
        squared_norms[lane] = lane < count ? q->index->squared_norms[rows[lane]] : 0;
    for (int v = 0; v < BLOCK_VECTORS; v++) loaded[v] = vec_load(dots + v * VEC_LANES);
    uint32_t mask = survivors(q, loaded, squared_norms) & first_lanes(count);
    if (mask) offer_survivors(q, dots, squared_norms, mask, rows);
    if (interrupted(q->poll, 8 * BLOCK)) q->collector.status = KD_INTERRUPTED;
}
