/* Fitting the grid of levels to a sample of the rows. Any grid gives the right answers (codes.h).
 * A good one has a small step, and yet clamps few rows. */
#ifndef KD_SCAN_GRID_H
#define KD_SCAN_GRID_H

#include "scan/arena.h"
#include "scan/codes.h"
#include "scan/rows.h"

#define SMALLEST_GRID_SAMPLE 32
#define LARGEST_GRID_SAMPLE 512
/* An outlier is this many times as far out as three quarters of the rows. */
#define OUTLIER_RATIO 16

/* Rows as float64, padded with zeros to whole vectors. */
typedef struct {
    double *rows[LARGEST_GRID_SAMPLE];
    int count;
    int64_t width;
    double *median, *low, *high; /* of each column */
} grid_sample;

INLINE void allot_sample(grid_sample *sample, kd_arena *a) {
    for (int i = 0; i < sample->count; i++)
        sample->rows[i] = take(a, sample->width, sizeof(double));
    sample->median = take(a, sample->width, sizeof(double));
    sample->low = take(a, sample->width, sizeof(double));
    sample->high = take(a, sample->width, sizeof(double));
}

/* Medians of three, then medians of three of those, and so on. That is near enough to the median,
 * and needs no sorting. */
KERNEL void estimate_medians(grid_sample *sample) {
    vec values[LARGEST_GRID_SAMPLE];
    int used = 1;
    while (3 * used <= sample->count) used *= 3;
    for (int64_t axis = 0; axis < sample->width; axis += VEC_LANES) {
        for (int i = 0; i < used; i++) values[i] = vec_load(sample->rows[i] + axis);
        for (int left = used / 3; left; left /= 3)
            for (int i = 0; i < left; i++) {
                vec a = values[3 * i], b = values[3 * i + 1], c = values[3 * i + 2];
                values[i] = vec_max(vec_min(a, b), vec_min(vec_max(a, b), c));
            }
        vec_store(sample->median + axis, values[0]);
    }
}

/* A row's largest distance from the median along any axis. */
INLINE double extent_of(const grid_sample *sample, const double *row) {
    vec largest = vec_splat(0);
    for (int64_t axis = 0; axis < sample->width; axis += VEC_LANES)
        largest = vec_max(largest,
                          vec_abs(vec_sub(vec_load(row + axis), vec_load(sample->median + axis))));
    return highest_lane(largest);
}

NEVER_INLINE int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Drops no-data markers and the like. Returns an extent that 95% of the other rows are within. */
KERNEL double drop_outliers(grid_sample *sample) {
    double extents[LARGEST_GRID_SAMPLE], sorted[LARGEST_GRID_SAMPLE];
    const int count = sample->count;
    for (int i = 0; i < count; i++) sorted[i] = extents[i] = extent_of(sample, sample->rows[i]);
    qsort(sorted, (size_t)count, sizeof *sorted, ascending);
    const double usual = sorted[3 * count / 4];
    sample->count = 0;
    for (int i = 0; i < count; i++)
        if (usual == 0 || extents[i] / OUTLIER_RATIO <= usual)
            sample->rows[sample->count++] = sample->rows[i];
    return sorted[19 * sample->count / 20];
}

/* Finds each column's range, and returns half of the widest. */
KERNEL double find_ranges(grid_sample *sample) {
    const vec half = vec_splat(0.5);
    vec widest = vec_splat(0);
    for (int64_t axis = 0; axis < sample->width; axis += VEC_LANES) {
        vec low = vec_splat(INFINITY), high = vec_splat(-INFINITY);
        for (int i = 0; i < sample->count; i++) {
            low = vec_min(low, vec_load(sample->rows[i] + axis));
            high = vec_max(high, vec_load(sample->rows[i] + axis));
        }
        vec_store(sample->low + axis, low);
        vec_store(sample->high + axis, high);
        widest = vec_max(widest, vec_sub(vec_mul(high, half), vec_mul(low, half)));
    }
    return highest_lane(widest);
}

/* The most steps that a span of axes puts between a row of the sample and the next. */
KERNEL double widest_span(const kd_codes *codes, const grid_sample *sample, double half_width) {
    const vec high = vec_splat(half_width), low = vec_splat(-half_width);
    const vec per_step = vec_splat(1 / codes->step);
    double widest = 0;
    for (int i = 0; i < sample->count; i++) {
        const double *pair[2] = {sample->rows[i], sample->rows[(i + 1) % sample->count]};
        for (int64_t axis = 0; axis < sample->width;) {
            vec squares = vec_splat(0), offsets[2];
            for (int64_t end = MIN(axis + codes->span_axes, sample->width); axis < end;
                 axis += VEC_LANES) {
                UNROLL
                for (int j = 0; j < 2; j++) {
                    vec offset = vec_sub(vec_load(pair[j] + axis), vec_load(codes->centre + axis));
                    offsets[j] = vec_min(vec_max(offset, low), high);
                }
                vec gap = vec_mul(vec_sub(offsets[0], offsets[1]), per_step);
                squares = vec_add(squares, vec_mul(gap, gap));
            }
            widest = MAX(widest, sum_of_lanes(squares));
        }
    }
    return sqrt(widest);
}

KERNEL void fit_to_sample(kd_codes *codes, grid_sample *sample) {
    estimate_medians(sample);
    const double extent = 1.1 * drop_outliers(sample), half_range = find_ranges(sample);
    double half_width = extent > 0 ? MIN(extent, half_range) : half_range;
    /* Stay near the median, but waste no levels beyond one end while the other is cut off. */
    for (int64_t axis = 0; axis < sample->width; axis++) {
        double a = sample->low[axis] + half_width, b = sample->high[axis] - half_width;
        codes->centre[axis] = MIN(MAX(sample->median[axis], MIN(a, b)), MAX(a, b));
    }
    /* Levels beyond a byte's go half to a finer step and half to the tails. */
    half_width = MIN(half_width * sqrt(MAX((double)codes->middle / BYTE_MIDDLE, 1)), 1e300);
    codes->step = half_width > 0 ? MAX(half_width / codes->middle, 1e-300) : 1;
    if (codes->wraps_at > 0) {
        double growth = 1.08 * widest_span(codes, sample, half_width) / codes->wraps_at;
        codes->step = MIN(codes->step * MAX(growth, 1), 1e300);
    }
}

/* The room that a grid's centre needs. */
ALWAYS_INLINE int64_t centre_size(const kd_codes *codes) {
    return round_up(codes->dims, VEC_LANES);
}

/* Sets the centre and step of codes for points like these, of which there must be at least one. */
KERNEL kd_status fit_grid(kd_codes *codes, const kd_rows *source) {
    const kd_points *points = &source->points;
    const int64_t wanted = MIN(MAX(codes->n_rows / 32, SMALLEST_GRID_SAMPLE), LARGEST_GRID_SAMPLE);
    grid_sample sample = {.count = (int)MIN(wanted, points->count), .width = centre_size(codes)};
    kd_arena a = {0};
    allot_sample(&sample, &a);
    void *memory = allocate(&a);
    if (!memory) return KD_NO_MEMORY;
    allot_sample(&sample, &a);
    kd_status status = KD_OK;
    for (int i = 0, has_tiny; i < sample.count && status == KD_OK; i++) {
        vec_store(sample.rows[i] + sample.width - VEC_LANES, vec_splat(0));
        const int64_t row = sample.count < points->count ? sampled_row(points->count, i) : i;
        const kd_points point = read_row(source, row, sample.rows[i]);
        widen_point(&point, 0, sample.rows[i]);
        status = inspect(&(kd_points){sample.rows[i], KD_FLOAT64, 1, sample.width}, &has_tiny);
    }
    if (status == KD_OK) fit_to_sample(codes, &sample);
    free(memory);
    return status;
}

#endif
