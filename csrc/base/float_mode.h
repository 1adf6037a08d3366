/* Whether this thread flushes denormals to zero.
 *
 * The kernels need denormals, but any library in the process can turn flushing on, and new threads
 * inherit it. The binding therefore turns it off around each call. */
#ifndef KD_FLOAT_MODE_H
#define KD_FLOAT_MODE_H

#include "base/compiler.h"

#if defined(KD_X86_64)
#include <xmmintrin.h>

#define KD_FLUSH_BITS 0x8040u /* MXCSR's flush-to-zero and denormals-are-zero */
ALWAYS_INLINE uint64_t read_float_mode(void) { return _mm_getcsr(); }
ALWAYS_INLINE void write_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(KD_ARM64)
#define KD_FLUSH_BITS 0x1000001u /* FPCR's FZ, and FIZ, which flushes inputs where it exists */
#if defined(_MSC_VER) && !defined(__clang__)
ALWAYS_INLINE uint64_t read_float_mode(void) { return (uint64_t)_ReadStatusReg(ARM64_FPCR); }
ALWAYS_INLINE void write_float_mode(uint64_t mode) { _WriteStatusReg(ARM64_FPCR, (__int64)mode); }
#else
ALWAYS_INLINE uint64_t read_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
ALWAYS_INLINE void write_float_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#endif
#else
#define KD_FLUSH_BITS 0u
ALWAYS_INLINE uint64_t read_float_mode(void) { return 0; }
ALWAYS_INLINE void write_float_mode(uint64_t mode) { (void)mode; }
#endif

/* Turns flushing off, and returns the bits that were on. Writing the mode is slow, so a thread that
 * keeps denormals already only reads it. */
ALWAYS_INLINE uint64_t kd_keep_denormals(void) {
    uint64_t mode = read_float_mode(), saved = mode & KD_FLUSH_BITS;
    if (UNLIKELY(saved)) write_float_mode(mode ^ saved);
    return saved;
}

ALWAYS_INLINE void kd_restore_float_mode(uint64_t saved) {
    if (UNLIKELY(saved)) write_float_mode(read_float_mode() | (saved & KD_FLUSH_BITS));
}

#endif
