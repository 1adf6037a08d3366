/* Why a distance between levels can rule a row out.
 *
 * The grid has a centre, and on every axis a level at each whole number of steps from it. Let x and
 * q be a row and a query, in steps from the centre. Each coordinate is clamped to +-middle, giving
 * x' and q', and then rounded, giving the levels a and b. In the codes' norm,
 *
 *     |a - b| <= |x' - q'| + |a - x'| + |b - q'|       by the triangle inequality
 *             <= |x - q|   + |a - x'| + |b - q'|       as clamping widens no axis's gap.
 *
 * So an outlier is clamped free of charge, and the grid need only suit the ordinary rows. The two
 * rounding errors are measured while encoding; kd_codes.error holds the worst row's. A row within
 * distance r of the query thus has |a - b| <= s = r * stretch / step + both errors.
 *
 * A tile divides the axes into spans, and adds up each span in one element of a vector. Under KD_L2
 * a span's sum is
 *
 *     ceil(|a|^2 / 2) + ceil(|b|^2 / 2) - a . b,   between |a - b|^2 / 2 and one more,
 *
 * modulo the size of an element. Wrapping only lowers a non-negative sum, as does the shift that
 * makes all the spans fit one 16-bit total. A row within r therefore totals at most (s^2 / 2 +
 * n_spans) >> shift. A far row whose sum wraps may get through, which costs time and nothing else.
 *
 * KD_FINE codes have one span, and in place of the shift fine_total, which also keeps the order.
 *
 * Under KD_HAMMING a level is a hash of the coordinate: where levels differ, coordinates do. */
#ifndef KD_SCAN_CODES_H
#define KD_SCAN_CODES_H

#include "base/integers.h"
#include "metric/probe.h"
#include "scan/scan.h"
#include "simd/scan.h"

_Static_assert(KD_CODE_BLOCK == BLOCK, "a block of codes stands for a block of rows");

#define BYTE_MIDDLE 127
#define FINE_MIDDLE INT16_MAX
#define NO_LIMIT UINT16_MAX

/* Covers float64 rounding, here and in an exact distance of up to 2^31 axes. */
#define MARGIN (1 + 1e-6)

/* Covers the three roundings in a coordinate of x', which is below 2^15. */
#define STEP_MARGIN 0x1p-35

ALWAYS_INLINE int levels_per_element(kd_layout layout) {
    return layout == KD_FINE ? 2 : ELEMENT_LEVELS;
}
ALWAYS_INLINE int element_bytes(kd_layout layout) {
    return layout == KD_FINE ? 4 : sizeof(element);
}

/* The most axes that one element may sum up, in whole elements. */
INLINE int64_t axes_per_span(const kd_codes *codes) {
    const int64_t n_sums = (int64_t)(element)-1 + 1;
    if (codes->layout == KD_FINE || codes->norm == KD_LINF) return codes->dims * ELEMENT_LEVELS;
    return codes->norm == KD_L2 ? PRODUCT_AXES : codes->norm == KD_L1 ? n_sums / 256 : n_sums / 2;
}

/* Derives the layout of the levels from the fields that say what is encoded. */
KERNEL void plan_levels(kd_codes *codes) {
    const int64_t dims = codes->dims, per_element = levels_per_element(codes->layout);
    if (codes->layout == KD_BY_ROW) {
        codes->middle = BYTE_MIDDLE;
        codes->row_bytes = round_up(dims, CACHE_LINE);
        return;
    }
    codes->middle = codes->layout == KD_FINE ? FINE_MIDDLE
                    : codes->norm == KD_L2   ? PRODUCT_MIDDLE
                                             : BYTE_MIDDLE;
    codes->span_axes = axes_per_span(codes);
    codes->n_spans = (dims + codes->span_axes - 1) / codes->span_axes;
    codes->n_elements = codes->n_spans + (dims + per_element - 1) / per_element;
    codes->row_bytes = codes->n_elements * element_bytes(codes->layout);

    const int64_t top = 2 * codes->middle,
                  element_max = ((int64_t)1 << 8 * element_bytes(codes->layout)) - 1;
    const int64_t axes = MIN(dims, codes->span_axes);
    int64_t largest_sum = codes->norm == KD_L2     ? axes * top * top / 2 + 1
                          : codes->norm == KD_L1   ? axes * top
                          : codes->norm == KD_LINF ? top
                                                   : axes;
    codes->wraps_at = largest_sum > element_max ? sqrt(2 * (double)element_max) : 0;
    largest_sum = MIN(largest_sum, element_max);
    codes->shift = 0;
    while (codes->n_spans * (largest_sum >> codes->shift) > NO_LIMIT) codes->shift++;
}

KERNEL kd_codes plan_codes(kd_layout layout, kd_norm norm, int64_t n_rows, int64_t dims) {
    kd_codes codes = {.layout = layout, .norm = norm, .n_rows = n_rows, .dims = dims, .stretch = 1};
    plan_levels(&codes);
    codes.n_blocks = divide_up(n_rows, BLOCK);
    /* Block i is stored at i * scatter, so the bound tightens early even if the rows are sorted. */
    codes.scatter = scattering_step(codes.n_blocks);
    return codes;
}

/* How many steps of the codes' norm a unit of the metric's distance can span. */
INLINE double steps_per_unit(const kd_codes *codes, const kd_metric *metric) {
    if (codes->norm == KD_HAMMING) return 1;
    if (metric->norm != KD_LP) return codes->stretch / codes->step;
    /* Hoelder's inequality: |v|_c <= dims^(1/c - 1/p) |v|_p if c < p, and |v|_c <= |v|_p if not. */
    double inverse_c = codes->norm == KD_L1 ? 1 : codes->norm == KD_L2 ? 0.5 : 0;
    return pow((double)codes->dims, MAX(inverse_c - 1 / metric->p, 0)) * codes->stretch /
           codes->step;
}

/* The largest total of a row whose levels are within `steps` of the query's. */
INLINE int32_t total_limit(const kd_codes *codes, double steps) {
    steps *= MARGIN;
    double sum = codes->norm == KD_L2 ? steps * steps / 2 + (double)codes->n_spans : steps;
    if (codes->layout == KD_FINE) return sum < UINT32_MAX ? fine_total((uint32_t)sum) : NO_LIMIT;
    return sum < 0x1p62 ? (int32_t)MIN((int64_t)sum >> codes->shift, NO_LIMIT) : NO_LIMIT;
}

/* About how many steps apart the levels of KD_BYTES codes with this total are. */
INLINE double steps_of_total(const kd_codes *codes, int32_t total) {
    double sum = (double)((((int64_t)total + 1) << codes->shift) - 1);
    return codes->norm == KD_L2 ? sqrt(2 * sum) : sum;
}

/* Where the levels of a row start, or those of the block that starts with it. */
INLINE uint8_t *row_levels(const kd_codes *codes, int64_t row) {
    return (uint8_t *)codes->levels + row * codes->row_bytes;
}

ALWAYS_INLINE bool is_kept(const kd_codes *codes, int64_t row) {
    return row < codes->n_kept_blocks * BLOCK;
}

/* The squared distance from a row's levels KD_BY_ROW to a query's; 0 if they were not kept. */
INLINE int32_t row_total(const kd_codes *codes, int32_t row, const uint8_t *query) {
    if (!is_kept(codes, row)) return 0;
    return (int32_t)levels_squared_distance(row_levels(codes, row), query, codes->row_bytes);
}

#endif
