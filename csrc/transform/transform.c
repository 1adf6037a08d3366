/* The choice of kernels. */
#include "../compiler.h"
#include "table.h"

extern const kd_transform_kernels kd_transform_portable, kd_transform_avx2, kd_transform_avx512,
    kd_transform_neon;

static const kd_transform_kernels *const kernels[] = {
    [KD_PORTABLE] = &kd_transform_portable,
#if defined(KD_X86_64)
    [KD_AVX2] = &kd_transform_avx2,
    [KD_AVX512] = &kd_transform_avx512,
#elif defined(KD_ARM64)
    [KD_NEON] = &kd_transform_neon,
#endif
};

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
