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

INLINE vec load_axes(const void *point, kd_dtype dtype, int64_t axis) {
    return dtype == KD_FLOAT32 ? vec_load_floats((const float *)point + axis)
                               : vec_load((const double *)point + axis);
}

#define PICKED 8       /* scattered rows are read this many at a time, */
#define SLICE_AXES 256 /* and their images are made in slices that stay in the cache */

ALWAYS_INLINE int64_t stored_at(const kd_rows *source, int64_t row) {
    return source->places ? source->places[row] : row;
}

ALWAYS_INLINE kd_rows plain_rows(kd_points points) { return (kd_rows){.points = points}; }

/* Consecutive axes of up to PICKED rows. */
typedef struct {
    const void *rows[PICKED];
    kd_dtype dtype;
    int64_t n_axes;
} slice;

typedef struct {
    _Alignas(CACHE_LINE) double rows[PICKED][SLICE_AXES + VEC_LANES];
} slice_room;

/* The axes from `first` towards `end` of `count` rows, which repeat from the `n_distinct`-th. */
INLINE slice read_slice(const kd_rows *source, const int32_t *rows, int count, int n_distinct,
                        int64_t first, int64_t end, slice_room *room) {
    slice s = {.dtype = source->points.dtype, .n_axes = end - first};
    if (!source->read) {
        UNROLL
        for (int i = 0; i < count; i++)
            s.rows[i] = (const char *)point_at(&source->points, stored_at(source, rows[i])) +
                        first * dtype_size(s.dtype);
        return s;
    }
    s.dtype = KD_FLOAT64;
    s.n_axes = MIN(s.n_axes, SLICE_AXES);
    for (int i = 0; i < count; i++) {
        if (i < n_distinct)
            source->read(source, stored_at(source, rows[i]), first, s.n_axes, room->rows[i]);
        s.rows[i] = room->rows[MIN(i, n_distinct - 1)];
    }
    return s;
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

/* Copies axes `first` up to `end` of `count` rows into `columns`, by [axis][row] as measure.h reads
 * them. `count` is a multiple of VEC_LANES. */
KERNEL void transpose_rows(const kd_rows *source, const int32_t *rows, int count, int64_t first,
                           int64_t end, double *columns) {
    slice_room room;
    for (int lane = 0; lane < count; lane += VEC_LANES)
        for (int64_t axis = first; axis < end;) {
            const slice s = read_slice(source, rows + lane, VEC_LANES, VEC_LANES, axis, end, &room);
            double *to = columns + (axis - first) * count + lane;
            if (s.dtype == KD_FLOAT32)
                transpose_some(s.rows, KD_FLOAT32, s.n_axes, to, count);
            else
                transpose_some(s.rows, KD_FLOAT64, s.n_axes, to, count);
            axis += s.n_axes;
        }
}

INLINE void prefetch_bytes(const void *start, int64_t size) {
    for (int64_t offset = 0; offset < size; offset += CACHE_LINE)
        PREFETCH((const char *)start + offset);
}

/* The hardware follows a long row once it has been started. */
INLINE void prefetch_row(const kd_rows *source, int64_t row) {
    row = stored_at(source, row);
    static const int64_t value_bytes[] = {
        [KD_FLOAT32] = 4, [KD_FLOAT64] = 8, [KD_FLOAT16] = 2, [KD_INT8] = 1, [KD_UINT8] = 1};
    const int64_t row_bytes = source->points.dims * value_bytes[source->points.dtype];
    const int64_t size = MIN(row_bytes, 8 * CACHE_LINE);
    const char *start = (const char *)source->points.coordinates + row * row_bytes;
    prefetch_bytes(start, size);
    PREFETCH(start + size - 1);
    for (int64_t offset = size; offset < MIN(row_bytes, 32 * CACHE_LINE); offset += CACHE_LINE)
        PREFETCH_TO_L2(start + offset);
    if (source->scales) PREFETCH(source->scales + row * kd_scale_count(&source->map));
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

/* A whole row, in place or else made in `room`, as a matrix of one point. */
INLINE kd_points read_row(const kd_rows *source, int64_t row, double *room) {
    const kd_points *points = &source->points;
    row = stored_at(source, row);
    if (!source->read) return (kd_points){point_at(points, row), points->dtype, 1, points->dims};
    source->read(source, row, 0, points->dims, room);
    return (kd_points){room, KD_FLOAT64, 1, points->dims};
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

/* A block of rows from place `first` in `order`, or if that is NULL in their own, padded with the
 * last of all. */
INLINE void rows_from_place(const int32_t *order, int64_t n_rows, int64_t first, int32_t *rows) {
    for (int lane = 0; lane < BLOCK; lane++) rows[lane] = (int32_t)MIN(first + lane, n_rows - 1);
    for (int lane = 0; order && lane < BLOCK; lane++) rows[lane] = order[rows[lane]];
}

/* The `i`-th of a sequence of rows from all over the matrix. Multiples of the golden section spread
 * evenly, without falling in with any period of the data. */
ALWAYS_INLINE int32_t sampled_row(int64_t n_rows, int64_t i) {
    double place = (double)i * 0.6180339887498949;
    return (int32_t)((place - floor(place)) * (double)n_rows);
}

#endif
