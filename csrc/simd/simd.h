/* The vector vocabulary that every kernel is written in. portable.h defines what each operation
 * means.
 *
 * Parameter: KD_ISA_AVX2, KD_ISA_AVX512 or KD_ISA_NEON; with none, plain C.
 * Functions that use the vocabulary are declared INLINE or KERNEL, which carry the target. */
#ifndef KD_SIMD_H
#define KD_SIMD_H

#if defined(KD_ISA_AVX2)
#include "simd/avx2.h"
#elif defined(KD_ISA_AVX512)
#include "simd/avx512.h"
#elif defined(KD_ISA_NEON)
#include "simd/neon.h"
#else
#include "simd/portable.h"
#endif

INLINE double lowest_lane(vec values) { return vec_first(vec_lowest(values)); }
INLINE double highest_lane(vec values) { return -lowest_lane(vec_mul(values, vec_splat(-1))); }

#endif
