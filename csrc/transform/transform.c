/* Passes each call on to the kernels of the instruction set in use. */
#include "base/dispatch.h"
#include "transform/table.h"

KERNELS_BY_ISA(kernels, kd_transform);

int kd_transform(const kd_map *map, const kd_points *points, bool reversibly, double *images,
                 kd_inverse *inverses, uint8_t *flags, double *scratch) {
    return kernels[kd_isa_in_use()]->transform(map, points, reversibly, images, inverses, flags,
                                               scratch);
}

void kd_restore(const kd_map *map, const kd_points *images, const kd_inverse *inverses,
                float *points) {
    kernels[kd_isa_in_use()]->restore(map, images, inverses, points);
}

void kd_column_sums(const kd_points *points, const double *centre, double *units, double *sums,
                    double *squares) {
    kernels[kd_isa_in_use()]->column_sums(points, centre, units, sums, squares);
}
