/* The vector vocabulary that every kernel is written in. portable.h defines what each word means.
 *
 * Parameter: KD_ISA_AVX2, KD_ISA_AVX512 or KD_ISA_NEON; with none, plain C.
 * Functions that use the vocabulary are declared INLINE or KERNEL, which carry the target. */
#ifndef KD_SIMD_H
#define KD_SIMD_H

#include <math.h>

#include "base/compiler.h"

#define INLINE ALWAYS_INLINE ISA_TARGET
#define KERNEL NEVER_INLINE ISA_TARGET

#ifdef KD_ISA_AVX512
#define VEC_LANES 8 /* float64 */
#else
#define VEC_LANES 4
#endif
#define INT_LANES 8 /* int32 */
#define VECS_PER_INTS (INT_LANES / VEC_LANES)

#if defined(KD_ISA_AVX2)
#include "simd/avx2.h"
#elif defined(KD_ISA_AVX512)
#include "simd/avx512.h"
#elif defined(KD_ISA_NEON)
#include "simd/neon.h"
#else
#include "simd/portable.h"
#endif

#endif
