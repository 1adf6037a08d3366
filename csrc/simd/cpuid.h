/* Whether this x86-64 CPU, and the operating system, can run the AVX2 and AVX-512 kernels. */
#ifndef KD_CPUID_H
#define KD_CPUID_H

#include <stdbool.h>

#include "base/compiler.h"

enum { EAX, EBX, ECX, EDX };

#if defined(_MSC_VER) && !defined(__clang__)
static inline void read_cpuid(int leaf, int registers[4]) { __cpuidex(registers, leaf, 0); }
static inline unsigned saved_registers(void) { return (unsigned)_xgetbv(0); }
#else
static inline void read_cpuid(int leaf, int registers[4]) {
    __asm__("cpuid"
            : "=a"(registers[EAX]), "=b"(registers[EBX]), "=c"(registers[ECX]), "=d"(registers[EDX])
            : "a"(leaf), "c"(0));
}
static inline unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

static inline bool cpu_has_avx2(void) {
    const int fma_popcnt_osxsave_avx_f16c = 1 << 12 | 1 << 23 | 1 << 27 | 1 << 28 | 1 << 29;
    const int bmi_avx2_bmi2 = 1 << 3 | 1 << 5 | 1 << 8;
    const unsigned xmm_ymm = 6;
    int registers[4];
    read_cpuid(0, registers);
    if (registers[EAX] < 7) return false;
    read_cpuid(1, registers);
    if ((registers[ECX] & fma_popcnt_osxsave_avx_f16c) != fma_popcnt_osxsave_avx_f16c) return false;
    read_cpuid(7, registers);
    if ((registers[EBX] & bmi_avx2_bmi2) != bmi_avx2_bmi2) return false;
    return (saved_registers() & xmm_ymm) == xmm_ymm;
}

static inline bool cpu_has_avx512(void) {
    const unsigned f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31, vnni = 1u << 11;
    const unsigned masks_zmm = 0xe0;
    int registers[4];
    if (!cpu_has_avx2()) return false;
    read_cpuid(7, registers);
    return ((unsigned)registers[EBX] & f_dq_bw_vl) == f_dq_bw_vl &&
           ((unsigned)registers[ECX] & vnni) && (saved_registers() & masks_zmm) == masks_zmm;
}

#endif
