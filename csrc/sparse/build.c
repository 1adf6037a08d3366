/* Building the inverted index. */
#include "collect/collect.h"
#include "sparse/layout.h"

#define ENTRIES_AHEAD 16
#define DUPLICATE_SLOTS (1 << 16)

/* A posting is written where no cache reaches, and so may be the number that says where. */
ALWAYS_INLINE void fetch_ahead(const kd_inverted *index, const int32_t *columns) {
    PREFETCH(index->slots + columns[2 * ENTRIES_AHEAD]);
    PREFETCH(index->starts + columns[2 * ENTRIES_AHEAD] + 1);
    PREFETCH(index->postings + index->starts[columns[ENTRIES_AHEAD] + 1]);
}

/* Adds a row to the sketch. Its strip has been cleared. */
ALWAYS_INLINE void sketch_row(kd_inverted *index, int64_t row, sparse_vector v) {
    const int64_t n_entries = index->rows.indptr[index->rows.count];
    const int32_t *last_to_look_ahead = index->rows.columns + MAX(n_entries - 2 * ENTRIES_AHEAD, 0);
    float *panel = index->panel + place_in_strips(row, index->panel_width);
    double *large = index->large + place_in_strips(row, index->n_large);
    double sum = 0;
    bool is_zero = true;
    for (int64_t i = 0; i < v.size; i++) {
        if (v.columns + i < last_to_look_ahead) fetch_ahead(index, v.columns + i);
        if (v.values[i] == 0) continue;
        is_zero = false;
        int64_t slot = index->slots[v.columns[i]];
        if (is_large(index, slot)) {
            large[slot * STRIP] = entry(v, i);
            continue;
        }
        double scaled = entry(v, i) * index->scale;
        sum += summand(index->norm, scaled);
        if (slot != LISTED)
            panel[(slot - index->n_large) * STRIP] = narrowed(scaled);
        else
            index->postings[index->starts[v.columns[i] + 1]++] =
                (posting){(int32_t)row, narrowed(scaled)};
    }
    index->size_terms[row] = size_term(index, sum, is_zero);
}

static kd_status sketch_rows(kd_inverted *index, kd_poll *poll) {
    const int64_t width = index->panel_width, n_large = index->n_large;
    for (int64_t row = 0; row < index->rows.count; row++) {
        sparse_vector v = indexed_row(index, row);
        if (index->divisors) index->divisors[row] = unit_divisors_of(v.values, v.size);
        index->norm_values[row] = norm_value(index->norm, v, &index->has_tiny);
        index->longest_row = MAX(index->longest_row, v.size);
        if (row % STRIP == 0) {
            memset(index->panel + row * width, 0, (size_t)width * STRIP * sizeof(float));
            memset(index->large + row * n_large, 0, (size_t)n_large * STRIP * sizeof(double));
        }
        sketch_row(index, row, v);
        if (interrupted(poll, 8 * (v.size + 1))) return KD_INTERRUPTED;
    }
    for (int64_t row = index->rows.count; row < padded_rows(index); row++)
        index->size_terms[row] = INFINITY;
    return KD_OK;
}

static uint32_t fingerprint(sparse_vector v) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < v.size; i++) {
        uint64_t mixed = (bits_of(v.values[i]) + (uint64_t)v.columns[i]) * 0x9e3779b97f4a7c15u;
        sum += (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15u;
    }
    return (uint32_t)(sum >> 32);
}

static bool identical(sparse_vector a, sparse_vector b) {
    return a.size == b.size && !memcmp(a.columns, b.columns, (size_t)a.size * sizeof *a.columns) &&
           !memcmp(a.values, b.values, (size_t)a.size * sizeof *a.values);
}

/* The sketch cannot order identical rows, of which one-hot columns make many, so each would be
 * measured. They are found through a small cache of recent rows. When a row displaces another
 * there, a count comes out too low, which is safe. */
static kd_status count_duplicates(kd_inverted *index, kd_poll *poll) {
    const uint32_t n_slots = (uint32_t)MIN(4 * index->rows.count, DUPLICATE_SLOTS);
    struct {
        uint32_t fingerprint;
        int32_t next_row; /* 0 in an empty slot */
    } *latest = zeros(n_slots, sizeof *latest);
    if (!latest) return KD_NO_MEMORY;
    kd_status status = KD_OK;
    for (int32_t row = 0; row < index->rows.count && status == KD_OK; row++) {
        sparse_vector v = vector_at(&index->rows, row, NULL);
        uint32_t print = fingerprint(v), slot = print % n_slots;
        int32_t earlier = latest[slot].fingerprint == print ? latest[slot].next_row - 1 : -1;
        if (earlier >= 0 && identical(v, vector_at(&index->rows, earlier, NULL)))
            index->earlier_duplicates[row] = index->earlier_duplicates[earlier] + 1;
        latest[slot].fingerprint = print;
        latest[slot].next_row = row + 1;
        if (interrupted(poll, v.size + 8)) status = KD_INTERRUPTED;
    }
    free(latest);
    return status;
}

static kd_status order_by_norm(kd_inverted *index, kd_poll *poll) {
    size_t count = (size_t)index->rows.count;
    if (index->divisors || index->norm == KD_INNER) {
        for (size_t row = 0; row < count; row++) index->by_norm[row] = (int32_t)row;
        return KD_OK;
    }
    kd_collector ranked = {.poll = poll};
    if (!reserve_candidates(&ranked, count)) return KD_NO_MEMORY;
    ranked.count = count;
    for (size_t row = 0; row < count; row++) {
        double norm = index->norm_values[row];
        ranked.candidates.values[row] = isnan(norm) ? INFINITY : norm;
        ranked.candidates.rows[row] = (int32_t)row;
    }
    sort_candidates(&ranked, false);
    memcpy(index->by_norm, ranked.candidates.rows, count * sizeof *index->by_norm);
    return collector_close(&ranked);
}

kd_status kd_inverted_plan(const kd_sparse_rows *rows, int64_t n_columns, kd_norm norm,
                           bool angular, kd_poll *poll, kd_inverted **built, int64_t *size) {
    kd_inverted *index = *built = malloc(sizeof *index);
    if (!index) return KD_NO_MEMORY;
    *index = (kd_inverted){.rows = *rows, .n_columns = n_columns, .norm = norm};
    index->divisors = angular ? zeros(rows->count, sizeof(kd_unit_divisors)) : NULL;
    index->norm_values = zeros(rows->count, sizeof(double));
    index->size_terms = zeros(padded_rows(index), sizeof(float));
    index->by_norm = zeros(rows->count, sizeof(int32_t));
    index->earlier_duplicates = zeros(rows->count, sizeof(int32_t));
    index->starts = zeros(n_columns + 1, sizeof(int64_t));
    index->slots = zeros(n_columns, sizeof(int32_t));
    if ((angular && !index->divisors) || !index->norm_values || !index->by_norm ||
        !index->earlier_duplicates || !index->size_terms || !index->starts || !index->slots)
        return KD_NO_MEMORY;
    int64_t n_postings = 0;
    kd_status status = kd_plan_columns(index, poll, &n_postings);
    int64_t full_bytes_a_row =
        index->n_large * (int64_t)sizeof(double) + index->panel_width * (int64_t)sizeof(float);
    *size =
        CACHE_LINE + padded_rows(index) * full_bytes_a_row + n_postings * (int64_t)sizeof(posting);
    return status;
}

kd_status kd_inverted_fill(kd_inverted *index, void *memory, kd_poll *poll) {
    index->large = next_cache_line(memory);
    index->panel = (float *)(index->large + padded_rows(index) * index->n_large);
    index->postings = (posting *)(index->panel + padded_rows(index) * index->panel_width);
    kd_status status = sketch_rows(index, poll);
    if (status == KD_OK) status = count_duplicates(index, poll);
    return status == KD_OK ? order_by_norm(index, poll) : status;
}

void kd_inverted_free(kd_inverted *index) {
    if (!index) return;
    free(index->divisors);
    free(index->norm_values);
    free(index->by_norm);
    free(index->earlier_duplicates);
    free(index->starts);
    free(index->size_terms);
    free(index->slots);
    free(index);
}
