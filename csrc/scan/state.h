/* The state of a search: that of each query being answered, and that which they share. */
#ifndef KD_SCAN_STATE_H
#define KD_SCAN_STATE_H

#include "collect/collect.h"
#include "scan/inner.h"
#include "scan/projection.h"
#include "scan/tile.h"

#define BATCH_QUERIES (32 * TILE_QUERIES)

typedef struct {
    kd_collector collector;
    kd_probe probe;
    int has_tiny;
    double *widened; /* holds the query, unless it came as float64 */
    double length;   /* under KD_INNER */

    uint32_t *code;
    double error;  /* the query's rounding error and the worst row's, in steps */
    int32_t limit; /* rows with a larger total are beyond the collector's bound */
    int32_t guess; /* at the final limit (hits.h); no row beyond it is listed */

    double reach_guess; /* at the final reach (shortlist.h); no row beyond it is kept */

    uint8_t *levels; /* the code, the error and the limit for the codes by row */
    double row_error, row_limit;

    int32_t *rows; /* the shortlist */
    uint16_t *totals;
    int64_t n_listed;
} active_query;

/* Rows of a hit that are still to be listed. */
typedef struct {
    uint32_t lanes;
    int32_t first_place;
    uint16_t hit, query;
} passing_rows;

#define ESTIMATE_BLOCKS 16
#define ESTIMATE_ROWS (ESTIMATE_BLOCKS * BLOCK)
/* The padding keeps the queries' shares out of each other's cache sets. */
#define ESTIMATE_STEP (ESTIMATE_ROWS + 16)
#define QUERY_SLICE_STEP (SLICE_AXES + 16)

/* The memory of estimate.h. */
typedef struct {
    float *block, *queries; /* a slice of each, by [axis][row] and by [query][axis] */
    float *sums;            /* [query][row] */
    double *sizes;          /* [query] */
    int32_t *rows, *chosen; /* [row] */
    uint32_t *present;      /* [block] */
} estimate_room;

typedef struct {
    kd_rows rows;
    const kd_screen *screen;
    const kd_codes *codes, *by_row; /* the screen's; each NULL if there is none */
    const int32_t *order;           /* likewise */
    kd_lengths lengths;             /* with an order, of the present strip */
    const kd_shortlists *lists;
    kd_poll *poll;
    kd_status status;
    double steps_per_unit;
    int64_t row_work;  /* of measuring one row */
    bool measures_all; /* whether every listed row is measured, and estimates could take over */
    int64_t room;      /* a longer shortlist might not hold the next strip */

    int64_t window;           /* the first query of those being answered */
    int64_t *queue, n_queued; /* their numbers, followed by those that need a second try */
    bool first_try;           /* whether this batch's queries may go back on the queue */
    int64_t rank;             /* of the measured row from which they may guess their reach, or 0 */
    bool guessing;            /* whether they may guess at all */

    tile_hits *hits;
    passing_rows *passing;                            /* [MOST_HITS] */
    int32_t *chosen, *row_totals, *keys, *spare_keys; /* each as long as a shortlist */
    double *columns;                                  /* [dims][BLOCK], or room to encode */
    double *directions;                               /* [query][dims], with an order */
    uint8_t *spare_levels;                            /* a strip's, unless all are kept */
    projector projector;
    estimate_room estimate_room;
} scanner;

/* Counts the work, polls, and says whether the search is still running. */
INLINE bool keep_going(scanner *s, int64_t work) {
    if (s->status == KD_OK && interrupted(s->poll, work)) s->status = KD_INTERRUPTED;
    return s->status == KD_OK;
}

#endif
