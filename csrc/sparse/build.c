/* Building the inverted index. */
#include "collect/collect.h"
#include "sparse/layout.h"

/* A posting costs as much time as this many rows of a panel column. */
#define PANEL_ROWS_A_POSTING 10
#define ENTRIES_AHEAD 16
#define TWIN_SLOTS (1 << 16)
#define SCALE_SAMPLE 1024

static int64_t padded_rows(const kd_inverted *index) {
    return (index->rows.count + STRIP - 1) / STRIP * STRIP;
}

static int64_t panel_bytes(const kd_inverted *index) {
    return padded_rows(index) * index->panel_width * (int64_t)sizeof(float);
}

/* Never asks for 0 bytes, so that NULL always means failure. */
static void *zeros(int64_t count, size_t size) { return calloc((size_t)count + 1, size); }

/* The inverse of a typical magnitude. Like the centres, it affects only speed. */
static double typical_scale(const kd_sparse_rows *rows) {
    int64_t n_values = rows->indptr[rows->count], exponents = 0, count = 0;
    for (int64_t i = 0; i < n_values; i += n_values / SCALE_SAMPLE + 1) {
        if (rows->values[i] == 0) continue;
        exponents += ilogb(rows->values[i]);
        count++;
    }
    return ldexp(1, (int)MAX(MIN(-exponents / MAX(count, 1), 900), -900));
}

/* Each centred column's median in three rows. An offset, such as a year's or a timestamp's, would
 * otherwise take all of float32's digits. */
static void find_centres(kd_inverted *index) {
    double *lows = index->centres, *highs = lows + index->n_centred;
    for (int third = 0; third < 3 && index->n_centred; third++) {
        sparse_vector v = vector_at(&index->rows, index->rows.count * third / 3, NULL);
        for (int64_t i = 0; i < v.size; i++) {
            int64_t slot = index->panel_slots[v.columns[i]];
            if (slot == NOT_IN_PANEL || slot >= index->n_centred) continue;
            double value = v.values[i], low = lows[slot], high = highs[slot];
            lows[slot] = third == 0   ? value
                         : third == 1 ? MIN(low, value)
                                      : MAX(low, MIN(high, value));
            highs[slot] = MAX(low, value);
        }
    }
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

/* Assigns each column to the panel or to a list, leaving in starts[j + 1] where list j begins. */
static kd_status plan_columns(kd_inverted *index, kd_poll *poll, int64_t *size) {
    const kd_sparse_rows *rows = &index->rows;
    int64_t *counts = index->starts + 1, n_postings = 0;
    for (int64_t row = 0; row < rows->count; row++) {
        sparse_vector v = vector_at(rows, row, NULL);
        for (int64_t i = 0; i < v.size; i++) counts[v.columns[i]]++;
        if (interrupted(poll, v.size)) return KD_INTERRUPTED;
    }
    int64_t threshold = panel_threshold(index, counts);
    for (int64_t j = 0; j < index->n_columns; j++) {
        bool centred = !index->divisors && counts[j] == rows->count && rows->count >= STRIP;
        index->panel_slots[j] = centred ? (int32_t)index->n_centred++ : NOT_IN_PANEL;
    }
    index->panel_width = index->n_centred;
    for (int64_t j = 0; j < index->n_columns; j++) {
        int64_t count = counts[j];
        if (count >= threshold && index->panel_slots[j] == NOT_IN_PANEL)
            index->panel_slots[j] = (int32_t)index->panel_width++;
        counts[j] = n_postings;
        n_postings += index->panel_slots[j] == NOT_IN_PANEL ? count : 0;
    }
    index->centres = zeros(2 * index->n_centred, sizeof(double));
    *size = CACHE_LINE + panel_bytes(index) + n_postings * (int64_t)sizeof(posting);
    return index->centres ? KD_OK : KD_NO_MEMORY;
}

/* Each entry goes to a place that no cache holds, and so may the number that says where. */
ALWAYS_INLINE void fetch_ahead(const kd_inverted *index, const int32_t *columns) {
    PREFETCH(index->panel_slots + columns[2 * ENTRIES_AHEAD]);
    PREFETCH(index->starts + columns[2 * ENTRIES_AHEAD] + 1);
    PREFETCH(index->postings + index->starts[columns[ENTRIES_AHEAD] + 1]);
}

static kd_status post_rows(kd_inverted *index, kd_poll *poll) {
    const int64_t n_entries = index->rows.indptr[index->rows.count];
    const int32_t *last_to_look_ahead = index->rows.columns + MAX(n_entries - 2 * ENTRIES_AHEAD, 0);
    for (int64_t row = 0; row < index->rows.count; row++) {
        sparse_vector v = indexed_row(index, row);
        if (index->divisors) index->divisors[row] = unit_divisors_of(v.values, v.size);
        index->squared_norms[row] = squared_norm(v, &index->has_tiny);
        index->longest_row = MAX(index->longest_row, v.size);
        float *panel_row = index->panel + row / STRIP * STRIP * index->panel_width + row % STRIP;
        if (row % STRIP == 0)
            memset(panel_row, 0, (size_t)index->panel_width * STRIP * sizeof(float));
        double squares = 0;
        for (int64_t i = 0; i < v.size; i++) {
            if (v.columns + i < last_to_look_ahead) fetch_ahead(index, v.columns + i);
            int64_t slot = index->panel_slots[v.columns[i]];
            double coordinate = sketched(index, entry(v, i), slot);
            squares += coordinate * coordinate;
            if (slot != NOT_IN_PANEL)
                panel_row[slot * STRIP] = narrowed(coordinate);
            else
                index->postings[index->starts[v.columns[i] + 1]++] =
                    (posting){(int32_t)row, narrowed(coordinate)};
        }
        index->energies[row] = energy_of(index->divisors ? 1 : squares);
        if (interrupted(poll, 8 * (v.size + 1))) return KD_INTERRUPTED;
    }
    for (int64_t row = index->rows.count; row < padded_rows(index); row++)
        index->energies[row] = INFINITY;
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

/* The sketch cannot order a pile of identical rows, as one-hot columns make, so each would be
 * measured. A row that displaces another from the table only makes a count too low. */
static kd_status count_twins(kd_inverted *index, kd_poll *poll) {
    const uint32_t n_slots = (uint32_t)MIN(4 * index->rows.count, TWIN_SLOTS);
    struct {
        uint32_t fingerprint;
        int32_t next_row; /* 0 in an empty slot */
    } *latest = zeros(n_slots, sizeof *latest);
    if (!latest) return KD_NO_MEMORY;
    kd_status status = KD_OK;
    for (int32_t row = 0; row < index->rows.count && status == KD_OK; row++) {
        sparse_vector v = vector_at(&index->rows, row, NULL);
        uint32_t print = fingerprint(v), slot = print % n_slots;
        int32_t twin = latest[slot].fingerprint == print ? latest[slot].next_row - 1 : -1;
        if (twin >= 0 && identical(v, vector_at(&index->rows, twin, NULL)))
            index->earlier_twins[row] = index->earlier_twins[twin] + 1;
        latest[slot].fingerprint = print;
        latest[slot].next_row = row + 1;
        if (interrupted(poll, v.size + 8)) status = KD_INTERRUPTED;
    }
    free(latest);
    return status;
}

static kd_status order_by_norm(kd_inverted *index, kd_poll *poll) {
    size_t count = (size_t)index->rows.count;
    if (index->divisors) {
        for (size_t row = 0; row < count; row++) index->by_norm[row] = (int32_t)row;
        return KD_OK;
    }
    kd_collector ranked = {.poll = poll, .count = count};
    if (!reserve_candidates(&ranked, count)) return KD_NO_MEMORY;
    for (size_t row = 0; row < count; row++) {
        double norm = index->squared_norms[row];
        ranked.candidates.values[row] = isnan(norm) ? INFINITY : norm;
        ranked.candidates.rows[row] = (int32_t)row;
    }
    sort_candidates(&ranked, false);
    memcpy(index->by_norm, ranked.candidates.rows, count * sizeof *index->by_norm);
    return collector_close(&ranked);
}

kd_status kd_inverted_plan(const kd_sparse_rows *rows, int64_t n_columns, bool angular,
                           kd_poll *poll, kd_inverted **built, int64_t *size) {
    kd_inverted *index = *built = malloc(sizeof *index);
    if (!index) return KD_NO_MEMORY;
    *index = (kd_inverted){.rows = *rows, .n_columns = n_columns};
    index->divisors = angular ? zeros(rows->count, sizeof(kd_unit_divisors)) : NULL;
    index->scale = angular ? 1 : typical_scale(rows);
    index->squared_norms = zeros(rows->count, sizeof(double));
    index->energies = zeros(padded_rows(index), sizeof(float));
    index->by_norm = zeros(rows->count, sizeof(int32_t));
    index->earlier_twins = zeros(rows->count, sizeof(int32_t));
    index->starts = zeros(n_columns + 1, sizeof(int64_t));
    index->panel_slots = zeros(n_columns, sizeof(int32_t));
    if ((angular && !index->divisors) || !index->squared_norms || !index->by_norm ||
        !index->earlier_twins || !index->energies || !index->starts || !index->panel_slots)
        return KD_NO_MEMORY;
    return plan_columns(index, poll, size);
}

kd_status kd_inverted_fill(kd_inverted *index, void *memory, kd_poll *poll) {
    index->panel = aligned_to_line(memory);
    index->postings = (posting *)((char *)index->panel + panel_bytes(index));
    find_centres(index);
    kd_status status = post_rows(index, poll);
    if (status == KD_OK) status = count_twins(index, poll);
    return status == KD_OK ? order_by_norm(index, poll) : status;
}

void kd_inverted_free(kd_inverted *index) {
    if (!index) return;
    free(index->divisors);
    free(index->squared_norms);
    free(index->by_norm);
    free(index->earlier_twins);
    free(index->starts);
    free(index->centres);
    free(index->energies);
    free(index->panel_slots);
    free(index);
}
