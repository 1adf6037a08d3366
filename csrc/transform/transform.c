/* Passes each call on to the kernels of the instruction set in use. */
#include "base/dispatch.h"
#include "transform/table.h"

KERNELS_BY_ISA(kernels, kd_transform);

int kd_transform(const kd_map *map, const kd_points *points, double *images, double *scales,
                 uint8_t *flags, double *scratch) {
    return kernels[kd_isa_in_use()]->transform(map, points, images, scales, flags, scratch);
}

kd_reader *kd_image_reader(void) { return kernels[kd_isa_in_use()]->read; }

void kd_column_sums(const kd_points *points, const double *centre, double *units, double *sums,
                    double *squares) {
    kernels[kd_isa_in_use()]->column_sums(points, centre, units, sums, squares);
}
