/* Which instruction set the kernels use. */
#include "base/compiler.h"
#include "fastkd.h"

#ifdef KD_X86_64
#include "simd/cpuid.h"
#endif

static const kd_isa *chosen;

bool kd_isa_supported(kd_isa isa) {
#if defined(KD_X86_64)
    if (isa == KD_AVX2) return cpu_has_avx2();
    if (isa == KD_AVX512) return cpu_has_avx512();
#elif defined(KD_ARM64)
    if (isa == KD_NEON) return true;
#endif
    return isa == KD_PORTABLE;
}

void kd_follow_isa(const kd_isa *choice) { chosen = choice; }

kd_isa kd_isa_in_use(void) { return *chosen; }
