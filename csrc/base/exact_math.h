/* Stops a build whose arithmetic is not plain IEEE 754.
 *
 * Every bound that prunes or screens relies on each operation being rounded once, in the order
 * written, and on infinity and NaN being kept. setup.py asks for that; this checks that it got it.
 */
#ifndef KD_EXACT_MATH_H
#define KD_EXACT_MATH_H

#include <float.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) ||     \
    defined(__NO_SIGNED_ZEROS__) || defined(_M_FP_FAST) ||                                         \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "fastkd would give wrong answers under fast-math; remove that option from the build"
#endif

#if defined(FLT_EVAL_METHOD) && (FLT_EVAL_METHOD < 0 || FLT_EVAL_METHOD == 2)
#error "fastkd would give wrong answers in the x87's extended precision; use -msse2 -mfpmath=sse"
#endif

_Static_assert(sizeof 1.0 == sizeof(double), "fastkd needs its constants in double precision");

#if defined(_MSC_VER) && !defined(__clang__)
#pragma fp_contract(off) /* before Visual Studio 2022, /fp:precise lets it fuse */
#endif

#endif
