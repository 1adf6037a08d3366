/* The instruction sets of this architecture, and the choice among their kernels. */
#ifndef KD_DISPATCH_H
#define KD_DISPATCH_H

#include "base/compiler.h"
#include "fastkd.h"

#if defined(KD_X86_64)
#define EACH_ISA(apply, name)                                                                      \
    apply(name, KD_PORTABLE, portable) apply(name, KD_AVX2, avx2) apply(name, KD_AVX512, avx512)
#elif defined(KD_ARM64)
#define EACH_ISA(apply, name) apply(name, KD_PORTABLE, portable) apply(name, KD_NEON, neon)
#else
#define EACH_ISA(apply, name) apply(name, KD_PORTABLE, portable)
#endif

#define DECLARE_TABLE(name, isa, suffix) extern const name##_kernels name##_##suffix;
#define LIST_TABLE(name, isa, suffix) [isa] = &name##_##suffix,

/* Defines `variable`, which holds each set's table (name_portable, name_avx2, ...) by kd_isa. */
#define KERNELS_BY_ISA(variable, name)                                                             \
    EACH_ISA(DECLARE_TABLE, name)                                                                  \
    static const name##_kernels *const variable[] = {EACH_ISA(LIST_TABLE, name)}

#endif
