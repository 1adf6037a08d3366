/* The vocabulary of portable.h in NEON. Each vector is a pair of registers. */
#ifndef KD_SIMD_NEON_H
#define KD_SIMD_NEON_H

#include <arm_neon.h>

#include "simd/common.h"
#include "simd/packing.h"

#define ISA_TARGET
#define VEC_LANES 4

typedef struct {
    float64x2_t low, high;
} vec;

typedef struct {
    int32x4_t low, high;
} ints;

#define VEC_PAIRWISE(op, a, b) ((vec){op(a.low, b.low), op(a.high, b.high)})
#define INTS_PAIRWISE(op, a, b) ((ints){op(a.low, b.low), op(a.high, b.high)})
#define BITS(x) vreinterpretq_u64_f64(x)
#define VEC_OF_BITS(low, high) ((vec){vreinterpretq_f64_u64(low), vreinterpretq_f64_u64(high)})

static const uint32_t lane_bits[INT_LANES] = {1, 2, 4, 8, 16, 32, 64, 128};

INLINE vec vec_splat(double x) { return (vec){vdupq_n_f64(x), vdupq_n_f64(x)}; }
INLINE vec vec_of(const double x[VEC_LANES]) {
    return (vec){vsetq_lane_f64(x[1], vdupq_n_f64(x[0]), 1),
                 vsetq_lane_f64(x[3], vdupq_n_f64(x[2]), 1)};
}
INLINE vec vec_load(const double *from) { return (vec){vld1q_f64(from), vld1q_f64(from + 2)}; }
INLINE vec vec_load_floats(const float *from) {
    float32x4_t floats = vld1q_f32(from);
    return (vec){vcvt_f64_f32(vget_low_f32(floats)), vcvt_high_f64_f32(floats)};
}
INLINE void vec_store(double *to, vec a) {
    vst1q_f64(to, a.low);
    vst1q_f64(to + 2, a.high);
}
INLINE void vec_store_floats(float *to, vec a) {
    vst1q_f32(to, vcvt_high_f32_f64(vcvt_f32_f64(a.low), a.high));
}

INLINE vec vec_add(vec a, vec b) { return VEC_PAIRWISE(vaddq_f64, a, b); }
INLINE vec vec_sub(vec a, vec b) { return VEC_PAIRWISE(vsubq_f64, a, b); }
INLINE vec vec_mul(vec a, vec b) { return VEC_PAIRWISE(vmulq_f64, a, b); }
INLINE vec vec_div(vec a, vec b) { return VEC_PAIRWISE(vdivq_f64, a, b); }
INLINE vec vec_sqrt(vec a) { return (vec){vsqrtq_f64(a.low), vsqrtq_f64(a.high)}; }
INLINE vec vec_min(vec a, vec b) { return VEC_PAIRWISE(vminq_f64, a, b); }
INLINE vec vec_max(vec a, vec b) { return VEC_PAIRWISE(vmaxq_f64, a, b); }
INLINE vec vec_abs(vec a) { return (vec){vabsq_f64(a.low), vabsq_f64(a.high)}; }
INLINE vec vec_nonzero(vec a) {
    uint64x2_t one = BITS(vdupq_n_f64(1));
    return VEC_OF_BITS(vbicq_u64(one, vceqzq_f64(a.low)), vbicq_u64(one, vceqzq_f64(a.high)));
}

INLINE vec vec_and(vec a, vec b) {
    return VEC_OF_BITS(vandq_u64(BITS(a.low), BITS(b.low)), vandq_u64(BITS(a.high), BITS(b.high)));
}
INLINE vec vec_or(vec a, vec b) {
    return VEC_OF_BITS(vorrq_u64(BITS(a.low), BITS(b.low)), vorrq_u64(BITS(a.high), BITS(b.high)));
}
INLINE vec vec_shift_up_52(vec a) {
    return VEC_OF_BITS(vshlq_n_u64(BITS(a.low), 52), vshlq_n_u64(BITS(a.high), 52));
}
INLINE vec vec_shift_down_52(vec a) {
    return VEC_OF_BITS(vshrq_n_u64(BITS(a.low), 52), vshrq_n_u64(BITS(a.high), 52));
}

INLINE uint32_t vec_le(vec a, vec b) {
    uint32x4_t holds = vuzp1q_u32(vreinterpretq_u32_u64(vcleq_f64(a.low, b.low)),
                                  vreinterpretq_u32_u64(vcleq_f64(a.high, b.high)));
    return vaddvq_u32(vandq_u32(holds, vld1q_u32(lane_bits)));
}
INLINE vec vec_keep(vec a, uint32_t mask) {
    uint64x2_t bits = vdupq_n_u64(mask);
    float64x2_t infinity = vdupq_n_f64(INFINITY);
    return (vec){vbslq_f64(vtstq_u64(bits, vmovl_u32(vld1_u32(lane_bits))), a.low, infinity),
                 vbslq_f64(vtstq_u64(bits, vmovl_u32(vld1_u32(lane_bits + 2))), a.high, infinity)};
}
INLINE vec vec_zero_others(vec a, uint32_t mask) {
    uint64x2_t bits = vdupq_n_u64(mask);
    return VEC_OF_BITS(
        vandq_u64(BITS(a.low), vtstq_u64(bits, vmovl_u32(vld1_u32(lane_bits)))),
        vandq_u64(BITS(a.high), vtstq_u64(bits, vmovl_u32(vld1_u32(lane_bits + 2)))));
}
INLINE int vec_pack(double *to, vec a, uint32_t mask) {
    vst1q_lane_f64(to, a.low, 0);
    vst1q_lane_f64(to += mask & 1, a.low, 1);
    vst1q_lane_f64(to += mask >> 1 & 1, a.high, 0);
    vst1q_lane_f64(to + (mask >> 2 & 1), a.high, 1);
    return count_bits(mask);
}
INLINE vec vec_lowest(vec a) { return vec_splat(vminvq_f64(vminq_f64(a.low, a.high))); }
INLINE double vec_first(vec a) { return vgetq_lane_f64(a.low, 0); }

INLINE ints ints_splat(int32_t x) { return (ints){vdupq_n_s32(x), vdupq_n_s32(x)}; }
INLINE ints ints_load(const int32_t *from) { return (ints){vld1q_s32(from), vld1q_s32(from + 4)}; }
INLINE ints ints_counting_from(int32_t x) {
    static const int32_t numbers[INT_LANES] = {0, 1, 2, 3, 4, 5, 6, 7};
    return INTS_PAIRWISE(vaddq_s32, ints_splat(x), ints_load(numbers));
}
INLINE void ints_store(int32_t *to, ints a) {
    vst1q_s32(to, a.low);
    vst1q_s32(to + 4, a.high);
}
INLINE ints ints_high_words(const vec both[VECS_PER_INTS]) {
    vec a = both[0], b = both[1];
    return (ints){vuzp2q_s32(vreinterpretq_s32_f64(a.low), vreinterpretq_s32_f64(a.high)),
                  vuzp2q_s32(vreinterpretq_s32_f64(b.low), vreinterpretq_s32_f64(b.high))};
}
INLINE int32x4_t half_truncated(vec a) {
    return vmovn_high_s64(vmovn_s64(vcvtq_s64_f64(a.low)), vcvtq_s64_f64(a.high));
}
INLINE ints ints_truncated(const vec a[VECS_PER_INTS]) {
    return (ints){half_truncated(a[0]), half_truncated(a[1])};
}
INLINE int32x4_t half_signed_order(int32x4_t a) {
    return veorq_s32(a, vreinterpretq_s32_u32(vshrq_n_u32(vcltzq_s32(a), 1)));
}
INLINE ints ints_signed_order(ints a) {
    return (ints){half_signed_order(a.low), half_signed_order(a.high)};
}

INLINE ints ints_and(ints a, ints b) { return INTS_PAIRWISE(vandq_s32, a, b); }
INLINE ints ints_or(ints a, ints b) { return INTS_PAIRWISE(vorrq_s32, a, b); }
INLINE ints ints_min(ints a, ints b) { return INTS_PAIRWISE(vminq_s32, a, b); }
INLINE ints ints_max(ints a, ints b) { return INTS_PAIRWISE(vmaxq_s32, a, b); }
INLINE ints ints_count_lt(ints counts, ints a, ints b) {
    return (ints){vsubq_s32(counts.low, vreinterpretq_s32_u32(vcltq_s32(a.low, b.low))),
                  vsubq_s32(counts.high, vreinterpretq_s32_u32(vcltq_s32(a.high, b.high)))};
}
INLINE uint32_t mask_of_halves(uint32x4_t low, uint32x4_t high) {
    return vaddvq_u32(
        vorrq_u32(vandq_u32(low, vld1q_u32(lane_bits)), vandq_u32(high, vld1q_u32(lane_bits + 4))));
}
INLINE uint32_t ints_lt(ints a, ints b) {
    return mask_of_halves(vcltq_s32(a.low, b.low), vcltq_s32(a.high, b.high));
}
INLINE uint32_t ints_eq(ints a, ints b) {
    return mask_of_halves(vceqq_s32(a.low, b.low), vceqq_s32(a.high, b.high));
}

INLINE ints ints_swap(ints a, int flip) {
    if (flip & 1) a = (ints){vrev64q_s32(a.low), vrev64q_s32(a.high)};
    if (flip & 2) a = (ints){vextq_s32(a.low, a.low, 2), vextq_s32(a.high, a.high, 2)};
    return flip & 4 ? (ints){a.high, a.low} : a;
}
INLINE ints ints_blend(ints a, ints b, int bit) {
    if (bit == 4) return (ints){a.low, b.high};
    uint32x4_t from_b = vtstq_u32(vld1q_u32(lane_bits), vdupq_n_u32(bit == 1 ? 0xa : 0xc));
    return (ints){vbslq_s32(from_b, b.low, a.low), vbslq_s32(from_b, b.high, a.high)};
}
INLINE ints ints_shift_in_zero(ints a) {
    return (ints){vextq_s32(vdupq_n_s32(0), a.low, 3), vextq_s32(a.low, a.high, 3)};
}
INLINE int half_pack(int32_t *to, int32x4_t a, uint32_t mask) {
    uint32x4_t lanes = vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(packing_order[mask]))));
    uint8x16_t bytes =
        vreinterpretq_u8_u32(vmlaq_n_u32(vdupq_n_u32(0x03020100), lanes, 0x04040404));
    vst1q_s32(to, vreinterpretq_s32_u8(vqtbl1q_u8(vreinterpretq_u8_s32(a), bytes)));
    return count_bits(mask);
}
INLINE int ints_pack(int32_t *to, ints a, uint32_t mask) {
    int count = half_pack(to, a.low, mask & 15);
    return count + half_pack(to + count, a.high, mask >> 4);
}

#endif
