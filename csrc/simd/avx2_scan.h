/* The vocabulary of portable_scan.h in AVX2. */
#ifndef KD_SIMD_AVX2_SCAN_H
#define KD_SIMD_AVX2_SCAN_H

#ifndef KD_ISA_AVX2
#define KD_ISA_AVX2
#endif

#include "simd/fine_total.h"
#include "simd/simd.h"

/* Twelve totals, a block's two registers, a query and a product fill the sixteen registers. */
#define TILE_QUERIES 6

typedef struct {
    __m256i first, last;
} words;

#define BY_HALF(op, a, b) ((words){op(a.first, b.first), op(a.last, b.last)})

INLINE words words_load(const uint16_t *from) {
    const __m256i *halves = (const __m256i *)from;
    return (words){_mm256_loadu_si256(halves), _mm256_loadu_si256(halves + 1)};
}
INLINE void words_store(uint16_t *to, words a) {
    _mm256_storeu_si256((__m256i *)to, a.first);
    _mm256_storeu_si256((__m256i *)to + 1, a.last);
}
INLINE words words_repeat(uint32_t doubled) {
    __m256i half = _mm256_set1_epi32((int)doubled);
    return (words){half, half};
}

/* Given the intrinsics, GCC 12 puts a tile's products before its sums, and spills the sums. */
#if defined(__GNUC__) && !defined(__clang__)
#define ADD_IN_PLACE(mnemonic, intrinsic, a, b) __asm__(mnemonic " %1, %0, %0" : "+x"(a) : "x"(b))
#else
#define ADD_IN_PLACE(mnemonic, intrinsic, a, b) a = intrinsic(a, b)
#endif

INLINE __m256i half_add(__m256i a, __m256i b) {
    ADD_IN_PLACE("vpaddw", _mm256_add_epi16, a, b);
    return a;
}
INLINE words words_add(words a, words b) { return BY_HALF(half_add, a, b); }
INLINE words words_min(words a, words b) { return BY_HALF(_mm256_min_epu16, a, b); }
INLINE words words_shift_right(words a, int bits) {
    __m128i count = _mm_cvtsi32_si128(bits);
    return (words){_mm256_srl_epi16(a.first, count), _mm256_srl_epi16(a.last, count)};
}

INLINE __m256i half_at_most(__m256i a, __m256i limit) {
    return _mm256_cmpeq_epi16(_mm256_min_epu16(a, limit), a);
}
INLINE uint32_t words_any_at_most(words a, words limit) {
    __m256i lower = _mm256_min_epu16(a.first, a.last);
    return (uint32_t)_mm256_movemask_epi8(half_at_most(lower, limit.first));
}
INLINE uint32_t words_at_most(words a, words limit) {
    words passes = BY_HALF(half_at_most, a, limit);
    /* Packing interleaves the halves eight rows at a time; the permutation undoes that. */
    __m256i bytes = _mm256_packs_epi16(passes.first, passes.last);
    return (uint32_t)_mm256_movemask_epi8(_mm256_permute4x64_epi64(bytes, 0xd8));
}

INLINE __m256i half_gaps(__m256i a, __m256i b) {
    return _mm256_or_si256(_mm256_subs_epu8(a, b), _mm256_subs_epu8(b, a));
}
INLINE words levels_gaps(words a, words b) { return BY_HALF(half_gaps, a, b); }
INLINE words levels_max(words a, words b) { return BY_HALF(_mm256_max_epu8, a, b); }

INLINE words levels_dot(words a, words b) { return BY_HALF(_mm256_maddubs_epi16, a, b); }
INLINE words levels_twice_excess(words a, words b) {
    return levels_dot(BY_HALF(_mm256_subs_epu8, a, b), words_repeat(0x02020202));
}
INLINE words levels_larger(words a) {
    words both = levels_max(a, words_shift_right(a, 8)), low = words_repeat(0x00ff00ff);
    return BY_HALF(_mm256_and_si256, both, low);
}
INLINE words levels_mismatches(words a, words b) {
    words differences = BY_HALF(_mm256_xor_si256, a, b), ones = words_repeat(0x01010101);
    return levels_dot(BY_HALF(_mm256_min_epu8, differences, ones), ones);
}

#define FINE_ROWS 16

INLINE words add_fine_products(words sums, words a, uint32_t b) {
    words pairs = words_repeat(b), products = BY_HALF(_mm256_madd_epi16, a, pairs);
    ADD_IN_PLACE("vpaddd", _mm256_add_epi32, sums.first, products.first);
    ADD_IN_PLACE("vpaddd", _mm256_add_epi32, sums.last, products.last);
    return sums;
}
INLINE __m256i half_fine_totals(__m256i sums, __m256i biases) {
    __m256i halved = _mm256_srli_epi32(_mm256_add_epi32(sums, biases), 1);
    __m256 floats = _mm256_cvtepi32_ps(_mm256_or_si256(halved, _mm256_set1_epi32(1)));
    return _mm256_sub_epi32(_mm256_srli_epi32(_mm256_castps_si256(floats), FINE_SHIFT),
                            _mm256_set1_epi32(FINE_ONE));
}
INLINE void store_fine_totals(uint16_t *to, words sums, uint32_t bias) {
    words biases = words_repeat(bias), totals = BY_HALF(half_fine_totals, sums, biases);
    __m256i packed = _mm256_packus_epi32(totals.first, totals.last);
    _mm256_storeu_si256((__m256i *)to, _mm256_permute4x64_epi64(packed, 0xd8));
}

INLINE void vec_store_levels(uint8_t *to, vec a) {
    __m128i whole = _mm256_cvtpd_epi32(a);
    int32_t levels = _mm_cvtsi128_si32(_mm_shuffle_epi8(whole, _mm_set1_epi32(0x0c080400)));
    memcpy(to, &levels, sizeof levels);
}

INLINE uint32_t levels_squared_distance(const uint8_t *a, const uint8_t *b, int64_t count) {
    __m256i sums = _mm256_setzero_si256();
    for (int64_t i = 0; i < count; i += 32) {
        __m256i gaps = half_gaps(_mm256_loadu_si256((const __m256i *)(a + i)),
                                 _mm256_loadu_si256((const __m256i *)(b + i)));
        __m256i even = _mm256_and_si256(gaps, _mm256_set1_epi16(0xff));
        __m256i odd = _mm256_srli_epi16(gaps, 8);
        sums = _mm256_add_epi32(
            sums, _mm256_add_epi32(_mm256_madd_epi16(even, even), _mm256_madd_epi16(odd, odd)));
    }
    __m128i four = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
    __m128i two = _mm_add_epi32(four, _mm_shuffle_epi32(four, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_add_epi32(two, _mm_shuffle_epi32(two, 0xb1)));
}

INLINE void vec_transpose(vec *rows) {
    vec even01 = _mm256_unpacklo_pd(rows[0], rows[1]), odd01 = _mm256_unpackhi_pd(rows[0], rows[1]);
    vec even23 = _mm256_unpacklo_pd(rows[2], rows[3]), odd23 = _mm256_unpackhi_pd(rows[2], rows[3]);
    rows[0] = _mm256_insertf128_pd(even01, _mm256_castpd256_pd128(even23), 1);
    rows[1] = _mm256_insertf128_pd(odd01, _mm256_castpd256_pd128(odd23), 1);
    rows[2] = _mm256_permute2f128_pd(even01, even23, 0x31);
    rows[3] = _mm256_permute2f128_pd(odd01, odd23, 0x31);
}

#endif
