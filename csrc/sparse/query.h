/* A sparse query in flight. */

/* One column of a query, and what is left of its list. */
typedef struct {
    const posting *next, *end;
    float weight;
} list_cursor;

typedef struct {
    int64_t offset; /* within a strip of the panel */
    float weight;
} panel_term;

typedef struct {
    int32_t row;
    float score;
} listed_row;

/* What the queries of one call share. */
typedef struct {
    const kd_inverted *index;
    kd_poll *poll;
    kd_question ceiling_question;
    int64_t shortlist_size;
    int64_t enough_twins; /* a row that follows this many identical ones is not in the answer */
    float *sums;          /* sweep.h */
    table met;            /* gather.h */
    table columns;        /* exact.h */
} workspace;

typedef struct {
    kd_collector collector;
    workspace *shared;

    sparse_vector vector;
    kd_unit_divisors divisors;
    double squared_norm;
    bool has_tiny;

    /* Its sketch. */
    list_cursor *lists;
    panel_term *terms;
    int64_t n_lists, n_terms, n_postings, capacity;

    /* shortlist.h explains these. */
    double energy;
    float shrink, threshold;
    kd_collector ceilings;
    listed_row *shortlist;
    int64_t n_listed;
} sparse_query;

/* The hardware follows a longer run once it has been started. */
ALWAYS_INLINE void prefetch_bytes(const void *start, int64_t size) {
    for (int64_t offset = 0; offset < MIN(size, 16 * CACHE_LINE) + CACHE_LINE; offset += CACHE_LINE)
        PREFETCH((const char *)start + offset);
}

INLINE bool keep_going(sparse_query *q, int64_t work) {
    kd_collector *c = &q->collector;
    if (c->status == KD_OK && interrupted(q->shared->poll, work)) c->status = KD_INTERRUPTED;
    return c->status == KD_OK;
}
