/* The parts of sparse search that need no vectors, and the choice of kernels for those that do. */
#include "base/dispatch.h"
#include "sparse/layout.h"

KERNELS_BY_ISA(kernels, kd_sparse);

/* The summands of scale * offset over the columns that either has, and the largest offset. */
static double merge(kd_norm norm, sparse_vector a, sparse_vector b, double scale, double *largest) {
    double sum = 0;
    *largest = 0;
    for (int64_t i = 0, j = 0; i < a.size || j < b.size;) {
        int32_t in_a = i < a.size ? a.columns[i] : INT32_MAX;
        int32_t in_b = j < b.size ? b.columns[j] : INT32_MAX;
        double offset = (in_a <= in_b ? entry(a, i++) : 0) - (in_b <= in_a ? entry(b, j++) : 0);
        *largest = MAX(*largest, fabs(offset));
        sum += summand(norm, offset * scale);
    }
    return sum;
}

double kd_subtracted_value(sparse_vector query, sparse_vector row, kd_norm norm) {
    double largest, sum = merge(norm, query, row, 1, &largest), unit = 1;
    if (norm != KD_L2_WIDE) return sum;
    if (sum < TINY_SUM || sum == INFINITY) {
        unit = ldexp(1, ilogb(MAX(MIN(largest, DBL_MAX), DBL_MIN)));
        sum = merge(norm, query, row, 1 / unit, &largest);
    }
    return wide_value(sum, unit);
}

kd_status kd_inverted_search(const kd_inverted *index, const kd_question *question,
                             const kd_sparse_rows *queries, int64_t start, int64_t stop,
                             kd_poll *poll) {
    return kernels[kd_isa_in_use()]->search(index, question, queries, start, stop, poll);
}
