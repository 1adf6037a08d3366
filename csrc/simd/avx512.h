/* The vocabulary of portable.h in AVX-512. Only `vec` is wider than in AVX2. */
#ifndef KD_SIMD_AVX512_H
#define KD_SIMD_AVX512_H

#include <immintrin.h>

#include "simd/common.h"

#define ISA_TARGET TARGET("avx512f,avx512dq,avx512bw,avx512vl,avx512vnni,fma,f16c,bmi,bmi2,popcnt")
#define VEC_LANES 8

#include "simd/x86_ints.h"

typedef __m512d vec;

INLINE vec vec_splat(double x) { return _mm512_set1_pd(x); }
INLINE vec vec_of(const double x[VEC_LANES]) {
    return _mm512_setr_pd(x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]);
}
INLINE vec vec_load(const double *from) { return _mm512_loadu_pd(from); }
INLINE vec vec_load_floats(const float *from) { return _mm512_cvtps_pd(_mm256_loadu_ps(from)); }
INLINE void vec_store(double *to, vec a) { _mm512_storeu_pd(to, a); }
INLINE void vec_store_floats(float *to, vec a) { _mm256_storeu_ps(to, _mm512_cvtpd_ps(a)); }

INLINE vec vec_add(vec a, vec b) { return _mm512_add_pd(a, b); }
INLINE vec vec_sub(vec a, vec b) { return _mm512_sub_pd(a, b); }
INLINE vec vec_mul(vec a, vec b) { return _mm512_mul_pd(a, b); }
INLINE vec vec_div(vec a, vec b) { return _mm512_div_pd(a, b); }
INLINE vec vec_sqrt(vec a) { return _mm512_sqrt_pd(a); }
INLINE vec vec_min(vec a, vec b) { return _mm512_min_pd(a, b); }
INLINE vec vec_max(vec a, vec b) { return _mm512_max_pd(a, b); }
INLINE vec vec_abs(vec a) { return _mm512_abs_pd(a); }
INLINE vec vec_nonzero(vec a) {
    return _mm512_maskz_mov_pd(_mm512_cmp_pd_mask(a, vec_splat(0), _CMP_NEQ_UQ), vec_splat(1));
}

INLINE vec vec_and(vec a, vec b) { return _mm512_and_pd(a, b); }
INLINE vec vec_or(vec a, vec b) { return _mm512_or_pd(a, b); }
INLINE vec vec_shift_up_52(vec a) {
    return _mm512_castsi512_pd(_mm512_slli_epi64(_mm512_castpd_si512(a), 52));
}
INLINE vec vec_shift_down_52(vec a) {
    return _mm512_castsi512_pd(_mm512_srli_epi64(_mm512_castpd_si512(a), 52));
}

INLINE uint32_t vec_le(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
INLINE vec vec_keep(vec a, uint32_t mask) {
    return _mm512_mask_mov_pd(vec_splat(INFINITY), (__mmask8)mask, a);
}
INLINE vec vec_zero_others(vec a, uint32_t mask) { return _mm512_maskz_mov_pd((__mmask8)mask, a); }
INLINE int vec_pack(double *to, vec a, uint32_t mask) {
    vec_store(to, _mm512_mask_compress_pd(a, (__mmask8)mask, a));
    return _mm_popcnt_u32(mask);
}
INLINE vec vec_lowest(vec a) {
    a = vec_min(a, _mm512_shuffle_f64x2(a, a, 0x4e));
    a = vec_min(a, _mm512_permutex_pd(a, 0x4e));
    return vec_min(a, _mm512_permute_pd(a, 0x55));
}
INLINE double vec_first(vec a) { return _mm_cvtsd_f64(_mm512_castpd512_pd128(a)); }

INLINE ints ints_high_words(const vec a[VECS_PER_INTS]) {
    return _mm512_cvtepi64_epi32(_mm512_srli_epi64(_mm512_castpd_si512(a[0]), 32));
}
INLINE ints ints_truncated(const vec a[VECS_PER_INTS]) { return _mm512_cvttpd_epi32(a[0]); }
INLINE uint32_t ints_lt(ints a, ints b) { return _mm256_cmplt_epi32_mask(a, b); }
INLINE uint32_t ints_eq(ints a, ints b) { return _mm256_cmpeq_epi32_mask(a, b); }
INLINE ints ints_shift_in_zero(ints a) { return _mm256_alignr_epi32(a, ints_splat(0), 7); }
/* Compressing straight to memory is microcoded on Zen 4. */
INLINE int ints_pack(int32_t *to, ints a, uint32_t mask) {
    ints_store(to, _mm256_mask_compress_epi32(a, (__mmask8)mask, a));
    return _mm_popcnt_u32(mask);
}

#endif
