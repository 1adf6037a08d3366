/* Reading rows, which are stored one after another, into vectors of float64. */
#ifndef KD_SCAN_ROWS_H
#define KD_SCAN_ROWS_H

#include "collect/sort.h"
#include "metric/probe.h"
#include "scan/scan.h"
#include "simd/scan.h"

ALWAYS_INLINE const void *point_at(const kd_points *points, int64_t row) {
    return (const char *)points->coordinates + row * points->dims * dtype_size(points->dtype);
}

INLINE double sum_of_lanes(vec a) {
    double lanes[VEC_LANES], sum = 0;
    vec_store(lanes, a);
    for (int lane = 0; lane < VEC_LANES; lane++) sum += lanes[lane];
    return sum;
}

INLINE double largest_lane(vec a) { return -vec_first(vec_lowest(vec_sub(vec_splat(0), a))); }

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

INLINE void prefetch_bytes(const void *start, int64_t size) {
    for (int64_t offset = 0; offset < size; offset += CACHE_LINE)
        PREFETCH((const char *)start + offset);
}

/* The hardware follows a long row once it has been started. */
INLINE void prefetch_point(const kd_points *points, int32_t row) {
    const int64_t size = MIN(points->dims * (int64_t)dtype_size(points->dtype), 8 * CACHE_LINE);
    prefetch_bytes(point_at(points, row), size);
    PREFETCH((const char *)point_at(points, row) + size - 1);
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

/* See kd_scan_inspect. */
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

/* The `i`-th of a sequence of rows from all over the matrix. Multiples of the golden section spread
 * evenly, without falling in with any period of the data. */
ALWAYS_INLINE int32_t sampled_row(int64_t n_rows, int64_t i) {
    double place = (double)i * 0.6180339887498949;
    return (int32_t)((place - floor(place)) * (double)n_rows);
}

#endif
