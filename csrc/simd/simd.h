/* The vector vocabulary that every kernel is written in. portable.h defines what each word means.
 *
 * Parameter: KD_ISA_AVX2 or KD_ISA_NEON; with neither, plain C.
 * Functions that use the vocabulary are declared INLINE or KERNEL, which carry the target. */
#ifndef KD_SIMD_H
#define KD_SIMD_H

#include <math.h>

#include "../compiler.h"

#define INLINE ALWAYS_INLINE ISA_TARGET
#define KERNEL NEVER_INLINE ISA_TARGET

#define VEC_LANES 4 /* float64 */
#define INT_LANES 8 /* int32 */

#if defined(KD_ISA_AVX2)
#include "avx2.h"
#elif defined(KD_ISA_NEON)
#include "neon.h"
#else
#include "portable.h"
#endif

#endif
