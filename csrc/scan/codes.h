/* Why a distance between levels can rule a row out.
 *
 * Let x and q be the images of a row and a query, in steps from the centre. Each coordinate is
 * clamped to +-middle, giving x' and q', and then rounded, giving a and b. In the codes' norm,
 *
 *     |a - b| <= |x' - q'| + |a - x'| + |b - q'|       by the triangle inequality
 *             <= |x - q|   + |a - x'| + |b - q'|       as clamping widens no axis's gap.
 *
 * So an outlier is clamped free of charge, and the grid need only suit the ordinary rows. The two
 * rounding errors are measured while encoding; kd_codes.error holds the worst row's. A row within
 * distance r of the query thus has |a - b| <= s = r * stretch / step + both errors.
 *
 * A tile adds up |a - b| chunk by chunk, each in one cell. Under KD_L2 a chunk's sum is
 *
 *     ceil(|a|^2 / 2) + ceil(|b|^2 / 2) - a . b,   between |a - b|^2 / 2 and one more,
 *
 * modulo the size of a cell. Wrapping only lowers a non-negative sum, as does the shift that makes
 * all the chunks fit one 16-bit total. A row within r therefore totals at most
 * (s^2 / 2 + n_chunks) >> shift. A far row whose sum wraps may get through, which costs time and
 * nothing else.
 *
 * Under KD_HAMMING a level is a hash of the coordinate: where levels differ, coordinates do. */
#define BYTE_MIDDLE 127
#define NO_LIMIT UINT16_MAX

/* Covers float64 rounding, here and in an exact distance of up to 2^31 axes. */
#define SLOP (1 + 1e-6)

/* Covers the three roundings in a coordinate of x', which is below 2^7. */
#define STEP_SLOP 0x1p-44

KERNEL void plan(kd_codes *codes) {
    const int64_t dims = codes->dims, cell_max = (cell)-1;
    codes->middle = codes->norm == KD_L2 && !codes->by_row ? PRODUCT_MIDDLE : BYTE_MIDDLE;
    if (codes->by_row) {
        codes->row_bytes = (dims + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
        return;
    }
    const int64_t top = 2 * codes->middle;
    codes->chunk_axes = codes->norm == KD_L2   ? PRODUCT_AXES
                        : codes->norm == KD_L1 ? (cell_max + 1) / 256
                        : codes->norm == KD_HAMMING
                            ? (cell_max + 1) / 2
                            : dims * CELL_LEVELS /* all of them, in whole cells */;
    codes->n_chunks = (dims + codes->chunk_axes - 1) / codes->chunk_axes;
    codes->n_cells = codes->n_chunks + (dims + CELL_LEVELS - 1) / CELL_LEVELS;
    codes->row_bytes = codes->n_cells * (int64_t)sizeof(cell);

    const int64_t axes = MIN(dims, codes->chunk_axes);
    int64_t largest_sum = codes->norm == KD_L2     ? axes * top * top / 2 + 1
                          : codes->norm == KD_L1   ? axes * top
                          : codes->norm == KD_LINF ? top
                                                   : axes;
    codes->wraps = largest_sum > cell_max;
    largest_sum = MIN(largest_sum, cell_max);
    codes->shift = 0;
    while (codes->n_chunks * (largest_sum >> codes->shift) > NO_LIMIT) codes->shift++;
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
    steps *= SLOP;
    double sum = codes->norm == KD_L2 ? steps * steps / 2 + (double)codes->n_chunks : steps;
    return sum < 0x1p62 ? (int32_t)MIN((int64_t)sum >> codes->shift, NO_LIMIT) : NO_LIMIT;
}

INLINE const cell *block_at(const kd_codes *codes, int64_t block) {
    return (const cell *)codes->levels + block * codes->n_cells * BLOCK;
}

INLINE uint8_t *row_levels(const kd_codes *codes, int64_t row) {
    return (uint8_t *)codes->levels + row * codes->row_bytes;
}

/* Whether a row that is stored `by_row` is within `steps` of the query's levels. */
INLINE bool row_within(const kd_codes *codes, int32_t row, const uint8_t *query, double steps) {
    return levels_squared_distance(row_levels(codes, row), query, codes->row_bytes) <=
           steps * steps * SLOP;
}
