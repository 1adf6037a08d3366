/* Kernel density: for each query, the sum over the rows of weight * profile(distance / bandwidth).
 *
 * Statisticians call the profile a kernel, but in this project that word means a distance. The sums
 * are not normalised, and are returned as natural logarithms, which stay finite where the sums
 * themselves would underflow. A query's sum depends on nothing but that query and the rows. */
#ifndef KD_DENSITY_H
#define KD_DENSITY_H

#include "tree/tree.h"

/* Functions of u = distance / bandwidth. The first two have tails; the others are 0 from u = 1. */
typedef enum {
    KD_GAUSSIAN,     /* exp(-u^2 / 2) */
    KD_EXPONENTIAL,  /* exp(-u) */
    KD_TOPHAT,       /* 1 */
    KD_EPANECHNIKOV, /* 1 - u^2 */
    KD_LINEAR,       /* 1 - u */
    KD_COSINE        /* cos(u pi / 2) */
} kd_profile;

typedef struct {
    kd_profile profile;
    double bandwidth;
    kd_norm norm;  /* KD_L1, KD_L2, KD_LINF or KD_LP */
    double p;      /* KD_LP, whose distances here may differ from a search's in their last bits */
    bool arcs;     /* KD_L2: the points lie on the unit sphere, and distances run along it */
    double radius; /* the greatest distance under the norm that counts as below the bandwidth */
    /* A tree's sum may be off by exp(log_atol) + rtol * sum. */
    double log_atol, rtol;
} kd_density;

/* The `weights` are those of tree/weights.h, and each row's is below 2. */
kd_status kd_density_in_tree(const kd_density *density, const kd_tree *tree, const double *weights,
                             const kd_points *queries, double *log_sums, kd_poll *poll);

/* The same from distances that are already known, for which the norm must be KD_L1. Query i's
 * distances and weights (NULL for ones) run from offsets[i] up to offsets[i + 1]. */
kd_status kd_density_of_lists(const kd_density *density, const double *distances,
                              const double *weights, const intptr_t *offsets, int64_t n_queries,
                              double *log_sums, kd_poll *poll);

/* What each instruction set provides. */
typedef struct {
    kd_status (*in_tree)(const kd_density *, const kd_tree *, const double *, const kd_points *,
                         double *, kd_poll *);
    kd_status (*of_lists)(const kd_density *, const double *, const double *, const intptr_t *,
                          int64_t, double *, kd_poll *);
} kd_density_kernels;

#endif
