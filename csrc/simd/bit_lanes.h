/* Vectors of single bits, one to a lane. The last section defines what each operation means.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_BIT_LANES_H
#define KD_BIT_LANES_H

#include <stdbool.h>

#include "simd/simd.h"

#if defined(KD_ISA_AVX512)
#define BIT_WORDS 8
typedef __m512i bit_lanes;

INLINE bit_lanes bits_splat(uint64_t word) { return _mm512_set1_epi64((long long)word); }
INLINE bit_lanes bits_load(const uint64_t *from) { return _mm512_loadu_si512(from); }
INLINE void bits_store(uint64_t *to, bit_lanes a) { _mm512_storeu_si512(to, a); }
INLINE bit_lanes bits_and(bit_lanes a, bit_lanes b) { return _mm512_and_si512(a, b); }
INLINE bit_lanes bits_xor(bit_lanes a, bit_lanes b) { return _mm512_xor_si512(a, b); }
INLINE bit_lanes bits_parity(bit_lanes a, bit_lanes b, bit_lanes c) {
    return _mm512_ternarylogic_epi64(a, b, c, 0x96);
}
INLINE bit_lanes bits_majority(bit_lanes a, bit_lanes b, bit_lanes c) {
    return _mm512_ternarylogic_epi64(a, b, c, 0xe8);
}
INLINE bool bits_any(bit_lanes a) { return _mm512_test_epi64_mask(a, a) != 0; }

#elif defined(KD_ISA_AVX2)
#define BIT_WORDS 4
typedef __m256i bit_lanes;

INLINE bit_lanes bits_splat(uint64_t word) { return _mm256_set1_epi64x((long long)word); }
INLINE bit_lanes bits_load(const uint64_t *from) {
    return _mm256_loadu_si256((const __m256i *)from);
}
INLINE void bits_store(uint64_t *to, bit_lanes a) { _mm256_storeu_si256((__m256i *)to, a); }
INLINE bit_lanes bits_and(bit_lanes a, bit_lanes b) { return _mm256_and_si256(a, b); }
INLINE bit_lanes bits_xor(bit_lanes a, bit_lanes b) { return _mm256_xor_si256(a, b); }
INLINE bit_lanes bits_parity(bit_lanes a, bit_lanes b, bit_lanes c) {
    return bits_xor(bits_xor(a, b), c);
}
INLINE bit_lanes bits_majority(bit_lanes a, bit_lanes b, bit_lanes c) {
    return _mm256_or_si256(bits_and(a, b), bits_and(bits_xor(a, b), c));
}
INLINE bool bits_any(bit_lanes a) { return !_mm256_testz_si256(a, a); }

#elif defined(KD_ISA_NEON)
#define BIT_WORDS 2
typedef uint64x2_t bit_lanes;

INLINE bit_lanes bits_splat(uint64_t word) { return vdupq_n_u64(word); }
INLINE bit_lanes bits_load(const uint64_t *from) { return vld1q_u64(from); }
INLINE void bits_store(uint64_t *to, bit_lanes a) { vst1q_u64(to, a); }
INLINE bit_lanes bits_and(bit_lanes a, bit_lanes b) { return vandq_u64(a, b); }
INLINE bit_lanes bits_xor(bit_lanes a, bit_lanes b) { return veorq_u64(a, b); }
INLINE bit_lanes bits_parity(bit_lanes a, bit_lanes b, bit_lanes c) {
    return veorq_u64(veorq_u64(a, b), c);
}
INLINE bit_lanes bits_majority(bit_lanes a, bit_lanes b, bit_lanes c) {
    return vbslq_u64(veorq_u64(a, b), c, a);
}
INLINE bool bits_any(bit_lanes a) { return vmaxvq_u32(vreinterpretq_u32_u64(a)) != 0; }

#else
#define BIT_WORDS 1 /* the 64-bit words in a vector */
typedef uint64_t bit_lanes;

INLINE bit_lanes bits_splat(uint64_t word) { return word; }
INLINE bit_lanes bits_load(const uint64_t *from) { return *from; }
INLINE void bits_store(uint64_t *to, bit_lanes a) { *to = a; }
INLINE bit_lanes bits_and(bit_lanes a, bit_lanes b) { return a & b; }
INLINE bit_lanes bits_xor(bit_lanes a, bit_lanes b) { return a ^ b; }
/* These two are the low and the high bit of the sum of three bits. */
INLINE bit_lanes bits_parity(bit_lanes a, bit_lanes b, bit_lanes c) { return a ^ b ^ c; }
INLINE bit_lanes bits_majority(bit_lanes a, bit_lanes b, bit_lanes c) {
    return (a & b) | ((a ^ b) & c);
}
INLINE bool bits_any(bit_lanes a) { return a != 0; }
#endif

#endif
