/* Arithmetic on counts. */
#ifndef KD_INTEGERS_H
#define KD_INTEGERS_H

#include "base/compiler.h"

ALWAYS_INLINE int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

ALWAYS_INLINE int64_t round_up(int64_t count, int64_t multiple) {
    return divide_up(count, multiple) * multiple;
}

ALWAYS_INLINE int64_t common_divisor(int64_t a, int64_t b) {
    for (int64_t rest; b; a = b, b = rest) rest = a % b;
    return a;
}

/* A step whose multiples, modulo `count`, visit every number below it once. It is near the golden
 * section, which makes the first few of them a fair sample of all. */
ALWAYS_INLINE int64_t scattering_step(int64_t count) {
    int64_t step = (int64_t)(0.618034 * (double)count) + 1;
    while (common_divisor(step, count) > 1) step++;
    return step;
}

#endif
