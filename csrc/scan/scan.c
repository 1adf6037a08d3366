/* The parts of the scan that need no vectors, and the choice of kernels for those that do. */
#include "scan.h"

#include "../probe.h"

_Static_assert(KD_CODE_BLOCK == BLOCK, "a block of codes stands for a block of points");

extern const kd_scan_kernels kd_scan_portable, kd_scan_avx2, kd_scan_neon;

static const kd_scan_kernels *const kernels[] = {
    [KD_PORTABLE] = &kd_scan_portable,
#if defined(KD_X86_64)
    [KD_AVX2] = &kd_scan_avx2,
    [KD_AVX512] = &kd_scan_avx2,
#elif defined(KD_ARM64)
    [KD_NEON] = &kd_scan_neon,
#endif
};

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

size_t kd_codes_plan(kd_codes *codes) {
    if (codes->by_row) return (size_t)codes->n_rows * (size_t)codes->dims;
    codes->n_chunks = (codes->dims + KD_CHUNK_AXES - 1) / KD_CHUNK_AXES;
    codes->n_words = codes->n_chunks + (codes->dims + 1) / 2;
    codes->n_blocks = (codes->n_rows + BLOCK - 1) / BLOCK;

    /* Block i is stored at i * scatter. Steps of the golden section make every prefix a fair
     * sample of the rows, so the bound tightens early even if they are sorted. */
    codes->scatter = (int64_t)(0.618034 * (double)codes->n_blocks) + 1;
    while (codes->n_blocks && common_divisor(codes->scatter, codes->n_blocks) > 1) codes->scatter++;

    int64_t largest_total = codes->norm == KD_L2   ? UINT16_MAX
                            : codes->norm == KD_L1 ? KD_CHUNK_AXES * KD_TOP_LEVEL
                            : codes->norm == KD_HAMMING ? KD_CHUNK_AXES
                                                        : 0;
    codes->shift = 0;
    while (codes->n_chunks * (largest_total >> codes->shift) > UINT16_MAX) codes->shift++;

    size_t block_size = (size_t)codes->n_words * BLOCK * sizeof(uint16_t) + sizeof(int32_t);
    return (size_t)codes->n_blocks * block_size + CACHE_LINE;
}

void kd_codes_place(kd_codes *codes, void *memory) {
    codes->rows = memory;
    codes->blocks = (uint16_t *)(((uintptr_t)memory + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE);
    codes->first_rows = (int32_t *)(codes->blocks + codes->n_blocks * codes->n_words * BLOCK);
}

kd_status kd_codes_fill(const kd_codes *codes, const kd_points *images, int64_t first_row,
                        double *error) {
    return kernels[kd_isa_in_use()]->fill(codes, images, first_row, error);
}

kd_status kd_scan_inspect(const kd_points *points, int *has_tiny) {
    return kernels[kd_isa_in_use()]->inspect(points, has_tiny);
}

kd_status kd_scan_search(const kd_scan *scan, const kd_question *question, const kd_points *queries,
                         int64_t start, int64_t stop, kd_poll *poll) {
    return kernels[kd_isa_in_use()]->search(scan, question, queries, start, stop, poll);
}
