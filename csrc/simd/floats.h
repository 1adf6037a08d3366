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
INLINE floats floats_max(floats a, floats b) { return _mm512_max_ps(a, b); }
INLINE floats floats_min(floats a, floats b) { return _mm512_min_ps(a, b); }
INLINE uint32_t floats_lt(floats a, floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }

#elif defined(KD_ISA_AVX2)
#define FLOAT_LANES 8
typedef __m256 floats;

INLINE floats floats_splat(float x) { return _mm256_set1_ps(x); }
INLINE floats floats_load(const float *from) { return _mm256_loadu_ps(from); }
INLINE void floats_store(float *to, floats a) { _mm256_storeu_ps(to, a); }
INLINE floats floats_mul_add(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE floats floats_max(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE floats floats_min(floats a, floats b) { return _mm256_min_ps(a, b); }
INLINE uint32_t floats_lt(floats a, floats b) {
    return (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

#elif defined(KD_ISA_NEON)
#define FLOAT_LANES 4
typedef float32x4_t floats;

INLINE floats floats_splat(float x) { return vdupq_n_f32(x); }
INLINE floats floats_load(const float *from) { return vld1q_f32(from); }
INLINE void floats_store(float *to, floats a) { vst1q_f32(to, a); }
INLINE floats floats_mul_add(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
INLINE floats floats_max(floats a, floats b) { return vmaxq_f32(a, b); }
INLINE floats floats_min(floats a, floats b) { return vminq_f32(a, b); }
INLINE uint32_t floats_lt(floats a, floats b) {
    static const uint32_t bits[FLOAT_LANES] = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(vcltq_f32(a, b), vld1q_u32(bits)));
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
/* Neither may hold NaN. */
INLINE floats floats_max(floats a, floats b) { RETURN_FLOATS(MAX(a.lane[i], b.lane[i])); }
INLINE floats floats_min(floats a, floats b) { RETURN_FLOATS(MIN(a.lane[i], b.lane[i])); }
/* A bit for each lane where a < b. */
INLINE uint32_t floats_lt(floats a, floats b) {
    uint32_t mask = 0;
    FOUR_LANES(0, mask |= (uint32_t)(a.lane[i] < b.lane[i]) << i)
    return mask;
}
#endif

#endif
