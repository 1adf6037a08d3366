/* The parts of the scan that need no vectors, and the choice of kernels for those that do. */
#include "base/dispatch.h"
#include "scan/scan.h"

#include "metric/probe.h"

_Static_assert(KD_CODE_BLOCK == BLOCK, "a block of codes stands for a block of points");

KERNELS_BY_ISA(kernels, kd_scan);

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

static size_t level_bytes(const kd_codes *codes) {
    return (size_t)codes->n_blocks * BLOCK * (size_t)codes->row_bytes;
}

size_t kd_codes_plan(kd_codes *codes) {
    codes->isa = kd_isa_in_use();
    kernels[codes->isa]->plan(codes);
    codes->n_blocks = (codes->n_rows + BLOCK - 1) / BLOCK;

    /* Block i is stored at i * scatter. Steps of the golden section make every prefix a fair
     * sample of the rows, so the bound tightens early even if they are sorted. */
    codes->scatter = (int64_t)(0.618034 * (double)codes->n_blocks) + 1;
    while (codes->n_blocks && common_divisor(codes->scatter, codes->n_blocks) > 1) codes->scatter++;
    return CACHE_LINE + level_bytes(codes) + (size_t)codes->n_blocks * sizeof(int32_t);
}

void kd_codes_place(kd_codes *codes, void *memory) {
    codes->levels = (char *)memory + (CACHE_LINE - (uintptr_t)memory % CACHE_LINE);
    codes->first_rows = (int32_t *)((char *)codes->levels + level_bytes(codes));
}

kd_status kd_codes_fill(const kd_codes *codes, const kd_points *images, int64_t first_row,
                        double *error) {
    return kernels[codes->isa]->fill(codes, images, first_row, error);
}

void kd_codes_clamp(const kd_codes *codes, const kd_points *points, float *clamped) {
    kernels[codes->isa]->clamp(codes, points, clamped);
}

kd_status kd_scan_inspect(const kd_points *points, int *has_tiny) {
    return kernels[kd_isa_in_use()]->inspect(points, has_tiny);
}

kd_status kd_scan_search(const kd_scan *scan, const kd_question *question, const kd_points *queries,
                         int64_t start, int64_t stop, kd_poll *poll) {
    kd_isa isa = scan->codes ? scan->codes->isa : kd_isa_in_use();
    return kernels[isa]->search(scan, question, queries, start, stop, poll);
}
