/* The inverted index.
 *
 * A squared distance is |q|^2 + |x|^2 - 2 q.x, and q.x needs only the columns that both have. So
 * each column lists its rows. In text, though, a hundred common words hold nine tenths of that
 * work; such columns are stored in full, in a panel that vectors can read.
 *
 * Lists and panel hold a float32 sketch of the rows, since reading them is what takes the time.
 * It only rules rows out (shortlist.h). The few that remain are measured in float64 (exact.h). */
#ifndef KD_SPARSE_LAYOUT_H
#define KD_SPARSE_LAYOUT_H

#include "metric/probe.h"
#include "sparse/sparse.h"
#include "transform/unit.h"

#define NOT_IN_PANEL (-1)
#define STRIP 64 /* rows of the panel that are summed together */

typedef struct {
    int32_t row;
    float value;
} posting;

struct kd_inverted {
    kd_sparse_rows rows;
    int64_t n_columns, longest_row;
    bool has_tiny;

    kd_unit_divisors *divisors; /* for each row if the index is angular, or else NULL */
    double *squared_norms;      /* see `squared_norm` */
    int32_t *by_norm;           /* the rows in order of (norm, number) */
    int32_t *earlier_twins;     /* each row has at least this many identical rows before it */

    /* The sketch is the rows less their centres, times a power of two that brings them near 1. */
    double scale;
    double *centres; /* of the first n_centred slots of the panel, whose columns every row has */
    int64_t n_centred;
    float *energies; /* see `energy_of`; padded to whole strips with infinity */

    /* Column j outside the panel has the postings from starts[j] up to starts[j + 1]. */
    int64_t *starts;
    posting *postings;

    int32_t *panel_slots; /* for each column, its place in the panel or NOT_IN_PANEL */
    int64_t panel_width;
    float *panel; /* [strip][slot][row in the strip] */
};

ALWAYS_INLINE float *aligned_to_line(void *memory) {
    return (float *)(((uintptr_t)memory | (CACHE_LINE - 1)) + 1);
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

ALWAYS_INLINE double entry(sparse_vector v, int64_t i) {
    return v.divisors ? v.values[i] / v.divisors->largest * v.divisors->shrink : v.values[i];
}

/* Exactly 1 in an angular index, so that rows with nothing in common with a query tie. NaN where
 * sums of it could overflow, which makes every pair with this vector subtract first. */
ALWAYS_INLINE double squared_norm(sparse_vector v, bool *has_tiny) {
    if (v.divisors) return 1;
    double sum = 0;
    for (int64_t i = 0; i < v.size; i++) {
        sum += v.values[i] * v.values[i];
        *has_tiny |= fabs(v.values[i]) < TINY_COORDINATE && v.values[i] != 0;
    }
    return sum < 0x1p1000 ? sum : NAN;
}

/* A coordinate of the sketch, in a column that has this `slot`. */
ALWAYS_INLINE double sketched(const kd_inverted *index, double coordinate, int64_t slot) {
    bool centred = (uint64_t)slot < (uint64_t)index->n_centred;
    return (centred ? coordinate - index->centres[slot] : coordinate) * index->scale;
}

/* Within these limits no product is subnormal, which would be slow, and no sum is infinite. */
ALWAYS_INLINE float narrowed(double coordinate) {
    return fabs(coordinate) >= 0x1p-60 && fabs(coordinate) <= 0x1p50 ? (float)coordinate : 0;
}

/* Half a sketched vector's squared length, or -infinity if the sketch cannot describe it. */
ALWAYS_INLINE float energy_of(double squares) {
    return squares < 0x1p-100 ? 0 : squares < 0x1p100 ? (float)(squares / 2) : -INFINITY;
}

/* The squared distance as a value of `norm`, computed by subtracting first. */
double kd_subtracted_squares(sparse_vector query, sparse_vector row, kd_norm norm);

typedef struct {
    kd_status (*search)(const kd_inverted *, const kd_question *, const kd_sparse_rows *, int64_t,
                        int64_t, kd_poll *);
    kd_status (*select)(const kd_question *, const kd_points *, const kd_sparse_rows *, int64_t,
                        int64_t, int64_t, kd_poll *);
} kd_sparse_kernels;

#endif
