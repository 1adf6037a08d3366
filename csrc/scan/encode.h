/* Rounding points to the levels that codes.h describes.
 *
 * A row's code is, for each span, an element with its bias and then the elements of its levels. The
 * bias is the part of the span's sum that depends on one side alone. */
#ifndef KD_SCAN_ENCODE_H
#define KD_SCAN_ENCODE_H

#include "scan/codes.h"
#include "scan/rows.h"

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

/* Rounds, and stores the results modulo 2^32 with the `signs` flipped. */
INLINE void store_elements(uint32_t *to, vec x, uint32_t signs) {
    double wholes[VEC_LANES];
    uint64_t bits[VEC_LANES];
    vec_store(wholes, vec_add(x, vec_splat(ROUNDER)));
    memcpy(bits, wholes, sizeof bits);
    for (int lane = 0; lane < VEC_LANES; lane++) to[lane] = (uint32_t)bits[lane] ^ signs;
}

/* Under KD_L2 a query keeps -b. One factor of a product of bytes must be unsigned, so those rows
 * keep a + middle, and the query's bias takes middle * b back out. KD_L1 keeps both unsigned, and
 * uses |a - b| = 2 max(a - b, 0) - a + b. */
INLINE vec span_bias(const kd_codes *codes, bool is_query, vec sum, vec squares) {
    if (codes->norm != KD_L2)
        return vec_mul(sum, vec_splat(codes->norm != KD_L1 ? 0 : is_query ? 1 : -1));
    vec half_rounding_up = vec_add(vec_mul(squares, vec_splat(0.5)), vec_splat(0.25));
    double raised = is_query && codes->layout == KD_BYTES ? codes->middle : 0;
    return vec_add(half_rounding_up, vec_mul(sum, vec_splat(raised)));
}

/* Encodes VEC_LANES points from [axis][lane] to [element][lane], and returns their errors. */
INLINE vec encode_columns(const kd_codes *codes, kd_layout layout, kd_norm norm, bool is_query,
                          const double *columns, uint32_t *code) {
    const grid g = grid_of(codes);
    const int64_t dims = codes->dims, span_axes = codes->span_axes;
    const double *centre = codes->centre;
    const int level_bits = layout == KD_FINE ? 16 : 8;
    const uint32_t in_every_level = layout == KD_FINE ? 0x10001 : (element)-1 / 255;
    /* A signed level is packed half its range too high, which flipping its top bit undoes. */
    const bool negated = is_query && norm == KD_L2;
    const uint32_t signs = negated || layout == KD_FINE ? in_every_level << (level_bits - 1) : 0;
    const uint32_t raise =
        signs || norm == KD_HAMMING ? signs : in_every_level * (uint32_t)codes->middle;
    const vec zero = vec_splat(0), sign = vec_splat(negated ? -1 : 1);
    vec errors = zero;
    for (int64_t axis = 0; axis < dims;) {
        uint32_t *bias = code;
        vec sum = zero, squares = zero;
        code += VEC_LANES;
        for (int64_t end = MIN(axis + span_axes, dims); axis < end; code += VEC_LANES) {
            vec packed = zero, element_errors = zero;
            UNROLL
            for (int place = 0; place < levels_per_element(layout); place++, axis++) {
                if (axis >= end) break;
                vec x = vec_load(columns + axis * VEC_LANES);
                x = norm == KD_HAMMING ? hashed(x) : clamped_steps(g, x, vec_splat(centre[axis]));
                vec level = rounded(x), off = vec_sub(x, level);
                element_errors =
                    vec_add(element_errors, norm == KD_L2 ? vec_mul(off, off) : vec_abs(off));
                sum = vec_add(sum, level);
                squares = vec_add(squares, vec_mul(level, level));
                packed = vec_add(packed, vec_mul(level, vec_splat(1 << level_bits * place)));
            }
            errors = vec_add(errors, element_errors);
            store_elements(code, vec_add(vec_mul(packed, sign), vec_splat(raise)), signs);
        }
        store_elements(bias, span_bias(codes, is_query, sum, squares), 0);
    }
    if (norm == KD_HAMMING) return zero;
    errors = norm == KD_L2 ? vec_sqrt(errors) : norm == KD_L1 ? errors : vec_splat(0.5);
    return vec_add(errors, vec_splat((double)dims * STEP_MARGIN));
}

/* Room to encode VEC_LANES points: their columns, and then their elements. */
ALWAYS_INLINE size_t encoding_bytes(int64_t dims) {
    return (size_t)dims * VEC_LANES * (sizeof(double) + 2 * sizeof(uint32_t));
}

/* Returns the elements, by [element][lane]. */
KERNEL const uint32_t *encode(const kd_codes *codes, bool is_query, const kd_rows *source,
                              const int32_t *rows, double *room, double *errors) {
    uint32_t *code = (uint32_t *)(room + codes->dims * VEC_LANES);
    transpose_rows(source, rows, VEC_LANES, 0, codes->dims, room);
    if (codes->layout == KD_FINE)
        vec_store(errors, encode_columns(codes, KD_FINE, KD_L2, is_query, room, code));
    else if (codes->norm == KD_L2)
        vec_store(errors, encode_columns(codes, KD_BYTES, KD_L2, is_query, room, code));
    else
        vec_store(errors, encode_columns(codes, KD_BYTES, codes->norm, is_query, room, code));
    return code;
}

/* One lane of the elements, as a tile reads a query. */
INLINE void copy_query_code(const kd_codes *codes, const uint32_t *lane, uint32_t *code) {
    const bool fine = codes->layout == KD_FINE;
    for (int64_t i = 0, n_elements = codes->n_elements; i < n_elements; i++)
        code[i] = fine ? lane[i * VEC_LANES] : repeatable((element)lane[i * VEC_LANES]);
}

/* All lanes of the elements, into a block from position `first`. */
INLINE void copy_row_codes(const kd_codes *codes, const uint32_t *lanes, uint8_t *block,
                           int first) {
    const int size = element_bytes(codes->layout);
    block += first * size;
    for (int64_t left = codes->n_elements; left;
         left--, lanes += VEC_LANES, block += BLOCK * size) {
        element narrowed[VEC_LANES];
        for (int lane = 0; lane < VEC_LANES; lane++) narrowed[lane] = (element)lanes[lane];
        if (size == sizeof(element))
            memcpy(block, narrowed, sizeof narrowed);
        else
            memcpy(block, lanes, VEC_LANES * sizeof *lanes);
    }
}

/* Writes the `levels` of a block of rows, and returns their largest rounding error. */
KERNEL double encode_block(const kd_codes *codes, const kd_rows *source, const int32_t *rows,
                           uint8_t *levels, double *room) {
    int32_t by_element[BLOCK];
    double errors[BLOCK], worst = 0;
    for (int i = 0; i < BLOCK; i++) by_element[i] = rows[row_of_element(i)];
    for (int i = 0; i < BLOCK; i += VEC_LANES)
        copy_row_codes(codes, encode(codes, false, source, by_element + i, room, errors + i),
                       levels, i);
    for (int i = 0; i < BLOCK; i++) worst = MAX(worst, errors[i]);
    return worst;
}

/* Writes a point's levels KD_BY_ROW, and returns their rounding error in steps. It also stores the
 * point in `clamped`, in steps and not yet rounded. The last vector may overlap the one before,
 * which can only add to the error. `room` holds one row. */
KERNEL double encode_by_row(const kd_codes *codes, const kd_rows *source, int64_t row,
                            uint8_t *levels, float *clamped, double *room) {
    const grid g = grid_of(codes);
    const int64_t dims = codes->dims;
    const double *centre = codes->centre;
    const kd_points point = read_row(source, row, room);
    vec errors = vec_splat(0);
    memset(levels + codes->row_bytes - CACHE_LINE, 0, CACHE_LINE);
    for (int64_t next = 0; next < dims; next += VEC_LANES) {
        int64_t axis = MIN(next, dims - VEC_LANES);
        vec x = clamped_steps(g, load_axes(point.coordinates, point.dtype, axis),
                              vec_load(centre + axis));
        vec level = rounded(x), off = vec_sub(x, level);
        errors = vec_add(errors, vec_mul(off, off));
        vec_store_floats(clamped + axis, x);
        vec_store_levels(levels + axis, vec_add(level, g.highest));
    }
    return sqrt(sum_of_lanes(errors)) + (double)dims * STEP_MARGIN;
}

#endif
