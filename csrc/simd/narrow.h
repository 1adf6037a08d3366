/* Loading a `vec` from float16, int8 or uint8. The last section defines what each word means.
 *
 * Parameters: those of simd.h. */
#ifndef KD_NARROW_H
#define KD_NARROW_H

#include "simd/simd.h"

/* The value of a float16's bits. */
ALWAYS_INLINE double half_value(uint16_t bits) {
    const uint64_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double normal =
        double_of((exponent == 31 ? 2047 : exponent + 1008) << 52 | fraction << 42);
    const double magnitude = exponent ? normal : (double)fraction * 0x1p-24;
    return double_of(bits_of(magnitude) | (uint64_t)(bits >> 15) << 63);
}

#if defined(KD_ISA_AVX512)
INLINE vec vec_load_halves(const uint16_t *from) {
    return _mm512_cvtps_pd(_mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from)));
}
INLINE vec vec_load_int8(const int8_t *from) {
    return _mm512_cvtepi32_pd(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)from)));
}
INLINE vec vec_load_uint8(const uint8_t *from) {
    return _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from)));
}

#elif defined(KD_ISA_AVX2)
INLINE __m128i four_bytes(const void *from) {
    int32_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return _mm_cvtsi32_si128(bytes);
}
INLINE vec vec_load_halves(const uint16_t *from) {
    return _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadl_epi64((const __m128i *)from)));
}
INLINE vec vec_load_int8(const int8_t *from) {
    return _mm256_cvtepi32_pd(_mm_cvtepi8_epi32(four_bytes(from)));
}
INLINE vec vec_load_uint8(const uint8_t *from) {
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(four_bytes(from)));
}

#elif defined(KD_ISA_NEON)
INLINE vec widen_floats(float32x4_t a) {
    return (vec){vcvt_f64_f32(vget_low_f32(a)), vcvt_high_f64_f32(a)};
}
INLINE uint8x8_t four_bytes(const void *from) {
    uint32_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return vreinterpret_u8_u32(vdup_n_u32(bytes));
}
INLINE vec vec_load_halves(const uint16_t *from) {
    return widen_floats(vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))));
}
INLINE vec vec_load_int8(const int8_t *from) {
    int16x8_t words = vmovl_s8(vreinterpret_s8_u8(four_bytes(from)));
    return widen_floats(vcvtq_f32_s32(vmovl_s16(vget_low_s16(words))));
}
INLINE vec vec_load_uint8(const uint8_t *from) {
    return widen_floats(vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(four_bytes(from))))));
}

#else
INLINE vec vec_load_halves(const uint16_t *from) { RETURN_VEC(half_value(from[i])); }
INLINE vec vec_load_int8(const int8_t *from) { RETURN_VEC(from[i]); }
INLINE vec vec_load_uint8(const uint8_t *from) { RETURN_VEC(from[i]); }
#endif

#endif
