/* The choice of kernels. */
#include "base/dispatch.h"
#include "base/compiler.h"
#include "transform/table.h"

KERNELS_BY_ISA(kernels, kd_transform);

int kd_transform(const kd_map *map, const kd_points *points, bool reversibly, double *images,
                 kd_anchor *anchors, uint8_t *flags, double *scratch) {
    return kernels[kd_isa_in_use()]->transform(map, points, reversibly, images, anchors, flags,
                                               scratch);
}

void kd_restore(const kd_map *map, const kd_points *images, const kd_anchor *anchors,
                float *points) {
    kernels[kd_isa_in_use()]->restore(map, images, anchors, points);
}

void kd_column_sums(const kd_points *points, const double *centre, double *units, double *sums,
                    double *squares) {
    kernels[kd_isa_in_use()]->column_sums(points, centre, units, sums, squares);
}
