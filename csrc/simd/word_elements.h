/* The operations of a tile, for instruction sets whose products of bytes add up in 16 bits.
 *
 * An `element` is one row's share of a vector. It holds either the levels of ELEMENT_LEVELS
 * neighbouring axes, or a sum. An `elements` holds one for each of the 32 rows of a block.
 *
 * Parameters: those of simd.h. */
#ifndef KD_SIMD_WORD_ELEMENTS_H
#define KD_SIMD_WORD_ELEMENTS_H

#if defined(KD_ISA_AVX2)
#include "simd/avx2_scan.h"
#elif defined(KD_ISA_NEON)
#include "simd/neon_scan.h"
#else
#include "simd/portable_scan.h"
#endif

typedef uint16_t element;
typedef words elements;

#define ELEMENT_LEVELS 2
#define PRODUCT_MIDDLE 90 /* two products of this and twice this just fit a signed word */
#define PRODUCT_AXES 32   /* more would make too many sums wrap */

/* The row of a block that an element stands for. */
ALWAYS_INLINE int row_of_element(int position) { return position; }

/* An element as elements_repeat takes it. */
ALWAYS_INLINE uint32_t repeatable(element a) { return a * 0x10001u; }

INLINE elements elements_load(const element *from) { return words_load(from); }
INLINE elements elements_repeat(uint32_t a) { return words_repeat(a); }
INLINE elements elements_add(elements a, elements b) { return words_add(a, b); }

INLINE elements add_products(elements sums, elements a, elements b) {
    return words_add(sums, levels_dot(a, b));
}
INLINE elements add_twice_excess(elements sums, elements a, elements b) {
    return words_add(sums, levels_twice_excess(a, b));
}
INLINE elements add_mismatches(elements sums, elements a, elements b) {
    return words_add(sums, levels_mismatches(a, b));
}
INLINE elements widen_gaps(elements gaps, elements a, elements b) {
    return levels_max(gaps, levels_gaps(a, b));
}
INLINE elements largest_level(elements a) { return levels_larger(a); }

/* The sums without their lowest `bits`, in row order. They must fit a word. */
INLINE words elements_to_words(elements sums, int bits) { return words_shift_right(sums, bits); }

/* Whether sums that are added up in one element always fit a word. */
#define ELEMENTS_ARE_WORDS true

#endif
