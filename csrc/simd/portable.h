/* The vocabulary in plain C, and its definition. Pointers need no alignment. A mask is an integer
 * with a bit for each lane. Compilers turn much of this into the baseline's vectors. */
#ifndef KD_SIMD_PORTABLE_H
#define KD_SIMD_PORTABLE_H

#include "simd/common.h"

#define ISA_TARGET
#define VEC_LANES 4

typedef struct {
    double lane[VEC_LANES];
} vec;

typedef struct {
    int32_t lane[INT_LANES];
} ints;

/* Spelled out lane by lane: GCC takes several times as long to compile these as loops. */
#define AT_LANE(number, statement)                                                                 \
    {                                                                                              \
        const int i = number;                                                                      \
        statement;                                                                                 \
    }
#define FOUR_LANES(first, statement)                                                               \
    AT_LANE(first, statement)                                                                      \
    AT_LANE(first + 1, statement)                                                                  \
    AT_LANE(first + 2, statement)                                                                  \
    AT_LANE(first + 3, statement)
#define EIGHT_LANES(statement)                                                                     \
    FOUR_LANES(0, statement)                                                                       \
    FOUR_LANES(4, statement)
#define RETURN_VEC(expression)                                                                     \
    vec result;                                                                                    \
    FOUR_LANES(0, result.lane[i] = (expression))                                                   \
    return result
#define RETURN_INTS(expression)                                                                    \
    ints result;                                                                                   \
    EIGHT_LANES(result.lane[i] = (expression))                                                     \
    return result
#define RETURN_MASK(condition)                                                                     \
    uint32_t mask = 0;                                                                             \
    EIGHT_LANES(mask |= (uint32_t)(condition) << i)                                                \
    return mask

INLINE vec vec_splat(double x) { RETURN_VEC(x); }
/* For numbers just computed, which a load would have to wait for. */
INLINE vec vec_of(const double x[VEC_LANES]) { RETURN_VEC(x[i]); }
INLINE vec vec_load(const double *from) { RETURN_VEC(from[i]); }
INLINE vec vec_load_floats(const float *from) { RETURN_VEC(from[i]); }
INLINE void vec_store(double *to, vec a) { FOUR_LANES(0, to[i] = a.lane[i]) }
INLINE void vec_store_floats(float *to, vec a) { FOUR_LANES(0, to[i] = (float)a.lane[i]) }

INLINE vec vec_add(vec a, vec b) { RETURN_VEC(a.lane[i] + b.lane[i]); }
INLINE vec vec_sub(vec a, vec b) { RETURN_VEC(a.lane[i] - b.lane[i]); }
INLINE vec vec_mul(vec a, vec b) { RETURN_VEC(a.lane[i] * b.lane[i]); }
INLINE vec vec_div(vec a, vec b) { RETURN_VEC(a.lane[i] / b.lane[i]); }
INLINE vec vec_sqrt(vec a) { RETURN_VEC(sqrt(a.lane[i])); }
/* Which operand a NaN yields differs between instruction sets. */
INLINE vec vec_min(vec a, vec b) { RETURN_VEC(MIN(a.lane[i], b.lane[i])); }
INLINE vec vec_max(vec a, vec b) { RETURN_VEC(MAX(a.lane[i], b.lane[i])); }
INLINE vec vec_abs(vec a) { RETURN_VEC(fabs(a.lane[i])); }
INLINE vec vec_nonzero(vec a) { RETURN_VEC(a.lane[i] != 0 ? 1.0 : 0.0); }

/* Bit operations on the float64 encoding. */
INLINE vec vec_and(vec a, vec b) { RETURN_VEC(double_of(bits_of(a.lane[i]) & bits_of(b.lane[i]))); }
INLINE vec vec_or(vec a, vec b) { RETURN_VEC(double_of(bits_of(a.lane[i]) | bits_of(b.lane[i]))); }
INLINE vec vec_shift_up_52(vec a) { RETURN_VEC(double_of(bits_of(a.lane[i]) << 52)); }
INLINE vec vec_shift_down_52(vec a) { RETURN_VEC(double_of(bits_of(a.lane[i]) >> 52)); }

INLINE uint32_t vec_le(vec a, vec b) {
    uint32_t mask = 0;
    FOUR_LANES(0, mask |= (uint32_t)(a.lane[i] <= b.lane[i]) << i)
    return mask;
}
/* Infinity in the lanes whose bit is clear; higher bits are ignored. */
INLINE vec vec_keep(vec a, uint32_t mask) { RETURN_VEC(mask >> i & 1 ? a.lane[i] : INFINITY); }
/* Likewise with 0. */
INLINE vec vec_zero_others(vec a, uint32_t mask) { RETURN_VEC(mask >> i & 1 ? a.lane[i] : 0); }
/* Stores the mask's lanes one after another, and counts them. May overwrite VEC_LANES values. */
INLINE int vec_pack(double *to, vec a, uint32_t mask) {
    int count = 0;
    FOUR_LANES(0, (to[count] = a.lane[i], count += mask >> i & 1))
    return count;
}
/* The smallest lane, in every lane. */
INLINE vec vec_lowest(vec a) {
    double left = MIN(a.lane[0], a.lane[1]), right = MIN(a.lane[2], a.lane[3]);
    return vec_splat(MIN(left, right));
}
INLINE double vec_first(vec a) { return a.lane[0]; }

INLINE ints ints_splat(int32_t x) { RETURN_INTS(x); }
INLINE ints ints_counting_from(int32_t x) { RETURN_INTS(x + i); }
INLINE ints ints_load(const int32_t *from) { RETURN_INTS(from[i]); }
INLINE void ints_store(int32_t *to, ints a) { EIGHT_LANES(to[i] = a.lane[i]) }
/* The upper halves of eight float64s. They order non-negative values to 20 bits of precision. */
INLINE ints ints_high_words(const vec a[VECS_PER_INTS]) {
    RETURN_INTS((int32_t)(bits_of(a[i / VEC_LANES].lane[i % VEC_LANES]) >> 32));
}
/* Eight float64s that fit an int32, without their fractions. */
INLINE ints ints_truncated(const vec a[VECS_PER_INTS]) {
    RETURN_INTS((int32_t)a[i / VEC_LANES].lane[i % VEC_LANES]);
}
/* From sign and magnitude to an order that holds for negative values too. */
INLINE ints ints_signed_order(ints a) { RETURN_INTS(a.lane[i] ^ (a.lane[i] < 0 ? INT32_MAX : 0)); }

INLINE ints ints_and(ints a, ints b) { RETURN_INTS(a.lane[i] & b.lane[i]); }
INLINE ints ints_or(ints a, ints b) { RETURN_INTS(a.lane[i] | b.lane[i]); }
INLINE ints ints_min(ints a, ints b) { RETURN_INTS(MIN(a.lane[i], b.lane[i])); }
INLINE ints ints_max(ints a, ints b) { RETURN_INTS(MAX(a.lane[i], b.lane[i])); }
/* One more than `counts` in the lanes where a < b. */
INLINE ints ints_count_lt(ints counts, ints a, ints b) {
    RETURN_INTS(counts.lane[i] + (a.lane[i] < b.lane[i]));
}
INLINE uint32_t ints_lt(ints a, ints b) { RETURN_MASK(a.lane[i] < b.lane[i]); }
INLINE uint32_t ints_eq(ints a, ints b) { RETURN_MASK(a.lane[i] == b.lane[i]); }

/* Lane i takes lane i ^ flip, for a constant flip of 1, 2, 3, 4 or 7. */
INLINE ints ints_swap(ints a, int flip) { RETURN_INTS(a.lane[i ^ flip]); }
/* b in the lanes whose number has the constant bit (1, 2 or 4) set, a in the others. */
INLINE ints ints_blend(ints a, ints b, int bit) { RETURN_INTS(i & bit ? b.lane[i] : a.lane[i]); }
/* Each lane moves up by one, and 0 enters. */
INLINE ints ints_shift_in_zero(ints a) { RETURN_INTS(i ? a.lane[(i + 7) % 8] : 0); }
/* Stores the mask's lanes one after another, and counts them. May overwrite INT_LANES values. */
INLINE int ints_pack(int32_t *to, ints a, uint32_t mask) {
    int count = 0;
    UNROLL
    for (int i = 0; i < INT_LANES; i++) {
        to[count] = a.lane[i];
        count += mask >> i & 1;
    }
    return count;
}

#endif
