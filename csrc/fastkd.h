/* The kernels' interface: what a search asks, and how it ends.
 *
 * A question is independent of the index that answers it. The caller owns every buffer named
 * here, and any number of threads may answer disjoint ranges of one question at once. */
#ifndef FASTKD_H
#define FASTKD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KD_MAX_ROWS INT32_MAX

typedef enum {
    KD_OK,
    KD_NO_MEMORY,
    KD_INTERRUPTED,
    KD_NOT_FINITE, /* a coordinate is NaN or infinite */
    KD_CHANGED,    /* a list is shorter than was counted: another thread wrote to the input */
    KD_OVERFLOW    /* a reported distance is infinite */
} kd_status;

/* Only a transform reads the last three, and through it a scan. */
typedef enum { KD_FLOAT32, KD_FLOAT64, KD_FLOAT16, KD_INT8, KD_UINT8 } kd_dtype;

/* A row-major matrix, one point to a row. */
typedef struct {
    const void *coordinates;
    kd_dtype dtype;
    int64_t count, dims;
} kd_points;

typedef enum {
    KD_L1,
    KD_L2,
    KD_LINF,
    KD_LP,
    KD_HAMMING,   /* the number of axes that differ */
    KD_QUADRATIC, /* a quadratic form for each query; only a tree answers it */
    KD_BOX,    /* how far outside a box whose lower corner is the query; only a tree answers it */
    KD_INNER,  /* minus the inner product, which may be negative; no tree answers it */
    KD_L2_WIDE /* internal: L2 where squares leave float64's range */
} kd_norm;

typedef struct {
    kd_norm norm;
    double p;             /* KD_LP */
    bool squared;         /* KD_L2: report the sum of squares, not its root */
    const double *period; /* NULL, or a period for each axis (infinite for an open one) */
    /* KD_QUADRATIC: for each query, form_rows x dims numbers. Row 0 holds non-negative axis
     * weights w, the others directions a; the distance is sum w_j v_j^2 + sum (a . v)^2.
     * KD_BOX: one row for each query, the upper corner of its box. */
    const double *forms;
    int64_t form_rows;
} kd_metric;

typedef enum {
    KD_NEAREST, /* k rows a query, padded with (inf, number of rows) */
    KD_LIST,    /* every row within the radius */
    KD_COUNT    /* the number of those rows */
} kd_goal;

/* A group for each query: query i's is groups[i * step]. With NULL, none is chosen. */
typedef struct {
    const int32_t *groups;
    int64_t step;
} kd_group_choice;

/* Room for lists whose lengths are not known yet, which saves a search that only counts. The lists
 * follow each other in the order in which they are found, and one that does not fit is only
 * counted. Their distances and sort keys go to the same places in the question's arrays. */
typedef struct {
    int32_t *rows;
    intptr_t *starts;   /* where each query's list begins, or -1 if it did not fit */
    int64_t first, end; /* the places that this call may fill */
} kd_draft;

typedef struct {
    kd_goal goal;
    kd_metric metric;

    const double *radii; /* inclusive; query i's is radii[i * radius_step] */
    int64_t radius_step;

    const uint8_t *hidden;    /* NULL, or non-zero for each row to leave out */
    const intptr_t *own_rows; /* NULL, or the row that each query leaves out */

    /* Groups are numbered from 0. A choice may name one that no row has, such as -1. */
    kd_group_choice in_group, not_in_group;
    const int32_t *groups;                   /* of each row, if a group is chosen */
    const int32_t *leaf_groups, *box_groups; /* NULL, or the same for a tree (tree/groups.h) */

    int64_t k;               /* KD_NEAREST */
    double eps;              /* KD_NEAREST: the relative error that pruning may cause */
    const intptr_t *offsets; /* KD_LIST: query i fills offsets[i] up to offsets[i + 1], */
    const intptr_t *lengths; /* or unless this is NULL, only the first lengths[i] of those */
    kd_draft draft;          /* KD_LIST with NULL offsets; `counts` then gets the lengths */
    bool by_row;             /* KD_LIST: ascending rows, not nearest first */

    intptr_t *indices;
    double *distances; /* may be NULL */
    double *sort_keys; /* may be NULL; orders the answers of different indexes before the root */
    intptr_t *counts;  /* KD_COUNT */
} kd_question;

/* One call's progress. It asks `should_stop` every few milliseconds, and stops if told to. */
typedef struct {
    bool (*should_stop)(void *context);
    void *context;
    int64_t work;       /* coordinates visited so far */
    int64_t checked_at; /* the work at the last check */
    int64_t culprit;    /* the query behind KD_OVERFLOW */
    int64_t drafted;    /* the places of a draft that are filled */
} kd_poll;

typedef enum { KD_PORTABLE, KD_AVX2, KD_AVX512, KD_NEON } kd_isa;

bool kd_isa_supported(kd_isa isa);

/* Each extension module links its own copy of this function, and calls it before any kernel, so
 * that all of them read one variable. */
void kd_follow_isa(const kd_isa *choice);
kd_isa kd_isa_in_use(void);

#endif
