/* The linear scan, for data on which a tree cannot prune.
 *
 * Its rows are a kd_rows, so they stay in their own type, and "row" below means a row's image.
 * Every query meets every row, but a screen spares it from measuring most of them. A screen holds
 * the rows' codes: their coordinates, rounded to a grid of integer levels. The codes give a lower
 * bound on each distance, so a screen changes the time that a search takes and never its answer.
 *
 *     codes.h       proves the bound; start there
 *     screen.h      builds a screen: grid.h fits the grid, and encode.h rounds the rows to it
 *     projection.h  lets the codes hold a few principal components, which components.h finds
 *     search.h      answers queries, which sweep.h takes through the rows: tile.h computes the
 *                   bounds, hits.h lists the rows that they do not rule out, shortlist.h chooses
 *                   which to measure first, and exact.h does so
 *     pairs.h       screens each pair once, where the queries are the rows themselves
 *     estimate.h    takes the place of the codes where there are none, or they are of no use
 *     inner.h       lets a screen on the rows' directions serve inner products
 *     zeros.h       offers the products of zero vectors, which need no measuring
 *
 * All of those are compiled once for each instruction set, and take the parameters of simd/simd.h.
 */
#ifndef KD_SCAN_H
#define KD_SCAN_H

#include "fastkd.h"
#include "transform/transform.h"

#define KD_CODE_BLOCK 32 /* rows are encoded this many at a time */

/* Fine codes and projections are for KD_L2, and for rows of so many columns. */
#define KD_FEWEST_AXES 8
#define KD_MOST_AXES 16384

#define KD_COMPONENT_STEP 8      /* a projection's size is a multiple of this, */
#define KD_MOST_COMPONENTS 256   /* up to this */
#define KD_COMPONENT_SAMPLE 2048 /* the rows on which components are judged */

typedef enum {
    KD_BYTES, /* for tiles */
    KD_FINE,  /* likewise with 16-bit levels, at half the speed, for data that bytes blur */
    KD_BY_ROW /* bytes, to check single rows */
} kd_layout;

/* The levels of the rows, or of their projections. */
typedef struct {
    kd_layout layout;
    kd_norm norm; /* KD_L1, KD_L2, KD_LINF or KD_HAMMING */
    int64_t n_rows, dims;

    double *centre; /* the point at level 0 */
    double step;    /* between levels */
    double stretch; /* what is encoded is at most this many times as far apart as the rows are, */
    double error;   /* plus this many steps and the query's rounding error */

    int middle;        /* levels run from -middle to middle */
    double wraps_at;   /* the steps between levels at which a span's sum wraps; 0 if none can */
    int64_t span_axes; /* are summed in one element */
    int64_t n_spans, n_elements, n_blocks, scatter, row_bytes;
    int64_t n_kept_blocks; /* the others would take too much memory; a search does without them */
    int shift;
    void *levels; /* elements by [block][element][row]; if KD_BY_ROW, bytes by [row][axis] */
    int32_t *first_places; /* [block]: where it starts in the screen's order of the rows */
} kd_codes;

typedef struct {
    double shortest, longest;
} kd_lengths;

/* To build one, set the first fields, and call the four kd_screen functions in order. It is then
 * read-only. */
typedef struct {
    kd_rows source;
    /* NULL, or for KD_INNER the rows' numbers, longest first, and the zero rows in ascending
     * order. The source is then their directions. */
    const int32_t *order;
    int64_t n_components;
    int64_t most_bytes; /* of levels, though a projection's are all kept */

    kd_isa isa; /* the layout suits the instruction set that planned it, which also reads it */
    kd_codes tiled;

    /* [block]: the shortest row up to the block's end, and the longest from its start on. */
    kd_lengths *lengths;

    /* With components, `tiled` holds a projection, and `by_row` checks the rows that pass it. */
    kd_codes by_row;
    uint16_t *basis;         /* projection.h */
    double projection_error; /* likewise */
} kd_screen;

/* The largest rounding errors of some rows, in steps. */
typedef struct {
    double tiled, by_row;
} kd_rounding;

/* Returns the number of bytes that the screen needs. `layout` is that of the tiled codes. */
size_t kd_screen_plan(kd_screen *screen, kd_norm norm, kd_layout layout);

/* Places the screen in that much `memory`, and fits its grid. Any `components`, by [axis][number],
 * give the right answers, and kd_principal_components gives them fastest. */
kd_status kd_screen_fit(kd_screen *screen, void *memory, const float *components);

/* Encodes the rows from place `start`, a multiple of KD_CODE_BLOCK. Threads may share this work. */
kd_status kd_screen_fill(const kd_screen *screen, int64_t start, int64_t stop,
                         kd_rounding *rounding);

/* Takes the largest errors of all the rows. */
void kd_screen_finish(kd_screen *screen, kd_rounding rounding);

/* In place of the last three steps, takes the `memory` of an equal screen from a file, and returns
 * whether it is safe to search. The caller has set the steps, stretches and errors. Levels may be
 * anything, since they only decide which rows are measured. There must be no `order`. */
bool kd_screen_restore(kd_screen *screen, void *memory);

/* Estimates the first `count` principal components, by [axis][number]. For each size of projection
 * it also says how many rows of a sample would pass in a search for the nearest one. */
kd_status kd_principal_components(const kd_rows *rows, int64_t count, float *components,
                                  double *passing, kd_poll *poll);

/* Refuses NaN and infinity. Sets *has_tiny as collect.h needs it, and never clears it. */
kd_status kd_scan_inspect(const kd_points *points, int *has_tiny);

#define KD_MOST_LISTED 1024

typedef struct {
    int32_t row, total;
} kd_listed;

/* For each row, the others whose totals are below its cut, and perhaps a few more. */
typedef struct {
    int64_t capacity;   /* a multiple of KD_CODE_BLOCK, up to KD_MOST_LISTED */
    kd_listed *entries; /* [row][capacity] */
    int32_t *counts;    /* [row]; at first 0 */
    uint16_t *cuts;     /* [row], padded to whole blocks; at first UINT16_MAX */
} kd_shortlists;

typedef struct {
    int64_t start, stop;
} kd_blocks;

/* Lists the pairs of rows between two ranges of the screen's blocks, which are equal or else in
 * order. The screen must keep all its codes, of KD_BYTES, with no components or order. Threads may
 * work on different ranges at once. */
kd_status kd_scan_pairs(const kd_screen *screen, const kd_shortlists *lists, kd_blocks earlier,
                        kd_blocks later, kd_poll *poll);

/* Answers queries `start` up to `stop`. With no `screen` it measures every row, as a periodic
 * metric requires. The poll's work counts exactly measured coordinates, and cheaper steps at their
 * share of that.
 *
 * `lists` is NULL, or holds all the pairs, for a question with as many queries as there are rows.
 */
kd_status kd_scan_search(const kd_rows *rows, const kd_screen *screen, const kd_shortlists *lists,
                         const kd_question *question, const kd_points *queries, int64_t start,
                         int64_t stop, kd_poll *poll);

typedef struct {
    size_t (*plan)(kd_screen *, kd_norm, kd_layout);
    void (*place)(kd_screen *, void *);
    kd_status (*fit)(kd_screen *, const float *);
    kd_status (*fill)(const kd_screen *, int64_t, int64_t, kd_rounding *);
    kd_status (*components)(const kd_rows *, int64_t, float *, double *, kd_poll *);
    kd_status (*pairs)(const kd_screen *, const kd_shortlists *, kd_blocks, kd_blocks, kd_poll *);
    kd_status (*inspect)(const kd_points *, int *);
    kd_status (*search)(const kd_rows *, const kd_screen *, const kd_shortlists *,
                        const kd_question *, const kd_points *, int64_t, int64_t, kd_poll *);
} kd_scan_kernels;

#endif
