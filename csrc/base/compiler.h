/* What compilers spell differently. */
#ifndef KD_COMPILER_H
#define KD_COMPILER_H

#include <stdint.h>
#include <string.h>

#include "base/exact_math.h"
#include "base/memory.h"

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define KD_X86_64 1
#elif defined(__aarch64__) || defined(_M_ARM64)
#define KD_ARM64 1
#endif

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>

#define ALWAYS_INLINE static __forceinline
#define NEVER_INLINE static __declspec(noinline)
#define TARGET(features)
#define UNROLL
#define NO_UNROLL
#define UNLIKELY(condition) (condition)
#ifdef KD_X86_64
#define PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#define PREFETCH_TO_L2(address) _mm_prefetch((const char *)(address), _MM_HINT_T1)
#else
#define PREFETCH(address) __prefetch(address)
#define PREFETCH_TO_L2(address) __prefetch(address)
#endif

ALWAYS_INLINE int lowest_bit(uint32_t bits) {
    unsigned long position;
    _BitScanForward(&position, bits);
    return (int)position;
}

ALWAYS_INLINE int leading_zeros(uint64_t bits) {
    unsigned long position;
    _BitScanReverse64(&position, bits);
    return 63 - (int)position;
}

/* __popcnt would need a CPU check that the portable kernels do not make. */
ALWAYS_INLINE int count_bits(uint32_t bits) {
    bits -= (bits >> 1) & 0x55555555u;
    bits = (bits & 0x33333333u) + ((bits >> 2) & 0x33333333u);
    return (int)((((bits + (bits >> 4)) & 0x0f0f0f0fu) * 0x01010101u) >> 24);
}
#else
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE static __attribute__((noinline, unused))
#define TARGET(features) __attribute__((target(features)))
#ifdef __clang__
#define UNROLL /* clang unrolls short constant loops unasked */
#else
#define UNROLL _Pragma("GCC unroll 8")
#endif
#define NO_UNROLL _Pragma("GCC unroll 1")
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PREFETCH(address) __builtin_prefetch(address)
#define PREFETCH_TO_L2(address) __builtin_prefetch(address, 0, 2)

ALWAYS_INLINE int lowest_bit(uint32_t bits) { return __builtin_ctz(bits); }
ALWAYS_INLINE int leading_zeros(uint64_t bits) { return __builtin_clzll(bits); }
ALWAYS_INLINE int count_bits(uint32_t bits) { return __builtin_popcount(bits); }
#endif

/* A short loop, usually of constant length, unrolled so that its vectors stay in registers. */
#define EACH(i, count)                                                                             \
    UNROLL                                                                                         \
    for (int i = 0; i < (count); i++)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MEDIAN(a, b, c) MAX(MIN(a, b), MIN(MAX(a, b), c))

ALWAYS_INLINE uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

ALWAYS_INLINE double double_of(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
