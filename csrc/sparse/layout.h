/* The inverted index.
 *
 * A squared distance is |q|^2 + |x|^2 - 2 q.x, and q.x needs only the columns that both the query
 * and the row have. A Manhattan distance has the same form, with sums of magnitudes for the squared
 * norms, and with a different `product` of two coordinates. An inner product is the last term
 * alone. Each column is stored in one of three ways.
 *
 *   - A listed column has a posting, which is a row and a value, for each row that has it.
 *   - A panel column is stored in full, so that vector instructions can read it. In text, a hundred
 *     common words would otherwise be nine tenths of the work.
 *   - A large column, such as a year beside word counts, would take all the digits of the three
 *     terms above. It is stored in full as float64, and subtracted from the query's value first.
 *
 * Together they are the sketch of the rows. Postings and panel are float32, since reading them is
 * what takes the time, so the sketch only rules rows out (shortlist.h). The few that remain are
 * measured from the caller's float64 rows (exact.h). plan.c decides how each column is stored, and
 * no answer depends on its choice. */
#ifndef KD_SPARSE_LAYOUT_H
#define KD_SPARSE_LAYOUT_H

#include <stdlib.h>

#include "metric/probe.h"
#include "sparse/sparse.h"
#include "transform/unit.h"

#define LISTED (-1) /* the slot of a listed column */
#define STRIP 64    /* the rows of a full column that are stored, and scored, together */

typedef struct {
    int32_t row;
    float value;
} posting;

struct kd_inverted {
    kd_sparse_rows rows;
    int64_t n_columns, longest_row;
    kd_norm norm;
    bool has_tiny;

    kd_unit_divisors *divisors;  /* for each row if the index is angular, or else NULL */
    double *norm_values;         /* see `norm_value` */
    int32_t *by_norm;            /* the rows in order of (norm, number) */
    int32_t *earlier_duplicates; /* each row has at least this many identical rows before it */

    double scale;      /* the power of two that multiplies every coordinate of the sketch */
    float *size_terms; /* see `size_term`; padded to whole strips with infinity */

    /* For each column, LISTED or its slot. The first n_large slots are the large columns', and the
     * next panel_width are the panel's. */
    int32_t *slots;
    int64_t n_large, panel_width;

    int64_t *starts; /* listed column j has the postings from starts[j] up to starts[j + 1] */
    posting *postings;
    float *panel;  /* [strip][slot - n_large][row in the strip] */
    double *large; /* [strip][slot][row in the strip], not yet multiplied by the scale */
};

/* Never asks for 0 bytes, so that NULL always means failure. */
ALWAYS_INLINE void *zeros(int64_t count, size_t size) { return calloc((size_t)count + 1, size); }

ALWAYS_INLINE int64_t padded_rows(const kd_inverted *index) {
    return (index->rows.count + STRIP - 1) / STRIP * STRIP;
}

/* Where a row's first value is, in an array of `width` full columns. */
ALWAYS_INLINE int64_t place_in_strips(int64_t row, int64_t width) {
    return row / STRIP * STRIP * width + row % STRIP;
}

ALWAYS_INLINE bool is_large(const kd_inverted *index, int64_t slot) {
    return (uint64_t)slot < (uint64_t)index->n_large;
}

/* One row or query. Its coordinates are its values over the divisors, if it has them. */
typedef struct {
    const int32_t *columns;
    const double *values;
    int64_t size;
    const kd_unit_divisors *divisors;
} sparse_vector;

ALWAYS_INLINE sparse_vector vector_at(const kd_sparse_rows *rows, int64_t row,
                                      const kd_unit_divisors *divisors) {
    intptr_t first = rows->indptr[row];
    return (sparse_vector){rows->columns + first, rows->values + first,
                           rows->indptr[row + 1] - first, divisors};
}

ALWAYS_INLINE sparse_vector indexed_row(const kd_inverted *index, int64_t row) {
    return vector_at(&index->rows, row, index->divisors ? index->divisors + row : NULL);
}

/* The coordinate of a vector's entry number `i`. */
ALWAYS_INLINE double entry(sparse_vector v, int64_t i) {
    return v.divisors ? v.values[i] / v.divisors->largest * v.divisors->shrink : v.values[i];
}

/* What a coordinate, or a difference of two, adds to a sum under this norm. */
ALWAYS_INLINE double summand(kd_norm norm, double x) { return norm == KD_L1 ? fabs(x) : x * x; }

/* Under KD_L1, |a - b| = |a| + |b| - 2 product(a, b): it is the smaller magnitude if the signs
 * agree. */
ALWAYS_INLINE double product(kd_norm norm, double a, double b) {
    return norm == KD_L1 ? fabs(MIN(MAX(b, MIN(a, 0)), MAX(a, 0))) : a * b;
}

/* A vector's share of its value from one that has none of its columns. It is exactly 1 in an
 * angular index, so that all such rows tie. It is NaN where sums of it could overflow, which makes
 * every pair with this vector subtract first. */
ALWAYS_INLINE double norm_value(kd_norm norm, sparse_vector v, bool *has_tiny) {
    if (v.divisors) return 1;
    if (norm == KD_INNER) return 0;
    double sum = 0;
    for (int64_t i = 0; i < v.size; i++) {
        sum += summand(norm, v.values[i]);
        *has_tiny |= fabs(v.values[i]) < TINY_COORDINATE && v.values[i] != 0;
    }
    return sum < 0x1p1000 ? sum : NAN;
}

/* A scaled coordinate as float32. Within these limits no product is subnormal, which would be slow,
 * and no sum is infinite. */
ALWAYS_INLINE float narrowed(double coordinate) {
    return fabs(coordinate) >= 0x1p-60 && fabs(coordinate) <= 0x1p50 ? (float)coordinate : 0;
}

/* A vector's size as shortlist.h uses it, from the summands of its scaled coordinates outside the
 * large columns. That is half their sum, or under KD_INNER minus a little more than its root. It is
 * -infinity if float32 cannot describe the vector. An angular index gives a zero vector length 1
 * along an axis that no other vector has. */
ALWAYS_INLINE float size_term(const kd_inverted *index, double sum, bool is_zero) {
    if (is_zero && index->divisors) sum = index->scale * index->scale;
    if (sum >= summand(index->norm, 0x1p50)) return -INFINITY;
    if (index->norm == KD_INNER) return (float)-(sqrt(sum) + 0x1p-26);
    return sum < 0x1p-100 ? 0 : (float)(sum / 2);
}

/* Sets the scale and the slots, and leaves in starts[j + 1] where column j's postings begin. */
kd_status kd_plan_columns(kd_inverted *index, kd_poll *poll, int64_t *n_postings);

/* The value under `norm`, which is not KD_INNER, computed by subtracting first. */
double kd_subtracted_value(sparse_vector query, sparse_vector row, kd_norm norm);

/* What each instruction set provides. */
typedef struct {
    kd_status (*search)(const kd_inverted *, const kd_question *, const kd_sparse_rows *, int64_t,
                        int64_t, kd_poll *);
} kd_sparse_kernels;

#endif
