/* Exact values from row-major points. The sum must run in axis order, so each row takes a lane. */
#define PICKED 8 /* scattered rows are measured this many at a time */

/* Four axes of four rows, an axis to a vector. */
INLINE void load_square(const void *const *rows, kd_dtype dtype, int64_t axis, vec *square) {
    UNROLL
    for (int i = 0; i < VEC_LANES; i++)
        square[i] = dtype == KD_FLOAT32 ? vec_load_floats((const float *)rows[i] + axis)
                                        : vec_load((const double *)rows[i] + axis);
    vec_transpose(square);
}

INLINE vec load_axis(const void *const *rows, kd_dtype dtype, int64_t axis) {
    double some[VEC_LANES];
    UNROLL
    for (int lane = 0; lane < VEC_LANES; lane++)
        some[lane] = coordinate_at(rows[lane], dtype, axis);
    return vec_of(some);
}

/* Copies `count` rows into `columns` axis by axis, as measure.h reads them. */
KERNEL void transpose_rows(const kd_points *points, const int32_t *rows, int count,
                           double *columns) {
    const kd_dtype dtype = points->dtype;
    const int64_t dims = points->dims;
    for (int lane = 0; lane < count; lane += VEC_LANES) {
        const void *four[VEC_LANES];
        for (int i = 0; i < VEC_LANES; i++) four[i] = point_at(points, rows[lane + i]);
        int64_t axis = 0;
        for (vec square[VEC_LANES]; axis + VEC_LANES <= dims; axis += VEC_LANES) {
            load_square(four, dtype, axis, square);
            UNROLL
            for (int i = 0; i < VEC_LANES; i++)
                vec_store(columns + (axis + i) * count + lane, square[i]);
        }
        for (; axis < dims; axis++)
            vec_store(columns + axis * count + lane, load_axis(four, dtype, axis));
    }
}

KERNEL void offer_columns(kd_collector *c, kd_probe probe, const double *columns, uint32_t present,
                          const int32_t *rows) {
    kd_group group = {POINTS, BLOCK_VECTORS, KD_FLOAT64, columns};
    if (probe.norm == KD_L2 && !probe.period) /* worth a copy in which both are constant */
        offer_block(c, (kd_probe){.norm = KD_L2, .dims = probe.dims, .query = probe.query}, group,
                    present, rows);
    else
        offer_block(c, probe, group, present, rows);
}

INLINE vec add_square(vec sum, vec coordinates, double query) {
    vec offset = vec_sub(coordinates, vec_splat(query));
    return vec_add(sum, vec_mul(offset, offset));
}

/* Transposes in registers, which is twice as fast as going through memory. */
INLINE uint32_t measure_squares(const kd_points *points, kd_dtype dtype, const double *query,
                                const int32_t *rows, double bound, double *values) {
    const void *picked[PICKED];
    for (int i = 0; i < PICKED; i++) picked[i] = point_at(points, rows[i]);
    vec first = vec_splat(0), last = first;
    int64_t axis = 0;
    for (; axis + VEC_LANES <= points->dims; axis += VEC_LANES) {
        vec square[VEC_LANES];
        load_square(picked, dtype, axis, square);
        UNROLL
        for (int i = 0; i < VEC_LANES; i++) first = add_square(first, square[i], query[axis + i]);
        load_square(picked + VEC_LANES, dtype, axis, square);
        UNROLL
        for (int i = 0; i < VEC_LANES; i++) last = add_square(last, square[i], query[axis + i]);
    }
    for (; axis < points->dims; axis++) {
        first = add_square(first, load_axis(picked, dtype, axis), query[axis]);
        last = add_square(last, load_axis(picked + VEC_LANES, dtype, axis), query[axis]);
    }
    vec_store(values, first);
    vec_store(values + VEC_LANES, last);
    return vec_le(first, vec_splat(bound)) | vec_le(last, vec_splat(bound)) << VEC_LANES;
}

/* Measures and offers the first `count` of `rows`, which holds BLOCK valid row numbers. */
KERNEL void offer_picked(kd_collector *c, const kd_probe *probe, const kd_points *points,
                         const int32_t *rows, int count, double *columns) {
    if (probe->norm != KD_L2) {
        transpose_rows(points, rows, PICKED, columns);
        kd_group group = {POINTS, PICKED / VEC_LANES, KD_FLOAT64, columns};
        offer_block(c, *probe, group, first_bits(count), rows);
        return;
    }
    double values[BLOCK] = {0};
    uint32_t mask = points->dtype == KD_FLOAT32
                        ? measure_squares(points, KD_FLOAT32, probe->query, rows, c->bound, values)
                        : measure_squares(points, KD_FLOAT64, probe->query, rows, c->bound, values);
    if (mask &= first_bits(count)) c->offer(c, values, mask, rows);
}

KERNEL kd_status inspect(const kd_points *points, int *has_tiny) {
    const int64_t size = points->count * points->dims;
    int64_t tiny = 0, not_finite = 0;
    if (points->dtype == KD_FLOAT32) {
        const float *all = points->coordinates;
        int32_t found = 0;
        for (int64_t i = 0; i < size; i++) found |= !(fabsf(all[i]) <= FLT_MAX);
        not_finite = found;
    } else {
        const double *all = points->coordinates;
        for (int64_t i = 0; i < size; i++) {
            int64_t magnitude = (int64_t)(bits_of(all[i]) & INT64_MAX);
            tiny |= (magnitude > 0) & (magnitude < (int64_t)bits_of(TINY_COORDINATE));
            not_finite |= magnitude >= (int64_t)bits_of(INFINITY);
        }
    }
    if (tiny) *has_tiny = true;
    return not_finite ? KD_NOT_FINITE : KD_OK;
}
