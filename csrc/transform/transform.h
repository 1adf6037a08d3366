/* Maps from rows to their images. They compute in float64, and a row's image does not depend on the
 * other rows of its batch. */
#ifndef KD_TRANSFORM_H
#define KD_TRANSFORM_H

#include "fastkd.h"

typedef enum {
    KD_UNNORMALISED,
    KD_UNIT,         /* scaled to length 1; a zero row stays zero */
    KD_CENTRED_UNIT, /* the same, after subtracting the row's own mean */
    KD_SPHERE        /* (latitude, longitude) in radians to a unit vector; takes no other step */
} kd_normalisation;

/* A row x becomes (x - centre) / divisors * factors @ matrix, where NULL skips a step, and is then
 * normalised. A square matrix comes only with KD_UNNORMALISED. */
typedef struct {
    const double *divisors, *centre, *factors, *matrix;
    kd_normalisation normalisation;
} kd_map;

/* What undoes one row's normalisation: multiply by `scale`, then add `offset`. */
typedef struct {
    double scale, offset;
} kd_inverse;

enum {
    KD_OUT_OF_RANGE =
        1, /* a latitude is beyond a pole, or the image was not finite and was clipped */
    KD_IRREVERSIBLE = 2 /* kd_restore would not give the row back */
};

/* Writes each point's image and flags, and returns the union of the flags.
 *
 * `inverses` may be NULL. `scratch` holds as many values as the points if there is a matrix, and
 * else one row's. KD_IRREVERSIBLE is set only with `reversibly`, which needs float32 points and
 * no matrix. */
int kd_transform(const kd_map *map, const kd_points *points, bool reversibly, double *images,
                 kd_inverse *inverses, uint8_t *flags, double *scratch);

/* Recovers float32 points from their float64 images. The images' extra digits absorb the rounding
 * of the map and its inverse, except in the rows that were flagged KD_IRREVERSIBLE. */
void kd_restore(const kd_map *map, const kd_points *images, const kd_inverse *inverses,
                float *points);

/* Writes three numbers for each column. Its unit is the power of two just below the largest
 * magnitude among its values and the centre. Its sum and its sum of squares are those of the
 * offsets from the centre, measured in that unit so that they cannot overflow. */
void kd_column_sums(const kd_points *points, const double *centre, double *units, double *sums,
                    double *squares);

#endif
