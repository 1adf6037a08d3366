/* Maps of the points, computed in float64, each of which treats a row the same in any batch. */
#ifndef FASTKD_TRANSFORM_H
#define FASTKD_TRANSFORM_H

#include "fastkd.h"

typedef enum {
    KD_FLAT,
    KD_UNIT,         /* to length 1, or zero if it was zero */
    KD_CENTRED_UNIT, /* the same, after subtracting the row's own mean */
    KD_SPHERE        /* from (latitude, longitude) in radians to three dimensions; stands alone */
} kd_projection;

/* The projection of (x - centre) / divisors * factors @ matrix, where NULL skips a step. A square
 * matrix comes only with KD_FLAT. */
typedef struct {
    const double *divisors, *centre, *factors, *matrix;
    kd_projection projection;
} kd_map;

/* What undoes one row's projection: multiply by `scale`, then add `offset`. */
typedef struct {
    double scale, offset;
} kd_anchor;

enum {
    KD_OUT_OF_RANGE = 1, /* a latitude beyond a pole, or not finite and so clipped */
    KD_IRREVERSIBLE = 2  /* kd_restore would not give the row back */
};

/* Writes each point's image and flags, and returns the union of the flags.
 *
 * `anchors` may be NULL. `scratch` holds as many values as the points if there is a matrix, and
 * else one row's. KD_IRREVERSIBLE is set only with `reversibly`, which needs float32 points and
 * no matrix. */
int kd_transform(const kd_map *map, const kd_points *points, bool reversibly, double *images,
                 kd_anchor *anchors, uint8_t *flags, double *scratch);

/* The float32 points behind float64 `images`, which have digits enough to tell. */
void kd_restore(const kd_map *map, const kd_points *images, const kd_anchor *anchors,
                float *points);

/* For each column: a power of two near its largest magnitude or the centre's, and in that unit the
 * sum of its offsets from the centre, and of their squares. */
void kd_column_sums(const kd_points *points, const double *centre, double *units, double *sums,
                    double *squares);

#endif
