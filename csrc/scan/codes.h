/* Rounding points to levels, and why a distance between levels can rule a row out.
 *
 * Let x and q be the images of a row and a query, in steps from the centre. Each coordinate is
 * clamped to +-MIDDLE_LEVEL, giving x' and q', and then rounded, giving a and b. In the codes' norm,
 *
 *     |a - b| <= |x' - q'| + |a - x'| + |b - q'|       by the triangle inequality
 *             <= |x - q|   + |a - x'| + |b - q'|       as clamping widens no axis's gap.
 *
 * So an outlier is clamped free of charge, and the grid need only suit the ordinary rows. The two
 * rounding errors are measured while encoding; kd_codes.error holds the worst row's. A row within
 * distance r of the query thus has |a - b| <= s = r * stretch / step + both errors.
 *
 * A tile adds up |a - b| chunk by chunk, each in one word. Under KD_L2 a chunk's total is
 *
 *     ceil(|a|^2 / 2) + ceil(|b|^2 / 2) - a . b,   between |a - b|^2 / 2 and one more,
 *
 * modulo 2^16. Wrapping only lowers a non-negative total, as does the shift that makes room to add
 * the chunks. A row within r therefore totals at most (s^2 / 2 + n_chunks) >> shift. A far row
 * whose total wraps may get through, which costs time and nothing else.
 *
 * Under KD_HAMMING a level is a hash of the coordinate: where levels differ, coordinates do. */
#define MIDDLE_LEVEL (KD_TOP_LEVEL / 2)
#define CHUNK_PAIRS (KD_CHUNK_AXES / 2)
#define STEP_PARTS 256 /* rounding errors are measured in these parts of a step, rounded up */

/* Covers float64 rounding, here and in an exact distance of up to 2^31 axes. */
#define SLOP (1 + 1e-6)

/* Room to encode one image. */
typedef struct {
    double *scaled;  /* [dims] */
    uint16_t *code;  /* [dims + 1], which is at least n_words */
    uint8_t *levels; /* [dims + 1] */
} encoder;

INLINE bool encoder_open(encoder *e, int64_t dims) {
    e->scaled = malloc((size_t)(dims + 1) * (sizeof(double) + sizeof(uint16_t) + 1));
    if (!e->scaled) return false;
    e->code = (uint16_t *)(e->scaled + dims);
    e->levels = (uint8_t *)(e->code + dims + 1);
    return true;
}

/* Adding 1.5 * 2^52 leaves the nearest integer in the low bits. An odd factor keeps whole numbers
 * distinct modulo 256, and spreads fractions. */
INLINE void hash_to_levels(const void *image, kd_dtype dtype, int64_t dims, uint8_t *levels) {
    for (int64_t axis = 0; axis < dims; axis++)
        levels[axis] = (uint8_t)bits_of(coordinate_at(image, dtype, axis) * 65521 + 0x1.8p52);
}

/* Returns the rounding error in steps. The loops are simple enough for compilers to vectorise. */
INLINE double round_to_levels(const kd_codes *codes, const void *image, kd_dtype dtype,
                              double *scaled, uint8_t *levels) {
    const int64_t dims = codes->dims;
    const double *centre = codes->centre, parts = STEP_PARTS / codes->step;
    const double lowest = STEP_PARTS / 2, highest = lowest + KD_TOP_LEVEL * STEP_PARTS;
    for (int64_t axis = 0; axis < dims; axis++) {
        double x = (coordinate_at(image, dtype, axis) - centre[axis]) * parts + (lowest + highest) / 2;
        x = MAX(x, lowest);
        scaled[axis] = MIN(x, highest);
    }
    double sum = 0, squares = 0;
    for (int64_t first = 0; first < dims; first += UINT16_MAX) { /* so that int32 cannot overflow */
        int32_t some = 0, some_squares = 0;
        for (int64_t axis = first, end = MIN(dims, first + UINT16_MAX); axis < end; axis++) {
            int32_t x = (int32_t)scaled[axis], off = abs((x & (STEP_PARTS - 1)) - STEP_PARTS / 2) + 1;
            levels[axis] = (uint8_t)((uint32_t)x / STEP_PARTS);
            some += off;
            some_squares += off * off;
        }
        sum += some;
        squares += some_squares;
    }
    return codes->norm == KD_LINF ? 0.5 : (codes->norm == KD_L1 ? sum : sqrt(squares)) / STEP_PARTS;
}

/* The part of a chunk's total that depends on one side alone. Rows keep their levels unsigned,
 * MIDDLE_LEVEL above `a`, and under KD_L2 a query's bias takes that back out of the product. */
INLINE uint16_t chunk_bias(kd_norm norm, const uint8_t *levels, int64_t count, bool is_query) {
    int32_t sum = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        int16_t level = (int16_t)(levels[i] - MIDDLE_LEVEL);
        sum += level;
        squares += level * level;
    }
    if (norm == KD_L2) return (uint16_t)((squares + 1) / 2 + (is_query ? MIDDLE_LEVEL * sum : 0));
    /* |a - b| = 2 max(a - b, 0) - a + b */
    return (uint16_t)(norm != KD_L1 ? 0 : is_query ? sum : -sum);
}

/* Writes n_words words, `stride` apart: for each chunk its bias, then its pairs of levels.
 * Returns the rounding error in steps. */
INLINE double encode(const kd_codes *codes, encoder e, const kd_points *images, int64_t row,
                     bool is_query, uint16_t *code, int stride) {
    const int64_t dims = codes->dims;
    const void *image = point_at(images, row);
    double error = 0;
    if (codes->norm == KD_HAMMING)
        hash_to_levels(image, images->dtype, dims, e.levels);
    else
        error = round_to_levels(codes, image, images->dtype, e.scaled, e.levels);
    e.levels[dims] = MIDDLE_LEVEL;
    for (int64_t first = 0; first < dims; first += KD_CHUNK_AXES) {
        uint8_t *levels = e.levels + first;
        int64_t count = MIN(dims - first, KD_CHUNK_AXES);
        *code = chunk_bias(codes->norm, levels, count, is_query);
        code += stride;
        for (int64_t i = 0; is_query && codes->norm == KD_L2 && i < count; i++)
            levels[i] = (uint8_t)(MIDDLE_LEVEL - levels[i]);
        if (is_query && codes->norm == KD_L2 && count % 2) levels[count] = 0;
        for (int64_t i = 0; i < count; i += 2, code += stride)
            *code = (uint16_t)(levels[i] | levels[i + 1] << 8);
    }
    return error;
}

KERNEL double encode_by_row(const kd_codes *codes, encoder e, const kd_points *points, int64_t row,
                            uint8_t *levels) {
    return round_to_levels(codes, point_at(points, row), points->dtype, e.scaled, levels);
}

INLINE double fill_rows(const kd_codes *codes, encoder e, const kd_points *points,
                        int64_t first_row) {
    double worst = 0;
    for (int64_t row = 0; row < points->count; row++) {
        double own = encode_by_row(codes, e, points, row, codes->rows + (first_row + row) * codes->dims);
        worst = MAX(worst, own);
    }
    return worst;
}

INLINE double fill_blocks(const kd_codes *codes, encoder e, const kd_points *images,
                          int64_t first_row) {
    double worst = 0;
    for (int64_t row = 0; row < images->count; row += BLOCK) {
        int64_t place = (first_row + row) / BLOCK * codes->scatter % codes->n_blocks;
        uint16_t *block = codes->blocks + place * codes->n_words * BLOCK;
        codes->first_rows[place] = (int32_t)(first_row + row);
        for (int lane = 0; lane < BLOCK; lane++) {
            int64_t source = MIN(row + lane, images->count - 1);
            double own = encode(codes, e, images, source, false, block + lane, BLOCK);
            worst = MAX(worst, own);
        }
    }
    return worst;
}

KERNEL kd_status fill(const kd_codes *codes, const kd_points *images, int64_t first_row,
                      double *error) {
    encoder e;
    if (!encoder_open(&e, codes->dims)) return KD_NO_MEMORY;
    *error = codes->by_row ? fill_rows(codes, e, images, first_row)
                           : fill_blocks(codes, e, images, first_row);
    free(e.scaled);
    return KD_OK;
}

/* Writes the query's words doubled, as words_repeat takes them, and returns both errors. */
KERNEL double encode_query(const kd_codes *codes, encoder e, const kd_points *images, int64_t row,
                           uint32_t *code) {
    double error = encode(codes, e, images, row, true, e.code, 1);
    for (int64_t word = 0; word < codes->n_words; word++) code[word] = e.code[word] * 0x10001u;
    return error + codes->error;
}

/* How many steps of the codes' norm a unit of the metric's distance can span. */
INLINE double steps_per_unit(const kd_codes *codes, const kd_metric *metric) {
    if (codes->norm == KD_HAMMING) return 1;
    /* Hoelder's inequality: |v|_c <= dims^(1/c - 1/p) |v|_p if c < p, and |v|_c <= |v|_p if not. */
    double inverse_c = codes->norm == KD_L1 ? 1 : codes->norm == KD_L2 ? 0.5 : 0;
    double exponent = metric->norm == KD_LP ? MAX(inverse_c - 1 / metric->p, 0) : 0;
    return pow((double)codes->dims, exponent) * codes->stretch / codes->step;
}

/* The largest total of a row whose levels are within `steps` of the query's. */
INLINE uint16_t total_limit(const kd_codes *codes, double steps) {
    steps *= SLOP;
    double total = codes->norm == KD_L2 ? steps * steps / 2 + (double)codes->n_chunks : steps;
    total /= 1 << codes->shift;
    return total < UINT16_MAX ? (uint16_t)total : UINT16_MAX;
}

/* Whether a row that is stored `by_row` is within `steps` of the query's levels. */
INLINE bool row_within(const kd_codes *codes, int32_t row, const uint8_t *query, double steps) {
    const uint8_t *levels = codes->rows + row * codes->dims;
    uint32_t squares = 0;
    for (int64_t axis = 0; axis < codes->dims; axis++) {
        int16_t gap = (int16_t)(levels[axis] - query[axis]);
        squares += (uint32_t)(gap * gap);
    }
    return squares <= steps * steps * SLOP;
}
