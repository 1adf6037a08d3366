/* Settling queries: proving how the vote of their k nearest rows ends, without finding those rows.
 *
 * Most queries lie well inside one class. For them it is enough to see a few rows of that class,
 * and that too few rows of other classes are as near. vote.h has the proof, and packet.h its margin
 * for rounding. A query with no proof is left as it is, for an ordinary search. */
#ifndef KD_SETTLE_H
#define KD_SETTLE_H

#include "tree/tree.h"

#define KD_SETTLE_AXES 32 /* the most columns */
#define KD_SETTLE_K 64    /* the largest k */
#define KD_RUN 8          /* consecutive queries that may be settled as one */
#define KD_UNSETTLED (-1)

/* The vote of one output. */
typedef struct {
    const kd_tree *tree;
    const int32_t *leaf_labels, *box_labels; /* the rows' classes, as groups (tree/groups.h) */
    int64_t n_classes;
    kd_norm norm; /* KD_L1, KD_L2 or KD_LINF */
    double scale; /* a power of two from 2^-900 to 2^900, which brings typical coordinates near 1 */
    /* No distance overflows between smaller coordinates, such as the tree's. At most 2^1000. */
    double largest;

    int k;            /* at most the number of rows */
    int quorum;       /* a class with so many of the k nearest decides the outcome; above k / 2 */
    bool equal_votes; /* whether the outcome follows from each class's number of neighbours */
} kd_vote;

/* The queries to try, and where their outcomes go. */
typedef struct {
    kd_points points;     /* the queries, or the middles of their runs */
    const float *radii;   /* NULL, or those of the runs */
    const int32_t *order; /* the numbers of points, close ones together */
    int64_t count;        /* of those numbers */
    double worth;     /* the nanoseconds that settling a point saves, and so the most to spend */
    int32_t *winners; /* for each query, a label or else KD_UNSETTLED */
    double *shares;   /* NULL, or [query][n_classes] zeros, if the quorum is k */
} kd_settling;

/* Finds a ball around each whole run of KD_RUN consecutive queries. Radii are times `scale`. */
void kd_enclose_runs(kd_norm norm, double scale, const kd_points *queries, double *middles,
                     float *radii);

/* Tries the points that the order lists. */
kd_status kd_settle(const kd_vote *vote, const kd_settling *batch, kd_poll *poll);

typedef struct {
    kd_status (*settle)(const kd_vote *, const kd_settling *, kd_poll *);
    void (*enclose_runs)(kd_norm, double, const kd_points *, double *, float *);
} kd_settle_kernels;

#endif
