/* The operations on `ints` that AVX2 and AVX-512 spell alike.
 *
 * Parameter: ISA_TARGET, by default that of AVX2. */
#ifndef KD_SIMD_X86_INTS_H
#define KD_SIMD_X86_INTS_H

#include <immintrin.h>

#include "simd/common.h"

#ifndef ISA_TARGET
#define ISA_TARGET TARGET("avx2")
#endif

typedef __m256i ints;

INLINE ints ints_splat(int32_t x) { return _mm256_set1_epi32(x); }
INLINE ints ints_counting_from(int32_t x) {
    return _mm256_add_epi32(ints_splat(x), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
INLINE ints ints_load(const int32_t *from) { return _mm256_loadu_si256((const ints *)from); }
INLINE void ints_store(int32_t *to, ints a) { _mm256_storeu_si256((ints *)to, a); }
INLINE ints ints_signed_order(ints a) {
    return _mm256_xor_si256(a, _mm256_srli_epi32(_mm256_srai_epi32(a, 31), 1));
}

INLINE ints ints_and(ints a, ints b) { return _mm256_and_si256(a, b); }
INLINE ints ints_or(ints a, ints b) { return _mm256_or_si256(a, b); }
INLINE ints ints_min(ints a, ints b) { return _mm256_min_epi32(a, b); }
INLINE ints ints_max(ints a, ints b) { return _mm256_max_epi32(a, b); }
INLINE ints ints_count_lt(ints counts, ints a, ints b) {
    return _mm256_sub_epi32(counts, _mm256_cmpgt_epi32(b, a));
}

INLINE ints ints_swap(ints a, int flip) {
    if (flip & 4) a = _mm256_permute2x128_si256(a, a, 1);
    if (flip == 4) return a;
    return flip == 1   ? _mm256_shuffle_epi32(a, 0xb1)
           : flip == 2 ? _mm256_shuffle_epi32(a, 0x4e)
                       : _mm256_shuffle_epi32(a, 0x1b);
}
INLINE ints ints_blend(ints a, ints b, int bit) {
    return bit == 1   ? _mm256_blend_epi32(a, b, 0xaa)
           : bit == 2 ? _mm256_blend_epi32(a, b, 0xcc)
                      : _mm256_blend_epi32(a, b, 0xf0);
}

#endif
