/* The linear scan, for data on which a tree cannot prune.
 *
 * Points and queries are rounded to a grid of levels (codes.h, encode.h). Integer tiles bound every
 * distance from below (tile.h), the rows that the bound cannot rule out (filter.h) go on a
 * shortlist (shortlist.h), and only those are measured exactly (exact.h). search.h drives it all.
 *
 * To encode: set `norm`, `n_rows`, `dims` and `layout`; kd_codes_plan; kd_codes_place in that many
 * bytes; set the grid; kd_codes_fill for all rows, on any threads; set `error`. The codes are then
 * read-only. They are laid out for the instruction set that planned them, which also reads them. */
#ifndef KD_SCAN_H
#define KD_SCAN_H

#include "fastkd.h"

#define KD_CODE_BLOCK 32 /* rows are encoded this many at a time */

/* All but the first are for KD_L2, and for KD_FEWEST_AXES up to KD_MOST_AXES. */
typedef enum {
    KD_BYTES, /* for tiles */
    KD_FINE,  /* likewise with 16-bit levels, at half the speed, for data that bytes blur */
    KD_BY_ROW /* bytes, to check single rows */
} kd_layout;

#define KD_FEWEST_AXES 8
#define KD_MOST_AXES 16384

/* What is encoded is each point's image: the point itself, or a projection of it. */
typedef struct {
    kd_norm norm; /* KD_L1, KD_L2, KD_LINF or KD_HAMMING */
    int64_t n_rows, dims;
    kd_layout layout;

    const double *centre; /* the image at the middle level */
    double step;          /* between levels */
    double stretch;       /* images are at most this many times as far apart as their points, */
    double error;         /* plus this many steps and the query's rounding error */

    kd_isa isa;
    int middle;         /* levels run from -middle to middle */
    double wraps_at;    /* the steps between levels at which a chunk's sum wraps; 0 if none can */
    int64_t chunk_axes; /* are summed in one cell */
    int64_t n_chunks, n_cells, n_blocks, scatter, row_bytes;
    int shift;
    void *levels;        /* cells by [block][cell][row], or bytes by [row][axis] if KD_BY_ROW */
    int32_t *first_rows; /* [block] */
} kd_codes;

size_t kd_codes_plan(kd_codes *codes);
void kd_codes_place(kd_codes *codes, void *memory);

/* Encodes the images of the rows from `first_row`, a multiple of KD_CODE_BLOCK, and stores their
 * largest rounding error in steps. */
kd_status kd_codes_fill(const kd_codes *codes, const kd_points *images, int64_t first_row,
                        double *error);

/* Stores the points in steps from the centre, clamped to the grid of KD_BY_ROW codes. */
void kd_codes_clamp(const kd_codes *codes, const kd_points *points, float *clamped);

/* Sets *has_tiny as collect.h needs it, and never clears it. */
kd_status kd_scan_inspect(const kd_points *points, int *has_tiny);

typedef struct {
    kd_points points;
    bool has_tiny;
    const kd_codes *codes;          /* NULL to measure every row, as a periodic metric requires */
    kd_points images;               /* of the queries from `start` */
    const kd_codes *second_opinion; /* NULL, or the points by row, if the images are projections */
} kd_scan;

/* Answers queries `start` up to `stop`. The work is counted in exactly measured coordinates, and
 * cheaper steps at their share of that. */
kd_status kd_scan_search(const kd_scan *scan, const kd_question *question, const kd_points *queries,
                         int64_t start, int64_t stop, kd_poll *poll);

typedef struct {
    void (*plan)(kd_codes *);
    kd_status (*fill)(const kd_codes *, const kd_points *, int64_t, double *);
    void (*clamp)(const kd_codes *, const kd_points *, float *);
    kd_status (*inspect)(const kd_points *, int *);
    kd_status (*search)(const kd_scan *, const kd_question *, const kd_points *, int64_t, int64_t,
                        kd_poll *);
} kd_scan_kernels;

#endif
