/* The distances between rows of bits.
 *
 * Each is one division of whole numbers that float64 holds exactly. So equal fractions tie, and
 * rounding keeps these two facts, on which the search rests: a distance never rises when the two
 * share one more of their set bits, and never falls when the row sets one more that the query has
 * clear. */
#ifndef KD_BITS_FORMULAS_H
#define KD_BITS_FORMULAS_H

#include <math.h>

#include "base/compiler.h"
#include "bits/bits.h"

ALWAYS_INLINE double fraction(int64_t above, int64_t below) {
    return above ? (double)above / (double)below : 0;
}

/* The distance, given how many bits are set in the query, in the row and in both. It is infinite if
 * no two rows of `n_bits` can share so few. */
ALWAYS_INLINE double bit_distance(kd_bit_formula formula, int64_t n_bits, int64_t in_query,
                                  int64_t in_row, int64_t in_both) {
    const int64_t differing = in_query + in_row - 2 * in_both;
    const int64_t in_neither = n_bits - differing - in_both;
    if (in_neither < 0) return INFINITY;
    switch (formula) {
    case KD_DIFFERING_BITS: return (double)differing;
    case KD_BIT_HAMMING: return fraction(differing, n_bits);
    case KD_JACCARD: return fraction(differing, in_both + differing);
    case KD_DICE: return fraction(differing, 2 * in_both + differing);
    case KD_ROGERS_TANIMOTO: return fraction(2 * differing, n_bits + differing);
    case KD_RUSSELL_RAO: return fraction(n_bits - in_both, n_bits);
    case KD_SOKAL_SNEATH: return fraction(2 * differing, in_both + 2 * differing);
    case KD_YULE: break;
    }
    const int64_t discordant = (in_query - in_both) * (in_row - in_both);
    return fraction(2 * discordant, in_both * in_neither + discordant);
}

#endif
