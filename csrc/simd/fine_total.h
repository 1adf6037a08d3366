/* A 32-bit sum as a 16-bit total, for the scan's fine codes: five bits of a float's exponent and
 * eleven of its fraction. No step lets a larger sum have a smaller total. */
#ifndef KD_SIMD_FINE_TOTAL_H
#define KD_SIMD_FINE_TOTAL_H

#include "base/compiler.h"

#define FINE_SHIFT 12
#define FINE_ONE (127 << 11)

ALWAYS_INLINE uint16_t fine_total(uint32_t sum) {
    float halved = (float)(int32_t)(sum >> 1 | 1);
    uint32_t bits;
    memcpy(&bits, &halved, sizeof bits);
    return (uint16_t)((bits >> FINE_SHIFT) - FINE_ONE);
}

#endif
