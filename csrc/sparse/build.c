/* Building the inverted index. */
#include "../collect.h"
#include "layout.h"

/* A posting costs as much time as this many rows of a panel column. */
#define PANEL_ROWS_A_POSTING 10
#define POSTING_BYTES (sizeof(int32_t) + sizeof(double))

static int64_t padded_rows(const kd_inverted *index) {
    return (index->rows.count + BLOCK - 1) / BLOCK * BLOCK;
}

/* Never asks for 0 bytes, so that NULL always means failure. */
static void *zeros(int64_t count, size_t size) { return calloc((size_t)count + 1, size); }

/* The fewest entries for which a column joins the panel: as few as pays, while the panel adds at
 * most a third to the postings' memory. */
static int64_t panel_threshold(const kd_inverted *index, const int64_t *counts) {
    double budget = (double)index->rows.indptr[index->rows.count] * POSTING_BYTES / 3;
    double column_bytes = (double)padded_rows(index) * sizeof(double);
    for (int64_t threshold = index->rows.count / PANEL_ROWS_A_POSTING + 1;;
         threshold += threshold / 4 + 1) {
        double added = 0;
        for (int64_t j = 0; j < index->n_columns; j++)
            if (counts[j] >= threshold) added += column_bytes - (double)counts[j] * POSTING_BYTES;
        if (added <= budget) return threshold;
    }
}

/* Assigns each column to the panel or to a list, leaving in starts[j + 1] where list j begins. */
static kd_status plan_columns(kd_inverted *index, kd_poll *poll) {
    const kd_sparse_rows *rows = &index->rows;
    int64_t *counts = index->starts + 1, n_postings = 0;
    for (int64_t row = 0; row < rows->count; row++) {
        sparse_vector v = vector_at(rows, row, NULL);
        for (int64_t i = 0; i < v.size; i++) counts[v.columns[i]]++;
        if (interrupted(poll, v.size)) return KD_INTERRUPTED;
    }
    int64_t threshold = panel_threshold(index, counts);
    for (int64_t j = 0; j < index->n_columns; j++) {
        int64_t count = counts[j];
        index->panel_slots[j] = count >= threshold ? (int32_t)index->panel_width++ : NOT_IN_PANEL;
        counts[j] = n_postings;
        n_postings += count >= threshold ? 0 : count;
    }
    index->posted_rows = zeros(n_postings, sizeof(int32_t));
    index->posted_values = zeros(n_postings, sizeof(double));
    index->panel_memory =
        zeros(padded_rows(index) * index->panel_width + CACHE_LINE, sizeof(double));
    index->panel = aligned_to_line(index->panel_memory);
    return index->posted_rows && index->posted_values && index->panel_memory ? KD_OK : KD_NO_MEMORY;
}

static kd_status post_rows(kd_inverted *index, kd_poll *poll) {
    for (int64_t row = 0; row < index->rows.count; row++) {
        sparse_vector v = indexed_row(index, row);
        if (index->divisors) index->divisors[row] = kd_find_unit_divisors(v.values, v.size);
        index->squared_norms[row] = squared_norm(v, &index->has_tiny);
        index->longest_row = MAX(index->longest_row, v.size);
        int64_t panel_row = row / BLOCK * BLOCK * index->panel_width + row % BLOCK;
        for (int64_t i = 0; i < v.size; i++) {
            int64_t slot = index->panel_slots[v.columns[i]];
            if (slot != NOT_IN_PANEL) {
                index->panel[panel_row + slot * BLOCK] = entry(v, i);
            } else {
                int64_t position = index->starts[v.columns[i] + 1]++;
                index->posted_rows[position] = (int32_t)row;
                index->posted_values[position] = entry(v, i);
            }
        }
        if (interrupted(poll, 8 * (v.size + 1))) return KD_INTERRUPTED;
    }
    return KD_OK;
}

static kd_status order_by_norm(kd_inverted *index) {
    size_t count = (size_t)index->rows.count;
    if (index->divisors) {
        for (size_t row = 0; row < count; row++) index->by_norm[row] = (int32_t)row;
        return KD_OK;
    }
    kd_collector ranked = {.count = count};
    if (!reserve_candidates(&ranked, count)) return KD_NO_MEMORY;
    for (size_t row = 0; row < count; row++) {
        double norm = index->squared_norms[row];
        ranked.candidates.values[row] = isnan(norm) ? INFINITY : norm;
        ranked.candidates.rows[row] = (int32_t)row;
    }
    sort_candidates(&ranked, false);
    memcpy(index->by_norm, ranked.candidates.rows, count * sizeof *index->by_norm);
    free(ranked.memory);
    return KD_OK;
}

kd_status kd_inverted_build(const kd_sparse_rows *rows, int64_t n_columns, bool angular,
                            kd_poll *poll, kd_inverted **built) {
    kd_inverted *index = *built = malloc(sizeof *index);
    if (!index) return KD_NO_MEMORY;
    *index = (kd_inverted){.rows = *rows, .n_columns = n_columns};
    index->divisors = angular ? zeros(rows->count, sizeof(kd_unit_divisors)) : NULL;
    index->squared_norms = zeros(padded_rows(index), sizeof(double));
    index->by_norm = zeros(rows->count, sizeof(int32_t));
    index->starts = zeros(n_columns + 1, sizeof(int64_t));
    index->panel_slots = zeros(n_columns, sizeof(int32_t));
    if ((angular && !index->divisors) || !index->squared_norms || !index->by_norm ||
        !index->starts || !index->panel_slots)
        return KD_NO_MEMORY;
    kd_status status = plan_columns(index, poll);
    if (status == KD_OK) status = post_rows(index, poll);
    return status == KD_OK ? order_by_norm(index) : status;
}

void kd_inverted_free(kd_inverted *index) {
    if (!index) return;
    free(index->divisors);
    free(index->squared_norms);
    free(index->by_norm);
    free(index->starts);
    free(index->posted_rows);
    free(index->posted_values);
    free(index->panel_slots);
    free(index->panel_memory);
    free(index);
}
