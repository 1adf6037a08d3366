/* Rounding images to the levels that codes.h describes.
 *
 * A row's code is, for each chunk, a cell with its bias and then the cells of its levels. The bias
 * is the part of the chunk's sum that depends on one side alone. */

/* Adding this rounds to an integer, and leaves that in the low bits. */
#define ROUNDER 0x1.8p52

INLINE vec rounded(vec x) { return vec_sub(vec_add(x, vec_splat(ROUNDER)), vec_splat(ROUNDER)); }

typedef struct {
    vec per_step, lowest, highest;
} grid;

INLINE grid grid_of(const kd_codes *codes) {
    return (grid){vec_splat(1 / codes->step), vec_splat(-codes->middle), vec_splat(codes->middle)};
}

INLINE vec clamped_steps(grid g, vec coordinates, vec centre) {
    return vec_min(vec_max(vec_mul(vec_sub(coordinates, centre), g.per_step), g.lowest), g.highest);
}

/* From 0 to 255. An odd factor keeps whole numbers distinct modulo 256, and spreads fractions. */
INLINE vec hashed(vec coordinates) {
    vec whole = vec_add(vec_mul(coordinates, vec_splat(65521)), vec_splat(ROUNDER));
    vec low_byte = vec_and(whole, vec_splat(double_of(0xff)));
    return vec_sub(vec_or(low_byte, vec_splat(ROUNDER)), vec_splat(ROUNDER));
}

/* Rounds, and stores the results modulo the size of a cell. */
INLINE void store_cells(cell *to, vec x) {
    double wholes[VEC_LANES];
    uint64_t bits[VEC_LANES];
    vec_store(wholes, vec_add(x, vec_splat(ROUNDER)));
    memcpy(bits, wholes, sizeof bits);
    for (int lane = 0; lane < VEC_LANES; lane++) to[lane] = (cell)bits[lane];
}

/* Rows keep a + middle, since one factor of a product must be unsigned. Under KD_L2 queries keep
 * -b, and their bias takes middle * b back out. KD_L1 uses |a - b| = 2 max(a - b, 0) - a + b. */
INLINE vec chunk_bias(kd_norm norm, bool is_query, int middle, vec sum, vec squares) {
    if (norm != KD_L2) return vec_mul(sum, vec_splat(norm != KD_L1 ? 0 : is_query ? 1 : -1));
    vec half_rounding_up = vec_add(vec_mul(squares, vec_splat(0.5)), vec_splat(0.25));
    return vec_add(half_rounding_up, vec_mul(sum, vec_splat(is_query ? middle : 0)));
}

/* Encodes VEC_LANES images, given axis by axis, into cells that are BLOCK apart. A query's -b is
 * left 128 too high. Returns the rounding errors in steps. */
INLINE vec encode_columns(const kd_codes *codes, kd_norm norm, bool is_query, const double *columns,
                          cell *code) {
    const grid g = grid_of(codes);
    const int64_t dims = codes->dims, chunk_axes = codes->chunk_axes;
    const double *centre = codes->centre;
    const bool negated = is_query && norm == KD_L2;
    const double every_level = (cell)-1 / 255;
    const vec zero = vec_splat(0), sign = vec_splat(negated ? -1 : 1);
    const vec raise = vec_splat(every_level * (negated              ? 128
                                               : norm == KD_HAMMING ? 0
                                                                    : codes->middle));
    vec errors = zero;
    for (int64_t axis = 0; axis < dims;) {
        cell *bias = code;
        vec sum = zero, squares = zero;
        code += BLOCK;
        for (int64_t end = MIN(axis + chunk_axes, dims); axis < end; code += BLOCK) {
            vec packed = zero, cell_errors = zero;
            UNROLL
            for (int place = 0; place < CELL_LEVELS; place++, axis++) {
                if (axis >= end) break;
                vec x = vec_load(columns + axis * VEC_LANES);
                x = norm == KD_HAMMING ? hashed(x) : clamped_steps(g, x, vec_splat(centre[axis]));
                vec level = rounded(x), off = vec_sub(x, level);
                cell_errors =
                    vec_add(cell_errors, norm == KD_L2 ? vec_mul(off, off) : vec_abs(off));
                sum = vec_add(sum, level);
                squares = vec_add(squares, vec_mul(level, level));
                packed = vec_add(packed, vec_mul(level, vec_splat(1 << 8 * place)));
            }
            errors = vec_add(errors, cell_errors);
            store_cells(code, vec_add(vec_mul(packed, sign), raise));
        }
        store_cells(bias, chunk_bias(norm, is_query, codes->middle, sum, squares));
    }
    if (norm == KD_HAMMING) return zero;
    errors = norm == KD_L2 ? vec_sqrt(errors) : norm == KD_L1 ? errors : vec_splat(0.5);
    return vec_add(errors, vec_splat((double)dims * STEP_SLOP));
}

/* `columns` is room for VEC_LANES images. */
KERNEL void encode(const kd_codes *codes, bool is_query, const kd_points *images,
                   const int32_t *rows, double *columns, cell *code, double *errors) {
    transpose_rows(images, rows, VEC_LANES, columns);
    vec_store(errors, codes->norm == KD_L2
                          ? encode_columns(codes, KD_L2, is_query, columns, code)
                          : encode_columns(codes, codes->norm, is_query, columns, code));
}

/* Lane `lane` of an encoded query, as a tile reads it. */
INLINE void copy_query_code(const kd_codes *codes, const cell *lane, uint32_t *code) {
    const cell signs = codes->norm == KD_L2 ? (cell)0x80808080 : 0;
    const int64_t n_cells = codes->n_cells, chunk_cells = codes->chunk_axes / CELL_LEVELS + 1;
    for (int64_t i = 0; i < n_cells; i++) code[i] = repeatable(lane[i * BLOCK] ^ signs);
    for (int64_t i = 0; i < n_cells; i += chunk_cells) code[i] = repeatable(lane[i * BLOCK]);
}

INLINE kd_status fill_blocks(const kd_codes *codes, const kd_points *images, int64_t first_row,
                             double *worst) {
    double *columns = malloc((size_t)codes->dims * VEC_LANES * sizeof(double));
    if (!columns) return KD_NO_MEMORY;
    for (int64_t row = 0; row < images->count; row += BLOCK) {
        int64_t place = (first_row + row) / BLOCK * codes->scatter % codes->n_blocks;
        codes->first_rows[place] = (int32_t)(first_row + row);
        int32_t rows[BLOCK];
        double errors[BLOCK];
        for (int i = 0; i < BLOCK; i++) {
            /* Any rows can pad the last block, but copies of one would mislead rough_cut. */
            int64_t source = row + row_of_cell(i);
            rows[i] = (int32_t)(source < images->count ? source : source % images->count);
        }
        for (int i = 0; i < BLOCK; i += VEC_LANES)
            encode(codes, false, images, rows + i, columns, (cell *)block_at(codes, place) + i,
                   errors + i);
        double largest = *worst;
        for (int i = 0; i < BLOCK; i++) largest = MAX(largest, errors[i]);
        *worst = largest;
    }
    free(columns);
    return KD_OK;
}

/* Writes a point's levels `by_row`, and returns their rounding error in steps. The last vector may
 * overlap the one before, which can only add to the error. */
KERNEL double encode_by_row(const kd_codes *codes, const kd_points *points, int64_t row,
                            uint8_t *levels) {
    const grid g = grid_of(codes);
    const int64_t dims = codes->dims;
    const double *centre = codes->centre;
    const kd_dtype dtype = points->dtype;
    const void *point = point_at(points, row);
    vec errors = vec_splat(0);
    memset(levels + codes->row_bytes - CACHE_LINE, 0, CACHE_LINE);
    for (int64_t next = 0; next < dims; next += VEC_LANES) {
        int64_t axis = MIN(next, dims - VEC_LANES);
        vec x = clamped_steps(g, load_axes(point, dtype, axis), vec_load(centre + axis));
        vec level = rounded(x), off = vec_sub(x, level);
        errors = vec_add(errors, vec_mul(off, off));
        vec_store_levels(levels + axis, vec_add(level, g.highest));
    }
    double lanes[VEC_LANES], sum = 0;
    vec_store(lanes, errors);
    for (int lane = 0; lane < VEC_LANES; lane++) sum += lanes[lane];
    return sqrt(sum) + (double)dims * STEP_SLOP;
}

KERNEL kd_status fill(const kd_codes *codes, const kd_points *images, int64_t first_row,
                      double *worst) {
    *worst = 0;
    if (!codes->by_row) return fill_blocks(codes, images, first_row, worst);
    for (int64_t row = 0; row < images->count; row++) {
        double error = encode_by_row(codes, images, row, row_levels(codes, first_row + row));
        *worst = MAX(*worst, error);
    }
    return KD_OK;
}

KERNEL void clamp(const kd_codes *codes, const kd_points *points, float *clamped) {
    const grid g = grid_of(codes);
    const int64_t dims = codes->dims;
    const double *centre = codes->centre;
    const kd_dtype dtype = points->dtype;
    for (int64_t row = 0; row < points->count; row++, clamped += dims) {
        const void *point = point_at(points, row);
        for (int64_t next = 0; next < dims; next += VEC_LANES) {
            int64_t axis = MIN(next, dims - VEC_LANES);
            vec_store_floats(clamped + axis, clamped_steps(g, load_axes(point, dtype, axis),
                                                           vec_load(centre + axis)));
        }
    }
}
