/* The scan's vector vocabulary. portable_scan.h and word_elements.h define what each word means.
 *
 * Parameters: those of simd.h. */
#ifdef KD_ISA_AVX512
#include "simd/avx512_scan.h"
#else
#include "simd/word_elements.h"
#endif
