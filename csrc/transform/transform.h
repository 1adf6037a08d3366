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

/* A row's scales are the numbers that normalising it takes from the row as a whole. Given them, any
 * part of its image can be made again, to the same bits. KD_UNIT has only the first two. */
enum { KD_LARGEST, KD_SHRINK, KD_HALVING, KD_FIRST, KD_SPREAD, KD_MEAN, KD_MOST_SCALES };

static inline int kd_scale_count(const kd_map *map) {
    if (map->normalisation == KD_CENTRED_UNIT) return KD_MOST_SCALES;
    return map->normalisation == KD_UNIT ? KD_SHRINK + 1 : 0;
}

/* What kd_transform says of a row. */
enum {
    KD_OUT_OF_RANGE = 1, /* a latitude is beyond a pole, or the image was clipped to be finite */
    KD_NO_DIRECTION = 2, /* it could not be scaled to length 1, and its image is zero */
    KD_TINY = 4          /* without `images`: a coordinate is below TINY_COORDINATE, and not 0 */
};

#define KD_TRANSFORM_ROWS 4 /* are normalised together */

/* Writes each point's flags, and returns their union. The points may have any dtype.
 *
 * It writes either `images` or `scales`; the other is NULL. For images, `scratch` holds as many
 * values as the points if there is a matrix. For scales, it holds KD_TRANSFORM_ROWS rows. */
int kd_transform(const kd_map *map, const kd_points *points, double *images, double *scales,
                 uint8_t *flags, double *scratch);

/* The images of some rows, which are made when they are read, and so take no memory. */
typedef struct kd_rows kd_rows;

/* Writes `count` coordinates of a row's image, from axis `first`. */
typedef void kd_reader(const kd_rows *rows, int64_t row, int64_t first, int64_t count, double *out);

struct kd_rows {
    kd_points points;
    kd_reader *read;      /* NULL if the points are float32 or float64, and are their own images */
    kd_map map;           /* with no matrix, and not KD_SPHERE */
    const double *scales; /* [row][scale] */
    bool has_tiny;        /* whether some image is KD_TINY */
    /* NULL, or for a view of some rows, where each lies among the points and the scales. The
     * points' count is then the view's. A reader takes such a place, and not the row. */
    const int32_t *places;
};

/* The reader for any rows. */
kd_reader *kd_image_reader(void);

/* Writes three numbers for each column. Its unit is the power of two just below the largest
 * magnitude among its values and the centre. Its sum and its sum of squares are those of the
 * offsets from the centre, measured in that unit so that they cannot overflow. */
void kd_column_sums(const kd_points *points, const double *centre, double *units, double *sums,
                    double *squares);

#endif
