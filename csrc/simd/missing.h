/* Operations on vectors in which NaN stands for a missing value. The last section defines them.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_MISSING_H
#define KD_MISSING_H

#include "simd/simd.h"

#if defined(KD_ISA_AVX512)
/* On x86 a maximum is its second operand if either is NaN. */
INLINE vec vec_missing_as_zero(vec a) { return _mm512_max_pd(a, vec_splat(0)); }
INLINE vec vec_count_present(vec counts, vec a) {
    return _mm512_mask_add_pd(counts, _mm512_cmp_pd_mask(a, a, _CMP_ORD_Q), counts, vec_splat(1));
}

#elif defined(KD_ISA_AVX2)
INLINE vec vec_missing_as_zero(vec a) { return _mm256_max_pd(a, vec_splat(0)); }
INLINE vec vec_count_present(vec counts, vec a) {
    return vec_add(counts, vec_and(_mm256_cmp_pd(a, a, _CMP_ORD_Q), vec_splat(1)));
}

#elif defined(KD_ISA_NEON)
INLINE vec vec_present(vec a) {
    return VEC_OF_BITS(vceqq_f64(a.low, a.low), vceqq_f64(a.high, a.high));
}
INLINE vec vec_missing_as_zero(vec a) { return vec_and(a, vec_present(a)); }
INLINE vec vec_count_present(vec counts, vec a) {
    return vec_add(counts, vec_and(vec_present(a), vec_splat(1)));
}

#else
/* No lane may be negative. */
INLINE vec vec_missing_as_zero(vec a) { RETURN_VEC(a.lane[i] > 0 ? a.lane[i] : 0); }
/* One more than `counts` in the lanes where `a` is not missing. */
INLINE vec vec_count_present(vec counts, vec a) {
    RETURN_VEC(counts.lane[i] + (a.lane[i] == a.lane[i]));
}
#endif

#endif
