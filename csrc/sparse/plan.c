/* Deciding how each column is stored (layout.h). A poor choice costs speed, never exactness. */
#include "sparse/layout.h"

#define SAMPLE_ROWS 512
#define N_EXPONENTS 2048
#define EXPONENT_BIAS 1023

/* Unit vectors have no coordinate above 1, so they can use the top of the sketch's range. */
#define ANGULAR_SCALE 0x1p45

/* An entry this many times the data's detail leaves float32 too few digits for that detail. */
#define LARGE_RATIO 512
/* Where a smaller share of the rows has such an entry, few pairs have it on both sides. */
#define RAREST_LARGE_SHARE (1.0 / 128)
/* The zeros that large columns may add to an average row. */
#define MOST_LARGE_ZEROS 24

/* A posting costs as much time as this many rows of a panel column. */
#define PANEL_ROWS_A_POSTING 10

/* What a sample of the rows says about one column. A step is the difference from one of its entries
 * to the next, starting from 0. */
typedef struct {
    double previous;
    int32_t n_steps, step_exponents;
    double large_share;
} column_sample;

static int64_t sample_size(const kd_sparse_rows *rows) { return MIN(rows->count, SAMPLE_ROWS); }

/* One row from each of equal ranges, at irregular places so that no period of the data is met. */
static sparse_vector sampled_row(const kd_sparse_rows *rows, int64_t i) {
    int64_t size = sample_size(rows), offset = (i * 0x9e3779b1 >> 12) % (rows->count / size);
    return vector_at(rows, i * rows->count / size + offset, NULL);
}

/* The exponent of the data's detail, which is the size of the differences that tell near rows
 * apart. It is taken as the lower quartile, over the columns, of a column's typical step. */
static int detail_exponent(const kd_inverted *index, column_sample *samples) {
    int32_t histogram[N_EXPONENTS] = {0};
    for (int64_t i = 0; i < sample_size(&index->rows); i++) {
        sparse_vector v = sampled_row(&index->rows, i);
        for (int64_t e = 0; e < v.size; e++) {
            column_sample *column = samples + v.columns[e];
            if (v.values[e] == 0 || v.values[e] == column->previous) continue;
            column->step_exponents += (int)(bits_of(fabs(v.values[e] - column->previous)) >> 52);
            column->n_steps++;
            column->previous = v.values[e];
        }
    }
    int64_t n_seen = 0;
    for (const column_sample *column = samples; column < samples + index->n_columns; column++) {
        if (!column->n_steps) continue;
        histogram[column->step_exponents / column->n_steps]++;
        n_seen++;
    }
    int exponent = 0;
    for (int64_t below = 0; n_seen && (below += histogram[exponent]) <= n_seen / 4;) exponent++;
    return n_seen ? exponent - EXPONENT_BIAS : 0;
}

/* Finds the share of the rows in which each column is large. A smaller entry counts as a fraction,
 * by its square, since that is what it adds to the rounding error. */
static void find_large_shares(const kd_sparse_rows *rows, double inverse_detail,
                              column_sample *samples) {
    const double each = 1.0 / (double)sample_size(rows), factor = inverse_detail / LARGE_RATIO;
    for (int64_t i = 0; i < sample_size(rows); i++) {
        sparse_vector v = sampled_row(rows, i);
        for (int64_t e = 0; e < v.size; e++) {
            double ratio = MIN(fabs(v.values[e]) * factor, 1);
            samples[v.columns[e]].large_share += ratio * ratio * each;
        }
    }
}

/* The least share for which a column is stored as large. */
static double large_threshold(const kd_inverted *index, const int64_t *counts,
                              const column_sample *samples) {
    const double n_rows = (double)index->rows.count;
    const double n_entries = (double)index->rows.indptr[index->rows.count];
    const double budget = MIN(MOST_LARGE_ZEROS * n_rows, 4 * (n_rows + n_entries));
    for (double threshold = RAREST_LARGE_SHARE;; threshold *= 1.25) {
        double added = 0;
        for (int64_t j = 0; j < index->n_columns; j++)
            if (samples[j].large_share >= threshold) added += n_rows - (double)counts[j];
        if (added <= budget) return threshold;
    }
}

/* Sets the scale, and gives each large column its slot. */
static kd_status choose_large(kd_inverted *index, const int64_t *counts) {
    column_sample *samples = zeros(index->n_columns, sizeof *samples);
    if (!samples) return KD_NO_MEMORY;
    int exponent = detail_exponent(index, samples);
    double inverse_detail = ldexp(1, MAX(MIN(-exponent, 900), -900));
    index->scale = index->divisors ? ANGULAR_SCALE : inverse_detail;
    /* An inner product subtracts nothing, so it has no use for large columns. */
    if (index->norm != KD_INNER) find_large_shares(&index->rows, inverse_detail, samples);
    double threshold = large_threshold(index, counts, samples);
    for (int64_t j = 0; j < index->n_columns; j++)
        index->slots[j] = samples[j].large_share >= threshold ? (int32_t)index->n_large++ : LISTED;
    free(samples);
    return KD_OK;
}

/* The fewest entries for which a column joins the panel: as few as pays, while the panel at most
 * doubles the postings' memory. */
static int64_t panel_threshold(const kd_inverted *index, const int64_t *counts) {
    double budget = (double)index->rows.indptr[index->rows.count] * sizeof(posting);
    double column_bytes = (double)padded_rows(index) * sizeof(float);
    for (int64_t threshold = index->rows.count / PANEL_ROWS_A_POSTING + 1;;
         threshold += threshold / 4 + 1) {
        double added = 0;
        for (int64_t j = 0; j < index->n_columns; j++)
            if (counts[j] >= threshold) added += column_bytes - (double)counts[j] * sizeof(posting);
        if (added <= budget) return threshold;
    }
}

kd_status kd_plan_columns(kd_inverted *index, kd_poll *poll, int64_t *n_postings) {
    const kd_sparse_rows *rows = &index->rows;
    int64_t *counts = index->starts + 1;
    for (int64_t row = 0; row < rows->count; row++) {
        sparse_vector v = vector_at(rows, row, NULL);
        for (int64_t i = 0; i < v.size; i++) counts[v.columns[i]] += v.values[i] != 0;
        if (interrupted(poll, v.size)) return KD_INTERRUPTED;
    }
    if (choose_large(index, counts) != KD_OK) return KD_NO_MEMORY;
    const int64_t threshold = panel_threshold(index, counts);
    *n_postings = 0;
    for (int64_t j = 0; j < index->n_columns; j++) {
        int64_t count = counts[j];
        if (count >= threshold && index->slots[j] == LISTED)
            index->slots[j] = (int32_t)(index->n_large + index->panel_width++);
        counts[j] = *n_postings;
        *n_postings += index->slots[j] == LISTED ? count : 0;
    }
    return KD_OK;
}
