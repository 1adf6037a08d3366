/* What the vocabularies of all instruction sets share.
 *
 * Each of them defines ISA_TARGET, the attribute that lets a function use its instructions, and
 * VEC_LANES, the number of float64s in a `vec`. */
#ifndef KD_SIMD_COMMON_H
#define KD_SIMD_COMMON_H

#include <math.h>

#include "base/compiler.h"

#define INLINE ALWAYS_INLINE ISA_TARGET
#define KERNEL NEVER_INLINE ISA_TARGET

#define INT_LANES 8 /* the number of int32s in an `ints` */
#define VECS_PER_INTS (INT_LANES / VEC_LANES)

#endif
