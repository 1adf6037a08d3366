/* A float32 screen, which tells many queries at once whether a leaf may hold a row within their
 * bounds under the Euclidean distance. Parameters: those of stored.h.
 *
 * With u and v a row's and a query's offsets from a common centre, the value between them is
 * |u|^2 - 2 u.v + |v|^2. The leaf is rounded once, and then each query costs one multiply-add an
 * axis, at twice the lanes of float64.
 *
 * Why no neighbour is lost. Let e = 2^-24 and S = |u|^2 + |v|^2, which is at least 2 |u| |v|.
 * Rounding the offsets and summing the squares errs by at most (2 dims + 3) e S, and the products
 * by 3 e S. Each of the dims sums that follow is below 2 S, and errs by 2 e S. With the rounding of
 * the limit and of the exact value, that is under (4 dims + 8) e (S + bound). The margin is twice
 * that share, taken off both squares and added to the bound. Underflow loses less than SCREEN_FLOOR
 * beside that. Nothing overflows, because a leaf or a query with a square above MAX_SQUARE always
 * passes. */
#ifndef KD_TREE_SCREEN_H
#define KD_TREE_SCREEN_H

#include "tree/floats.h"

#define SCREEN_FLOOR 0x1p-100
#define MAX_SQUARE 0x1p100f
#define QUERY_TILE (12 / ROW_VECTORS) /* twelve sums hide latency, and fit in AVX2's registers */

/* Queries are known by their places in these arrays. */
typedef struct {
    int64_t dims;
    double *centre;
    float *terms;    /* [query][dims]: -2 v */
    double *squares; /* |v|^2 less the margin, or -infinity if the query always passes */
    float *limits;   /* a row is too far if |u|^2 - 2 u.v, less the margin, exceeds this */
    float *leaf;     /* [dims + 1][BLOCK]: u, and then |u|^2 less the margin */
} leaf_screen;

ALWAYS_INLINE leaf_screen carve_screen(kd_arena *arena, int64_t dims, int64_t n_queries) {
    leaf_screen s = {.dims = dims};
    s.centre = carve(arena, dims, sizeof *s.centre);
    s.terms = carve(arena, n_queries * dims, sizeof *s.terms);
    s.squares = carve(arena, n_queries, sizeof *s.squares);
    s.limits = carve(arena, n_queries, sizeof *s.limits);
    s.leaf = carve(arena, (dims + 1) * BLOCK, sizeof *s.leaf);
    return s;
}

ALWAYS_INLINE double screen_margin(int64_t dims) { return (double)(dims + 2) * 0x1p-21; }

/* Returns |v|^2. */
ALWAYS_INLINE double screen_add_query(const leaf_screen *s, int32_t query, const double *point) {
    float *terms = s->terms + query * s->dims;
    double square = 0;
    for (int64_t axis = 0; axis < s->dims; axis++) {
        const double v = point[axis] - s->centre[axis];
        terms[axis] = (float)(-2 * v);
        square += v * v;
    }
    s->squares[query] = square * (1 - screen_margin(s->dims));
    if (UNLIKELY(!(square < MAX_SQUARE))) {
        memset(terms, 0, (size_t)s->dims * sizeof *terms);
        s->squares[query] = -INFINITY;
    }
    return square;
}

ALWAYS_INLINE void screen_set_bound(const leaf_screen *s, int32_t query, double bound) {
    s->limits[query] =
        (float)(bound * (1 + screen_margin(s->dims)) + SCREEN_FLOOR - s->squares[query]);
}

/* Fills s->leaf. Returns false if a row is too far from the centre. */
INLINE bool round_leaf_offsets(leaf_screen s, kd_block points) {
    floats squares[ROW_VECTORS];
    EACH(v, ROW_VECTORS) squares[v] = floats_splat(0);
    for (int64_t axis = 0; axis < s.dims; axis++) {
        const double centre = s.centre[axis];
        EACH(v, ROW_VECTORS) {
            floats u = offsets_from(centre, points, axis * BLOCK_VECTORS + v * VECS_PER_FLOATS);
            floats_store(s.leaf + axis * BLOCK + v * FLOAT_LANES, u);
            squares[v] = add_square(squares[v], u);
        }
    }
    uint32_t in_range = ALL_FLOATS;
    EACH(v, ROW_VECTORS) {
        in_range &= floats_lt(squares[v], floats_splat(MAX_SQUARE));
        floats_store(
            s.leaf + s.dims * BLOCK + v * FLOAT_LANES,
            floats_mul_add(squares[v], floats_splat((float)-screen_margin(s.dims)), squares[v]));
    }
    return in_range == ALL_FLOATS;
}

/* Drops from a list the queries that have no row of `points` within their bounds, and returns how
 * many remain. The list has room for INT_LANES more. */
KERNEL int screen_leaf(const leaf_screen *screen, const stored *points, int32_t *queries,
                       int count) {
    const leaf_screen s = *screen;
    if (!round_leaf_offsets(s, (kd_block){POINTS, BLOCK_VECTORS, DTYPE, points})) return count;
    ints_store(queries + count, ints_splat(queries[0]));
    int kept = 0;
    for (int first = 0; first < count; first += QUERY_TILE) {
        const float *terms[QUERY_TILE];
        floats sums[QUERY_TILE][ROW_VECTORS];
        EACH(q, QUERY_TILE) {
            terms[q] = s.terms + queries[first + q] * s.dims;
            EACH(v, ROW_VECTORS)
                sums[q][v] = floats_load(s.leaf + s.dims * BLOCK + v * FLOAT_LANES);
        }
        int64_t axis = 0;
        do {
            EACH(q, QUERY_TILE)
                EACH(v, ROW_VECTORS) {
                    sums[q][v] =
                        floats_mul_add(floats_load(s.leaf + axis * BLOCK + v * FLOAT_LANES),
                                       floats_splat(terms[q][axis]), sums[q][v]);
                }
        } while (++axis < s.dims);
        EACH(q, QUERY_TILE) {
            const int32_t query = queries[kept] = queries[first + q];
            floats lowest = sums[q][0];
            EACH(v, ROW_VECTORS - 1) lowest = floats_min(lowest, sums[q][v + 1]);
            kept += (floats_lt(floats_splat(s.limits[query]), lowest) != ALL_FLOATS) &
                    (first + q < count);
        }
    }
    return kept;
}

#endif
