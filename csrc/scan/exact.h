/* Exact values from row-major points. The sum must run in axis order, so each row takes a lane. */
#define PICKED 8 /* scattered rows are measured this many at a time */
#define PICKED_VECTORS (PICKED / VEC_LANES)

ALWAYS_INLINE const void *point_at(const kd_points *points, int64_t row) {
    return (const char *)points->coordinates + row * points->dims * dtype_size(points->dtype);
}

INLINE vec load_axes(const void *point, kd_dtype dtype, int64_t axis) {
    return dtype == KD_FLOAT32 ? vec_load_floats((const float *)point + axis)
                               : vec_load((const double *)point + axis);
}

/* VEC_LANES axes of as many rows, an axis to a vector. */
INLINE void load_square(const void *const *rows, kd_dtype dtype, int64_t axis, vec *square) {
    UNROLL
    for (int i = 0; i < VEC_LANES; i++) square[i] = load_axes(rows[i], dtype, axis);
    vec_transpose(square);
}

INLINE vec load_axis(const void *const *rows, kd_dtype dtype, int64_t axis) {
    double some[VEC_LANES];
    UNROLL
    for (int lane = 0; lane < VEC_LANES; lane++)
        some[lane] = coordinate_at(rows[lane], dtype, axis);
    return vec_of(some);
}

INLINE void transpose_some(const void *const *rows, kd_dtype dtype, int64_t dims, double *columns,
                           int stride) {
    for (int64_t axis = 0; dims < VEC_LANES && axis < dims; axis++)
        vec_store(columns + axis * stride, load_axis(rows, dtype, axis));
    for (int64_t next = 0; dims >= VEC_LANES && next < dims; next += VEC_LANES) {
        int64_t axis = MIN(next, dims - VEC_LANES);
        vec square[VEC_LANES];
        load_square(rows, dtype, axis, square);
        UNROLL
        for (int i = 0; i < VEC_LANES; i++) vec_store(columns + (axis + i) * stride, square[i]);
    }
}

/* Copies `count` rows into `columns` axis by axis, as measure.h reads them. */
KERNEL void transpose_rows(const kd_points *points, const int32_t *rows, int count,
                           double *columns) {
    for (int lane = 0; lane < count; lane += VEC_LANES) {
        const void *some[VEC_LANES];
        UNROLL
        for (int i = 0; i < VEC_LANES; i++) some[i] = point_at(points, rows[lane + i]);
        if (points->dtype == KD_FLOAT32)
            transpose_some(some, KD_FLOAT32, points->dims, columns + lane, count);
        else
            transpose_some(some, KD_FLOAT64, points->dims, columns + lane, count);
    }
}

/* Whether k copies of the query precede `row`, so that no row from there on need be looked at. */
ALWAYS_INLINE bool is_settled(const kd_collector *c, int32_t row) {
    return c->bound == 0 && row > c->bound_row && c->norm != KD_L2_WIDE;
}

/* `rows` ascend. */
KERNEL void offer_columns(kd_collector *c, const kd_probe *probe, const double *columns,
                          uint32_t present, const int32_t *rows) {
    const kd_block block = {POINTS, BLOCK_VECTORS, KD_FLOAT64, columns};
    /* Worth a copy of the code in which the norm and the period are constant. */
    const kd_probe squares = {.norm = KD_L2, .dims = probe->dims, .query = probe->query};
    /* After the bound's own row a tie loses, which keeps piles of equal rows from the collector. */
    const double bound = double_of(bits_of(c->bound) - (rows[0] > c->bound_row && c->bound > 0));
    double values[BLOCK];
    uint32_t mask = probe->norm == KD_L2 && !probe->period ? measure(squares, block, bound, values)
                                                           : measure(*probe, block, bound, values);
    if (mask &= present) offer_measured(c, *probe, block, values, mask, rows);
}

INLINE vec add_square(vec sum, vec coordinates, double query) {
    vec offset = vec_sub(coordinates, vec_splat(query));
    return vec_add(sum, vec_mul(offset, offset));
}

/* Transposes in registers, which is twice as fast as going through memory. */
INLINE uint32_t measure_squares(const kd_points *points, kd_dtype dtype, const double *query,
                                const int32_t *rows, double bound, double *values) {
    const int64_t dims = points->dims;
    const void *picked[PICKED];
    vec sums[PICKED_VECTORS];
    UNROLL
    for (int i = 0; i < PICKED; i++) picked[i] = point_at(points, rows[i]);
    UNROLL
    for (int v = 0; v < PICKED_VECTORS; v++) sums[v] = vec_splat(0);
    int64_t axis = 0;
    for (; axis + VEC_LANES <= dims; axis += VEC_LANES) {
        UNROLL
        for (int v = 0; v < PICKED_VECTORS; v++) {
            vec square[VEC_LANES];
            load_square(picked + v * VEC_LANES, dtype, axis, square);
            UNROLL
            for (int i = 0; i < VEC_LANES; i++)
                sums[v] = add_square(sums[v], square[i], query[axis + i]);
        }
    }
    uint32_t mask = 0;
    UNROLL
    for (int v = 0; v < PICKED_VECTORS; v++) {
        for (int64_t last = axis; last < dims; last++)
            sums[v] =
                add_square(sums[v], load_axis(picked + v * VEC_LANES, dtype, last), query[last]);
        vec_store(values + v * VEC_LANES, sums[v]);
        mask |= vec_le(sums[v], vec_splat(bound)) << v * VEC_LANES;
    }
    return mask;
}

/* Measures and offers the first `count` of `rows`, which holds BLOCK valid row numbers. */
KERNEL void offer_picked(kd_collector *c, const kd_probe *probe, const kd_points *points,
                         const int32_t *rows, int count, double *columns) {
    double values[BLOCK] = {0};
    uint32_t mask = 0;
    for (int lane = 0; lane < count; lane += PICKED) {
        const int32_t *some = rows + lane;
        if (probe->norm != KD_L2) {
            transpose_rows(points, some, PICKED, columns);
            kd_block block = {POINTS, PICKED_VECTORS, KD_FLOAT64, columns};
            offer_block(c, *probe, block, leading_lanes(MIN(count - lane, PICKED)), some);
        } else if (points->dtype == KD_FLOAT32) {
            mask |= measure_squares(points, KD_FLOAT32, probe->query, some, c->bound, values + lane)
                    << lane;
        } else {
            mask |= measure_squares(points, KD_FLOAT64, probe->query, some, c->bound, values + lane)
                    << lane;
        }
    }
    if (mask &= leading_lanes(count)) c->offer(c, values, mask, rows);
}

/* Adds to the masks of lanes that have held only finite numbers, and some tiny one. */
INLINE void inspect_some(vec x, uint32_t *finite, uint32_t *tiny) {
    x = vec_abs(x);
    *finite &= vec_le(x, vec_splat(DBL_MAX));
    *tiny |= vec_le(x, vec_splat(TINY_COORDINATE)) & ~vec_le(x, vec_splat(0));
}

INLINE void widen_point(const kd_points *points, int64_t row, double *wide) {
    const void *point = point_at(points, row);
    const kd_dtype dtype = points->dtype;
    const int64_t dims = points->dims;
    int64_t axis = 0;
    for (; axis + VEC_LANES <= dims; axis += VEC_LANES)
        vec_store(wide + axis, load_axes(point, dtype, axis));
    for (; axis < dims; axis++) wide[axis] = coordinate_at(point, dtype, axis);
}

KERNEL kd_status inspect(const kd_points *points, int *has_tiny) {
    const int64_t size = points->count * points->dims;
    const void *all = points->coordinates;
    uint32_t finite = leading_lanes(VEC_LANES), tiny = 0, never_tiny = 0;
    int64_t i = 0;
    for (; points->dtype == KD_FLOAT32 && i + VEC_LANES <= size; i += VEC_LANES)
        inspect_some(load_axes(all, KD_FLOAT32, i), &finite, &never_tiny);
    for (; points->dtype == KD_FLOAT64 && i + VEC_LANES <= size; i += VEC_LANES)
        inspect_some(load_axes(all, KD_FLOAT64, i), &finite, &tiny);
    for (; i < size; i++)
        inspect_some(vec_splat(coordinate_at(all, points->dtype, i)), &finite, &tiny);
    if (tiny) *has_tiny = true;
    return finite == leading_lanes(VEC_LANES) ? KD_OK : KD_NOT_FINITE;
}
