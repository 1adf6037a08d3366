/* The state of a search: that of each query being answered, and that which they share. */
#ifndef KD_SCAN_STATE_H
#define KD_SCAN_STATE_H

#include "collect/collect.h"
#include "scan/projection.h"
#include "scan/tile.h"

typedef struct {
    kd_collector collector;
    kd_probe probe;
    int has_tiny;

    uint32_t *code;
    double error;  /* the query's rounding error and the worst row's, in steps */
    int32_t limit; /* rows with a larger total are beyond the collector's bound */
    int32_t guess; /* at the final limit (hits.h); no row beyond it is listed */

    uint8_t *levels; /* the code, the error and the limit for the codes by row */
    double row_error, row_limit;

    int32_t *rows; /* the shortlist */
    uint16_t *totals;
    int64_t n_listed;
} active_query;

/* Rows of a hit that are still to be listed. */
typedef struct {
    uint32_t lanes;
    int32_t first_row;
    uint16_t hit, query;
} passing_rows;

typedef struct {
    kd_points points;
    bool has_tiny;
    const kd_screen *screen;
    const kd_codes *codes, *by_row; /* the screen's; each NULL if there is none */
    kd_poll *poll;
    kd_status status;
    double steps_per_unit;
    int64_t row_work; /* of measuring one row */
    int64_t room;     /* a longer shortlist might not hold the next strip */

    int64_t window;           /* the first query of those being answered */
    int64_t *queue, n_queued; /* their numbers, followed by those that need a second try */
    bool first_try;           /* whether this batch's queries may go back on the queue */
    bool guessing;            /* whether they may guess their limits */

    tile_hits *hits;
    passing_rows *passing; /* [MOST_HITS] */
    int32_t *chosen;       /* as long as a shortlist */
    double *columns;       /* [dims][BLOCK], or room to encode */
    projector projector;
} scanner;

/* Counts the work, polls, and says whether the search is still running. */
INLINE bool keep_going(scanner *s, int64_t work) {
    if (s->status == KD_OK && interrupted(s->poll, work)) s->status = KD_INTERRUPTED;
    return s->status == KD_OK;
}

#endif
