/* The state of a sparse query while it is being answered.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_SPARSE_QUERY_H
#define KD_SPARSE_QUERY_H

#include "collect/collect.h"
#include "sparse/hash_map.h"
#include "sparse/layout.h"

/* A query's coordinate in a listed column, and the postings that it has yet to meet. */
typedef struct {
    const posting *next, *end;
    float weight;
} list_cursor;

/* A query's coordinate in a panel column. */
typedef struct {
    int64_t offset; /* within a strip of the panel */
    float weight;
} panel_term;

typedef struct {
    int32_t row;
    float score;
} scored_row;

/* What the queries of one call share. */
typedef struct {
    const kd_inverted *index;
    kd_poll *poll;
    kd_question ceiling_question;
    int64_t shortlist_size;
    int64_t enough_duplicates; /* a row after so many identical ones is not in the answer */
    float *sums;               /* sweep.h: each query's products with a tile of rows */
    hash_map overlapping;      /* gather.h: the products with the rows that share a column */
    hash_map columns;          /* exact.h: the query's coordinates */
} workspace;

typedef struct {
    kd_collector collector;
    workspace *shared;

    sparse_vector vector;
    kd_unit_divisors divisors;
    double norm_value;
    bool has_tiny;

    /* Its sketch. */
    double scale; /* the index's, but under KD_INNER a power of two of its own */
    float size_term;
    double *large; /* a coordinate for each large column; the next two share its allocation */
    list_cursor *lists;
    panel_term *terms;
    int64_t n_lists, n_terms, n_postings, capacity;
    bool has_large; /* whether it is other than 0 in a large column */

    /* shortlist.h explains these. */
    double own_floor, own_ceiling, stretch, row_error;
    float row_factor, threshold;
    kd_collector ceilings;
    scored_row *shortlist;
    int64_t n_shortlisted;
} sparse_query;

/* Fetches the start of a run of bytes. The hardware follows a longer one by itself. */
ALWAYS_INLINE void prefetch_bytes(const void *start, int64_t size) {
    for (int64_t offset = 0; offset < MIN(size, 16 * CACHE_LINE) + CACHE_LINE; offset += CACHE_LINE)
        PREFETCH((const char *)start + offset);
}

/* Counts `work`, and says whether the query has neither failed nor been interrupted. */
INLINE bool keep_going(sparse_query *q, int64_t work) {
    kd_collector *c = &q->collector;
    if (c->status == KD_OK && interrupted(q->shared->poll, work)) c->status = KD_INTERRUPTED;
    return c->status == KD_OK;
}

#endif
