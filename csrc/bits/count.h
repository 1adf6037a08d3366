/* Population counts for many rows at once.
 *
 * Each lane has a counter, written in binary across several vectors, its digits: vector d holds
 * digit d of every lane's counter. Two lines are added to the lowest digit with one full adder,
 * two of that digit's carries to the next digit with another, and so on. That is the carry-save
 * method of Harley and Seal, and takes about one full adder a line.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_BITS_COUNT_H
#define KD_BITS_COUNT_H

#include "bits/bits.h"
#include "simd/bit_lanes.h"

#define LINES_A_STEP 16
#define LOW_DIGITS 5 /* those that stay in registers */
#define MOST_DIGITS 26

_Static_assert(KD_MOST_BITS < 1 << (MOST_DIGITS - 1), "a counter holds any count");

typedef struct {
    _Alignas(CACHE_LINE) uint64_t digits[MOST_DIGITS][KD_STRIP_WORDS];
    int n_digits; /* at least LOW_DIGITS */
} counters;

/* Each of these adds bits to a digit and those below it, and returns the carry. */

INLINE bit_lanes full_add(bit_lanes *digit, bit_lanes a, bit_lanes b) {
    bit_lanes carry = bits_majority(a, b, *digit);
    *digit = bits_parity(a, b, *digit);
    return carry;
}

INLINE bit_lanes half_add(bit_lanes *digit, bit_lanes a) {
    bit_lanes carry = bits_and(a, *digit);
    *digit = bits_xor(a, *digit);
    return carry;
}

INLINE bit_lanes add_4_lines(bit_lanes *low, const uint64_t *lines, const uint32_t *at) {
    bit_lanes first = full_add(low, bits_load(lines + at[0]), bits_load(lines + at[1]));
    bit_lanes second = full_add(low, bits_load(lines + at[2]), bits_load(lines + at[3]));
    return full_add(low + 1, first, second);
}

INLINE bit_lanes add_8_lines(bit_lanes *low, const uint64_t *lines, const uint32_t *at) {
    bit_lanes first = add_4_lines(low, lines, at);
    return full_add(low + 2, first, add_4_lines(low, lines, at + 4));
}

INLINE bit_lanes add_16_lines(bit_lanes *low, const uint64_t *lines, const uint32_t *at) {
    bit_lanes first = add_8_lines(low, lines, at);
    return full_add(low + 3, first, add_8_lines(low, lines, at + 8));
}

/* Counts the set bits in each lane of the lines that start at the words `offsets`, of which there
 * are a multiple of LINES_A_STEP. */
INLINE void count_lines(counters *counts, const uint64_t *lines, const uint32_t *offsets,
                        int64_t n_lines) {
    const int n_digits = counts->n_digits;
    for (int word = 0; word < KD_STRIP_WORDS; word += BIT_WORDS) {
        bit_lanes low[LOW_DIGITS];
        EACH(d, LOW_DIGITS) low[d] = bits_splat(0);
        for (int d = LOW_DIGITS; d < n_digits; d++) bits_store(counts->digits[d] + word, low[0]);
        for (int64_t i = 0; i < n_lines; i += 2 * LINES_A_STEP) {
            bit_lanes carry = add_16_lines(low, lines + word, offsets + i);
            if (i + LINES_A_STEP < n_lines)
                carry = full_add(low + 4, carry, add_16_lines(low, lines + word, offsets + i + 16));
            else
                carry = half_add(low + 4, carry);
            for (int d = LOW_DIGITS; d < n_digits; d++) {
                bit_lanes digit = bits_load(counts->digits[d] + word);
                carry = half_add(&digit, carry);
                bits_store(counts->digits[d] + word, digit);
            }
        }
        EACH(d, LOW_DIGITS) bits_store(counts->digits[d] + word, low[d]);
    }
}

/* Marks the lanes whose counter is at least `least`, and says whether there are any. They are those
 * where adding the complement of `least`, and 1, carries out of the last digit. */
INLINE bool mark_at_least(const counters *counts, int64_t least, uint64_t *marks) {
    bool any = false;
    for (int word = 0; word < KD_STRIP_WORDS; word += BIT_WORDS) {
        bit_lanes carry = bits_splat(UINT64_MAX);
        for (int d = 0; d < counts->n_digits; d++) {
            bit_lanes complement = bits_splat((uint64_t)(least >> d & 1) - 1);
            carry = bits_majority(bits_load(counts->digits[d] + word), complement, carry);
        }
        bits_store(marks + word, carry);
        any |= bits_any(carry);
    }
    return any;
}

ALWAYS_INLINE int64_t counter_of(const counters *counts, int lane) {
    int64_t count = 0;
    for (int d = counts->n_digits - 1; d >= 0; d--)
        count = 2 * count + (int64_t)(counts->digits[d][lane / 64] >> lane % 64 & 1);
    return count;
}

#endif
