/* Vectors of float32, for screens. The last section defines what each word means.
 *
 * `floats_mul_add` rounds once or twice, so no answer may depend on its last bit. */
#ifndef KD_FLOATS_H
#define KD_FLOATS_H

#include "simd/simd.h"

#if defined(KD_ISA_AVX512)
#define FLOAT_LANES 16
typedef __m512 floats;

INLINE floats floats_splat(float x) { return _mm512_set1_ps(x); }
INLINE floats floats_load(const float *from) { return _mm512_loadu_ps(from); }
INLINE void floats_store(float *to, floats a) { _mm512_storeu_ps(to, a); }
INLINE floats floats_mul_add(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
INLINE floats floats_add(floats a, floats b) { return _mm512_add_ps(a, b); }
INLINE floats floats_sub(floats a, floats b) { return _mm512_sub_ps(a, b); }
INLINE floats floats_sqrt(floats a) { return _mm512_sqrt_ps(a); }
INLINE floats floats_abs(floats a) { return _mm512_abs_ps(a); }
INLINE floats floats_max(floats a, floats b) { return _mm512_max_ps(a, b); }
INLINE floats floats_min(floats a, floats b) { return _mm512_min_ps(a, b); }
INLINE uint32_t floats_lt(floats a, floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
INLINE floats floats_narrowed(const vec *a) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(a[0])), _mm512_cvtpd_ps(a[1]),
                              1);
}
INLINE floats floats_tag(floats a, int32_t bits, int32_t tag) {
    __m512i kept = _mm512_andnot_si512(_mm512_set1_epi32(bits), _mm512_castps_si512(a));
    return _mm512_castsi512_ps(_mm512_or_si512(kept, _mm512_set1_epi32(tag)));
}
INLINE void floats_order(floats *low, floats *high) {
    __m512i a = _mm512_castps_si512(*low), b = _mm512_castps_si512(*high);
    *low = _mm512_castsi512_ps(_mm512_min_epu32(a, b));
    *high = _mm512_castsi512_ps(_mm512_max_epu32(a, b));
}

#elif defined(KD_ISA_AVX2)
#define FLOAT_LANES 8
typedef __m256 floats;

INLINE floats floats_splat(float x) { return _mm256_set1_ps(x); }
INLINE floats floats_load(const float *from) { return _mm256_loadu_ps(from); }
INLINE void floats_store(float *to, floats a) { _mm256_storeu_ps(to, a); }
INLINE floats floats_mul_add(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE floats floats_add(floats a, floats b) { return _mm256_add_ps(a, b); }
INLINE floats floats_sub(floats a, floats b) { return _mm256_sub_ps(a, b); }
INLINE floats floats_sqrt(floats a) { return _mm256_sqrt_ps(a); }
INLINE floats floats_abs(floats a) { return _mm256_andnot_ps(floats_splat(-0.0f), a); }
INLINE floats floats_max(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE floats floats_min(floats a, floats b) { return _mm256_min_ps(a, b); }
INLINE uint32_t floats_lt(floats a, floats b) {
    return (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ));
}
INLINE floats floats_narrowed(const vec *a) {
    return _mm256_set_m128(_mm256_cvtpd_ps(a[1]), _mm256_cvtpd_ps(a[0]));
}
INLINE floats floats_tag(floats a, int32_t bits, int32_t tag) {
    __m256i kept = _mm256_andnot_si256(_mm256_set1_epi32(bits), _mm256_castps_si256(a));
    return _mm256_castsi256_ps(_mm256_or_si256(kept, _mm256_set1_epi32(tag)));
}
INLINE void floats_order(floats *low, floats *high) {
    __m256i a = _mm256_castps_si256(*low), b = _mm256_castps_si256(*high);
    *low = _mm256_castsi256_ps(_mm256_min_epu32(a, b));
    *high = _mm256_castsi256_ps(_mm256_max_epu32(a, b));
}

#elif defined(KD_ISA_NEON)
#define FLOAT_LANES 4
typedef float32x4_t floats;

INLINE floats floats_splat(float x) { return vdupq_n_f32(x); }
INLINE floats floats_load(const float *from) { return vld1q_f32(from); }
INLINE void floats_store(float *to, floats a) { vst1q_f32(to, a); }
INLINE floats floats_mul_add(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
INLINE floats floats_add(floats a, floats b) { return vaddq_f32(a, b); }
INLINE floats floats_sub(floats a, floats b) { return vsubq_f32(a, b); }
INLINE floats floats_sqrt(floats a) { return vsqrtq_f32(a); }
INLINE floats floats_abs(floats a) { return vabsq_f32(a); }
INLINE floats floats_max(floats a, floats b) { return vmaxq_f32(a, b); }
INLINE floats floats_min(floats a, floats b) { return vminq_f32(a, b); }
INLINE uint32_t floats_lt(floats a, floats b) {
    static const uint32_t bits[FLOAT_LANES] = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(vcltq_f32(a, b), vld1q_u32(bits)));
}
INLINE floats floats_narrowed(const vec *a) {
    float lanes[FLOAT_LANES];
    vec_store_floats(lanes, *a);
    return floats_load(lanes);
}
INLINE floats floats_tag(floats a, int32_t bits, int32_t tag) {
    return vbslq_f32(vdupq_n_u32((uint32_t)bits), vreinterpretq_f32_s32(vdupq_n_s32(tag)), a);
}
INLINE void floats_order(floats *low, floats *high) {
    uint32x4_t a = vreinterpretq_u32_f32(*low), b = vreinterpretq_u32_f32(*high);
    *low = vreinterpretq_f32_u32(vminq_u32(a, b));
    *high = vreinterpretq_f32_u32(vmaxq_u32(a, b));
}

#else
#define FLOAT_LANES 4
typedef struct {
    float lane[FLOAT_LANES];
} floats;

#define RETURN_FLOATS(result)                                                                      \
    floats out;                                                                                    \
    FOUR_LANES(0, out.lane[i] = (result))                                                          \
    return out

INLINE floats floats_splat(float x) { RETURN_FLOATS(x); }
INLINE floats floats_load(const float *from) { RETURN_FLOATS(from[i]); }
INLINE void floats_store(float *to, floats a) { FOUR_LANES(0, to[i] = a.lane[i]) }
INLINE floats floats_mul_add(floats a, floats b, floats c) {
    RETURN_FLOATS(a.lane[i] * b.lane[i] + c.lane[i]);
}
INLINE floats floats_add(floats a, floats b) { RETURN_FLOATS(a.lane[i] + b.lane[i]); }
INLINE floats floats_sub(floats a, floats b) { RETURN_FLOATS(a.lane[i] - b.lane[i]); }
INLINE floats floats_sqrt(floats a) { RETURN_FLOATS(sqrtf(a.lane[i])); }
INLINE floats floats_abs(floats a) { RETURN_FLOATS(fabsf(a.lane[i])); }
/* Neither may hold NaN. */
INLINE floats floats_max(floats a, floats b) { RETURN_FLOATS(MAX(a.lane[i], b.lane[i])); }
INLINE floats floats_min(floats a, floats b) { RETURN_FLOATS(MIN(a.lane[i], b.lane[i])); }
/* A bit for each lane where a < b. */
INLINE uint32_t floats_lt(floats a, floats b) {
    uint32_t mask = 0;
    FOUR_LANES(0, mask |= (uint32_t)(a.lane[i] < b.lane[i]) << i)
    return mask;
}
/* Rounds the lanes of VECS_PER_FLOATS vectors. */
INLINE floats floats_narrowed(const vec *a) { RETURN_FLOATS((float)a->lane[i]); }
/* Replaces the given low bits of each lane's encoding by `tag`, which has no others. */
INLINE floats floats_tag(floats a, int32_t bits, int32_t tag) {
    int32_t words[FLOAT_LANES];
    memcpy(words, &a, sizeof a);
    FOUR_LANES(0, words[i] = (words[i] & ~bits) | tag)
    memcpy(&a, words, sizeof a);
    return a;
}
/* Leaves the smaller of each pair in *low and the larger in *high. No lane may be negative or NaN,
 * so their encodings may be compared as integers, which some CPUs do twice as fast. */
INLINE void floats_order(floats *low, floats *high) {
    const floats smaller = floats_min(*low, *high);
    *high = floats_max(*high, *low);
    *low = smaller;
}
#endif

#define VECS_PER_FLOATS (FLOAT_LANES / VEC_LANES)
#define ALL_FLOATS ((1u << FLOAT_LANES) - 1) /* the mask of every lane */

INLINE floats add_square(floats sum, floats gap) { return floats_mul_add(gap, gap, sum); }

/* The offset from x to the nearest number between `low` and `high`. */
INLINE floats gap_to_range(floats x, float low, float high) {
    return floats_sub(floats_max(floats_min(x, floats_splat(high)), floats_splat(low)), x);
}

#endif
