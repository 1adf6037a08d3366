/* The engine for distances that are no norm: each has a formula of its own, which sums a term for
 * every axis (terms.h).
 *
 * The rows are stored in blocks, axis by axis, so that a vector holds one coordinate of several.
 * Without boxes, every block is measured. If the caller has put near rows side by side, levels of
 * boxes over the blocks let a search skip most of them. */
#ifndef KD_FORMULA_H
#define KD_FORMULA_H

#include "fastkd.h"

#define KD_MOST_BOX_LEVELS 6

/* With v = |q - x| for each axis, and w its parameter. The last two take NaN as a missing value and
 * use the axes that both points have; a row that has none of the query's is not a neighbour. */
typedef enum {
    KD_CANBERRA,    /* sum(v / (|q| + |x|)), where 0 / 0 is 0 */
    KD_BRAY_CURTIS, /* sum(v) / sum(|q + x|), likewise; infinitely far rows are not neighbours */
    KD_WEIGHTED_HAMMING, /* sum(w where v > 0) / sum(w) */
    KD_SMALL_POWER,      /* sum(w v^p)^(1 / p), for 0 < p < 1 */
    KD_NAN_EUCLIDEAN,    /* sqrt(mean(v^2) * dims) */
    KD_GOWER             /* mean(v / w), but where w is 0 the term is 1 if v > 0 */
} kd_formula;

typedef struct {
    kd_formula formula;
    double p;
    const double *parameters; /* for each axis, not negative; the caller owns them */

    kd_dtype dtype;
    int64_t n_rows, dims;
    bool has_tiny, has_huge, has_missing;
    void *blocks;  /* [block][axis][BLOCK], padded with copies of the last row */
    int32_t *rows; /* [block][BLOCK] */
    double *sizes; /* KD_BRAY_CURTIS: each row's sum of magnitudes, in the same order */

    /* Level 0 has a box for each block of rows, and each later level one for each block of boxes.
     * Along an axis on which one of its rows has no value, a box's edges are infinite. If none of
     * them has one, the edges are NaN. */
    int n_levels;
    int64_t level_size[KD_MOST_BOX_LEVELS];
    double *edges[KD_MOST_BOX_LEVELS];        /* [box / BLOCK][axis][lower, upper][box % BLOCK] */
    int32_t *lowest_rows[KD_MOST_BOX_LEVELS]; /* [box] */
} kd_formula_index;

/* Lays an index of `points` out in `memory`, and returns the bytes that this needs. Set the first
 * three fields, call it with NULL, call it with that much memory, and then fill the index. */
size_t kd_formula_place(kd_formula_index *index, const kd_points *points, bool boxed, void *memory);

/* Stores the points in the given `order`, or in their own if that is NULL. */
kd_status kd_formula_fill(kd_formula_index *index, const kd_points *points, const int32_t *order,
                          kd_poll *poll);

/* Writes the points back as a row-major matrix in their original order. */
kd_status kd_formula_copy_points(const kd_formula_index *index, void *points, kd_poll *poll);

/* Answers queries `start` up to `stop`. The formula takes the place of the question's metric. An
 * `order`, unless it is NULL, says in which order to take them, counting from `start`. */
kd_status kd_formula_search(const kd_formula_index *index, const kd_question *question,
                            const kd_points *queries, int64_t start, int64_t stop,
                            const int32_t *order, kd_poll *poll);

#endif
