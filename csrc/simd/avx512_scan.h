/* The vocabulary of portable_scan.h and word_elements.h in AVX-512.
 *
 * VNNI multiplies four levels and adds them to a 32-bit sum in one instruction, so an element is
 * twice as wide as elsewhere, levels use the whole byte, and no sum wraps. */
#ifndef KD_SIMD_AVX512_SCAN_H
#define KD_SIMD_AVX512_SCAN_H

#ifndef KD_ISA_AVX512
#define KD_ISA_AVX512
#endif

#include "simd/fine_total.h"
#include "simd/simd.h"

#define TILE_QUERIES 8

typedef __m512i words;

INLINE words words_load(const uint16_t *from) { return _mm512_loadu_si512(from); }
INLINE void words_store(uint16_t *to, words a) { _mm512_storeu_si512(to, a); }
INLINE words words_repeat(uint32_t doubled) { return _mm512_set1_epi32((int)doubled); }
INLINE words words_add(words a, words b) { return _mm512_add_epi16(a, b); }
INLINE words words_min(words a, words b) { return _mm512_min_epu16(a, b); }
INLINE uint32_t words_at_most(words a, words limit) { return _mm512_cmple_epu16_mask(a, limit); }
INLINE uint32_t words_any_at_most(words a, words limit) { return words_at_most(a, limit); }

typedef uint32_t element;
typedef struct {
    __m512i first, last;
} elements;

#define ELEMENT_LEVELS 4
#define PRODUCT_MIDDLE 127
#define PRODUCT_AXES 32768
#define ELEMENTS_ARE_WORDS false

#define BY_HALF(op, a, b) ((elements){op(a.first, b.first), op(a.last, b.last)})

/* elements_to_words takes four elements from each half in turn. */
ALWAYS_INLINE int row_of_element(int position) {
    return position % 16 / 4 * 8 + position / 16 * 4 + position % 4;
}
ALWAYS_INLINE uint32_t repeatable(element a) { return a; }

INLINE elements elements_load(const element *from) {
    return (elements){_mm512_loadu_si512(from), _mm512_loadu_si512(from + 16)};
}
INLINE elements elements_repeat(uint32_t a) {
    __m512i half = _mm512_set1_epi32((int)a);
    return (elements){half, half};
}
INLINE elements elements_add(elements a, elements b) { return BY_HALF(_mm512_add_epi32, a, b); }

/* Given the intrinsics, GCC 12 copies every sum twice a step, which halves a tile's speed. */
#if defined(__GNUC__) && !defined(__clang__)
#define MULTIPLY_ADD(name, sums, a, b)                                                             \
    __asm__("vp" #name " %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b))
#else
#define MULTIPLY_ADD(name, sums, a, b) sums = _mm512_##name##_epi32(sums, a, b)
#endif

INLINE elements add_products(elements sums, elements a, elements b) {
    MULTIPLY_ADD(dpbusd, sums.first, a.first, b.first);
    MULTIPLY_ADD(dpbusd, sums.last, a.last, b.last);
    return sums;
}
INLINE elements add_twice_excess(elements sums, elements a, elements b) {
    return add_products(sums, BY_HALF(_mm512_subs_epu8, a, b), elements_repeat(0x02020202));
}
INLINE elements add_mismatches(elements sums, elements a, elements b) {
    elements differences = BY_HALF(_mm512_xor_si512, a, b), ones = elements_repeat(0x01010101);
    return add_products(sums, BY_HALF(_mm512_min_epu8, differences, ones), ones);
}

INLINE __m512i half_gaps(__m512i a, __m512i b) {
    return _mm512_or_si512(_mm512_subs_epu8(a, b), _mm512_subs_epu8(b, a));
}
INLINE elements widen_gaps(elements gaps, elements a, elements b) {
    elements next = BY_HALF(half_gaps, a, b);
    return BY_HALF(_mm512_max_epu8, gaps, next);
}
INLINE __m512i half_largest_level(__m512i a) {
    a = _mm512_max_epu8(a, _mm512_slli_epi32(a, 16));
    return _mm512_srli_epi32(_mm512_max_epu8(a, _mm512_slli_epi32(a, 8)), 24);
}
INLINE elements largest_level(elements a) {
    return (elements){half_largest_level(a.first), half_largest_level(a.last)};
}

INLINE words elements_to_words(elements sums, int bits) {
    elements counts = elements_repeat((uint32_t)bits),
             shifted = BY_HALF(_mm512_srlv_epi32, sums, counts);
    return _mm512_packus_epi32(shifted.first, shifted.last);
}

#define FINE_ROWS 32

INLINE elements add_fine_products(elements sums, elements a, uint32_t b) {
    elements pairs = elements_repeat(b);
    MULTIPLY_ADD(dpwssd, sums.first, a.first, pairs.first);
    MULTIPLY_ADD(dpwssd, sums.last, a.last, pairs.last);
    return sums;
}
INLINE __m512i half_fine_totals(__m512i sums, __m512i biases) {
    __m512i halved = _mm512_srli_epi32(_mm512_add_epi32(sums, biases), 1);
    __m512 floats = _mm512_cvtepi32_ps(_mm512_or_si512(halved, _mm512_set1_epi32(1)));
    return _mm512_sub_epi32(_mm512_srli_epi32(_mm512_castps_si512(floats), FINE_SHIFT),
                            _mm512_set1_epi32(FINE_ONE));
}
INLINE void store_fine_totals(uint16_t *to, elements sums, uint32_t bias) {
    elements biases = elements_repeat(bias), totals = BY_HALF(half_fine_totals, sums, biases);
    words_store(to, _mm512_packus_epi32(totals.first, totals.last));
}

INLINE void vec_store_levels(uint8_t *to, vec a) {
    _mm_storel_epi64((__m128i *)to, _mm512_cvtepi64_epi8(_mm512_cvtpd_epi64(a)));
}

INLINE uint32_t levels_squared_distance(const uint8_t *a, const uint8_t *b, int64_t count) {
    __m512i sums = _mm512_setzero_si512();
    for (int64_t i = 0; i < count; i += 64) {
        __m512i gaps = half_gaps(_mm512_loadu_si512(a + i), _mm512_loadu_si512(b + i));
        __m512i even = _mm512_and_si512(gaps, _mm512_set1_epi16(0xff));
        __m512i odd = _mm512_srli_epi16(gaps, 8);
        sums = _mm512_add_epi32(
            sums, _mm512_add_epi32(_mm512_madd_epi16(even, even), _mm512_madd_epi16(odd, odd)));
    }
    return (uint32_t)_mm512_reduce_add_epi32(sums);
}

/* Transposes single lanes, then pairs of lanes, then pairs of pairs. */
INLINE void vec_transpose(vec *rows) {
    vec singles[VEC_LANES], pairs[VEC_LANES];
    UNROLL
    for (int i = 0; i < VEC_LANES; i += 2) {
        singles[i] = _mm512_unpacklo_pd(rows[i], rows[i + 1]);
        singles[i + 1] = _mm512_unpackhi_pd(rows[i], rows[i + 1]);
    }
    UNROLL
    for (int n = 0; n < VEC_LANES / 2; n++) {
        int i = n / 2 * 4 + n % 2;
        pairs[i] = _mm512_shuffle_f64x2(singles[i], singles[i + 2], 0x88);
        pairs[i + 2] = _mm512_shuffle_f64x2(singles[i], singles[i + 2], 0xdd);
    }
    UNROLL
    for (int i = 0; i < VEC_LANES / 2; i++) {
        rows[i] = _mm512_shuffle_f64x2(pairs[i], pairs[i + 4], 0x88);
        rows[i + 4] = _mm512_shuffle_f64x2(pairs[i], pairs[i + 4], 0xdd);
    }
}

#endif
