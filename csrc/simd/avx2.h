/* The vocabulary of portable.h in AVX2. */
#ifndef KD_SIMD_AVX2_H
#define KD_SIMD_AVX2_H

#include <immintrin.h>

#include "simd/common.h"
#include "simd/packing.h"

#define ISA_TARGET TARGET("avx2,fma,f16c,bmi,bmi2,popcnt")
#define VEC_LANES 4

#include "simd/x86_ints.h"

typedef __m256d vec;

/* From a mask of float64s to the mask of their halves. */
static const uint8_t doubled_bits[16] = {0x00, 0x03, 0x0c, 0x0f, 0x30, 0x33, 0x3c, 0x3f,
                                         0xc0, 0xc3, 0xcc, 0xcf, 0xf0, 0xf3, 0xfc, 0xff};

INLINE vec vec_splat(double x) { return _mm256_set1_pd(x); }
INLINE vec vec_of(const double x[VEC_LANES]) { return _mm256_setr_pd(x[0], x[1], x[2], x[3]); }
INLINE vec vec_load(const double *from) { return _mm256_loadu_pd(from); }
INLINE vec vec_load_floats(const float *from) { return _mm256_cvtps_pd(_mm_loadu_ps(from)); }
INLINE void vec_store(double *to, vec a) { _mm256_storeu_pd(to, a); }
INLINE void vec_store_floats(float *to, vec a) { _mm_storeu_ps(to, _mm256_cvtpd_ps(a)); }

INLINE vec vec_add(vec a, vec b) { return _mm256_add_pd(a, b); }
INLINE vec vec_sub(vec a, vec b) { return _mm256_sub_pd(a, b); }
INLINE vec vec_mul(vec a, vec b) { return _mm256_mul_pd(a, b); }
INLINE vec vec_div(vec a, vec b) { return _mm256_div_pd(a, b); }
INLINE vec vec_sqrt(vec a) { return _mm256_sqrt_pd(a); }
INLINE vec vec_min(vec a, vec b) { return _mm256_min_pd(a, b); }
INLINE vec vec_max(vec a, vec b) { return _mm256_max_pd(a, b); }
INLINE vec vec_abs(vec a) { return _mm256_andnot_pd(vec_splat(-0.0), a); }
INLINE vec vec_nonzero(vec a) {
    return _mm256_and_pd(_mm256_cmp_pd(a, vec_splat(0), _CMP_NEQ_UQ), vec_splat(1));
}

INLINE vec vec_and(vec a, vec b) { return _mm256_and_pd(a, b); }
INLINE vec vec_or(vec a, vec b) { return _mm256_or_pd(a, b); }
INLINE vec vec_shift_up_52(vec a) {
    return _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_castpd_si256(a), 52));
}
INLINE vec vec_shift_down_52(vec a) {
    return _mm256_castsi256_pd(_mm256_srli_epi64(_mm256_castpd_si256(a), 52));
}

INLINE uint32_t vec_le(vec a, vec b) {
    return (uint32_t)_mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LE_OQ));
}
INLINE vec vec_keep(vec a, uint32_t mask) {
    ints signs = _mm256_sllv_epi64(_mm256_set1_epi64x(mask), _mm256_setr_epi64x(63, 62, 61, 60));
    return _mm256_blendv_pd(vec_splat(INFINITY), a, _mm256_castsi256_pd(signs));
}
INLINE vec vec_zero_others(vec a, uint32_t mask) {
    ints bits = _mm256_setr_epi64x(1, 2, 4, 8);
    ints kept = _mm256_cmpeq_epi64(_mm256_and_si256(_mm256_set1_epi32((int)mask), bits), bits);
    return vec_and(a, _mm256_castsi256_pd(kept));
}
INLINE int vec_pack(double *to, vec a, uint32_t mask) {
    ints halves =
        _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)&packing_order[doubled_bits[mask]]));
    vec_store(to, _mm256_castps_pd(_mm256_permutevar8x32_ps(_mm256_castpd_ps(a), halves)));
    return _mm_popcnt_u32(mask);
}
INLINE vec vec_lowest(vec a) {
    a = vec_min(a, _mm256_permute2f128_pd(a, a, 1));
    return vec_min(a, _mm256_permute_pd(a, 5));
}
INLINE double vec_first(vec a) { return _mm_cvtsd_f64(_mm256_castpd256_pd128(a)); }

INLINE ints ints_high_words(const vec a[VECS_PER_INTS]) {
    __m256 interleaved = _mm256_shuffle_ps(_mm256_castpd_ps(a[0]), _mm256_castpd_ps(a[1]), 0xdd);
    return _mm256_permute4x64_epi64(_mm256_castps_si256(interleaved), 0xd8);
}
INLINE ints ints_truncated(const vec a[VECS_PER_INTS]) {
    return _mm256_set_m128i(_mm256_cvttpd_epi32(a[1]), _mm256_cvttpd_epi32(a[0]));
}
INLINE uint32_t ints_lt(ints a, ints b) {
    return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(b, a)));
}
INLINE uint32_t ints_eq(ints a, ints b) {
    return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(a, b)));
}

/* Two cheap shuffles: on AMD cores one vpermd takes twice as long. */
INLINE ints ints_shift_in_zero(ints a) {
    return _mm256_alignr_epi8(a, _mm256_permute2x128_si256(a, a, 0x08), 12);
}
INLINE int ints_pack(int32_t *to, ints a, uint32_t mask) {
    ints order = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)&packing_order[mask]));
    ints_store(to, _mm256_permutevar8x32_epi32(a, order));
    return _mm_popcnt_u32(mask);
}

#endif
