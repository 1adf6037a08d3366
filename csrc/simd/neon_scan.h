/* The vocabulary of portable_scan.h in NEON, without the dot products that ARMv8.0 lacks. */
#ifndef KD_SIMD_NEON_SCAN_H
#define KD_SIMD_NEON_SCAN_H

#ifndef KD_ISA_NEON
#define KD_ISA_NEON
#endif

#include "simd/fine_total.h"
#include "simd/simd.h"

/* Sixteen registers hold totals, and eight a block's levels, widened. */
#define TILE_QUERIES 4

typedef struct {
    uint16x8_t a, b, c, d;
} words;

#define BY_QUARTER(op, x, y) ((words){op(x.a, y.a), op(x.b, y.b), op(x.c, y.c), op(x.d, y.d)})
#define AS_LEVELS(x) vreinterpretq_u8_u16(x)

INLINE words words_load(const uint16_t *from) {
    return (words){vld1q_u16(from), vld1q_u16(from + 8), vld1q_u16(from + 16),
                   vld1q_u16(from + 24)};
}
INLINE void words_store(uint16_t *to, words x) {
    vst1q_u16(to, x.a);
    vst1q_u16(to + 8, x.b);
    vst1q_u16(to + 16, x.c);
    vst1q_u16(to + 24, x.d);
}
INLINE words words_repeat(uint32_t doubled) {
    uint16x8_t quarter = vreinterpretq_u16_u32(vdupq_n_u32(doubled));
    return (words){quarter, quarter, quarter, quarter};
}

INLINE words words_add(words x, words y) { return BY_QUARTER(vaddq_u16, x, y); }
INLINE words words_min(words x, words y) { return BY_QUARTER(vminq_u16, x, y); }
INLINE words words_shift_right(words x, int bits) {
    int16x8_t left = vdupq_n_s16((int16_t)-bits);
    return (words){vshlq_u16(x.a, left), vshlq_u16(x.b, left), vshlq_u16(x.c, left),
                   vshlq_u16(x.d, left)};
}

INLINE uint32_t words_any_at_most(words x, words limit) {
    uint16x8_t lowest = vminq_u16(vminq_u16(x.a, x.b), vminq_u16(x.c, x.d));
    return vminvq_u16(lowest) <= vgetq_lane_u16(limit.a, 0);
}
INLINE uint32_t quarter_mask(uint16x8_t passes) {
    static const uint16_t bits[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    return vaddvq_u16(vandq_u16(passes, vld1q_u16(bits)));
}
INLINE uint32_t words_at_most(words x, words limit) {
    words passes = BY_QUARTER(vcleq_u16, x, limit);
    return quarter_mask(passes.a) | quarter_mask(passes.b) << 8 | quarter_mask(passes.c) << 16 |
           quarter_mask(passes.d) << 24;
}

INLINE uint16x8_t quarter_gaps(uint16x8_t x, uint16x8_t y) {
    return vreinterpretq_u16_u8(vabdq_u8(AS_LEVELS(x), AS_LEVELS(y)));
}
INLINE uint16x8_t quarter_max(uint16x8_t x, uint16x8_t y) {
    return vreinterpretq_u16_u8(vmaxq_u8(AS_LEVELS(x), AS_LEVELS(y)));
}
INLINE words levels_gaps(words x, words y) { return BY_QUARTER(quarter_gaps, x, y); }
INLINE words levels_max(words x, words y) { return BY_QUARTER(quarter_max, x, y); }

INLINE uint16x8_t quarter_dot(uint16x8_t x, uint16x8_t y) {
    int16x8_t both = vreinterpretq_s16_u16(y);
    uint16x8_t low = vreinterpretq_u16_s16(vshrq_n_s16(vshlq_n_s16(both, 8), 8));
    uint16x8_t high = vreinterpretq_u16_s16(vshrq_n_s16(both, 8));
    return vmlaq_u16(vmulq_u16(vandq_u16(x, vdupq_n_u16(0xff)), low), vshrq_n_u16(x, 8), high);
}
INLINE uint16x8_t quarter_twice_excess(uint16x8_t x, uint16x8_t y) {
    return vshlq_n_u16(vpaddlq_u8(vqsubq_u8(AS_LEVELS(x), AS_LEVELS(y))), 1);
}
INLINE uint16x8_t quarter_mismatches(uint16x8_t x, uint16x8_t y) {
    return vpaddlq_u8(vminq_u8(AS_LEVELS(veorq_u16(x, y)), vdupq_n_u8(1)));
}
INLINE words levels_dot(words x, words y) { return BY_QUARTER(quarter_dot, x, y); }
INLINE words levels_twice_excess(words x, words y) {
    return BY_QUARTER(quarter_twice_excess, x, y);
}
INLINE words levels_larger(words x) {
    words both = levels_max(x, words_shift_right(x, 8)), low = words_repeat(0x00ff00ff);
    return BY_QUARTER(vandq_u16, both, low);
}
INLINE words levels_mismatches(words x, words y) { return BY_QUARTER(quarter_mismatches, x, y); }

#define FINE_ROWS 16

INLINE uint16x8_t quarter_fine_products(uint16x8_t sums, uint16x8_t x, uint32_t y) {
    int32x4_t pairs = vreinterpretq_s32_u16(x);
    int32x4_t low = vmlal_n_s16(vreinterpretq_s32_u16(sums), vmovn_s32(pairs), (int16_t)y);
    return vreinterpretq_u16_s32(vmlal_n_s16(low, vshrn_n_s32(pairs, 16), (int16_t)(y >> 16)));
}
INLINE words add_fine_products(words sums, words x, uint32_t y) {
    return (words){quarter_fine_products(sums.a, x.a, y), quarter_fine_products(sums.b, x.b, y),
                   quarter_fine_products(sums.c, x.c, y), quarter_fine_products(sums.d, x.d, y)};
}
INLINE uint16x4_t quarter_fine_totals(uint16x8_t sums, uint32_t bias) {
    uint32x4_t halved = vshrq_n_u32(vaddq_u32(vreinterpretq_u32_u16(sums), vdupq_n_u32(bias)), 1);
    uint32x4_t bits = vreinterpretq_u32_f32(vcvtq_f32_u32(vorrq_u32(halved, vdupq_n_u32(1))));
    return vmovn_u32(vsubq_u32(vshrq_n_u32(bits, FINE_SHIFT), vdupq_n_u32(FINE_ONE)));
}
INLINE void store_fine_totals(uint16_t *to, words sums, uint32_t bias) {
    vst1_u16(to, quarter_fine_totals(sums.a, bias));
    vst1_u16(to + 4, quarter_fine_totals(sums.b, bias));
    vst1_u16(to + 8, quarter_fine_totals(sums.c, bias));
    vst1_u16(to + 12, quarter_fine_totals(sums.d, bias));
}

INLINE void vec_store_levels(uint8_t *to, vec a) {
    uint32x4_t whole = vmovn_high_u64(vmovn_u64(vcvtq_u64_f64(a.low)), vcvtq_u64_f64(a.high));
    uint8x8_t bytes = vmovn_u16(vcombine_u16(vmovn_u32(whole), vdup_n_u16(0)));
    uint32_t levels = vget_lane_u32(vreinterpret_u32_u8(bytes), 0);
    memcpy(to, &levels, sizeof levels);
}

INLINE uint32_t levels_squared_distance(const uint8_t *a, const uint8_t *b, int64_t count) {
    uint32x4_t low = vdupq_n_u32(0), high = low;
    for (int64_t i = 0; i < count; i += 16) {
        uint8x16_t gaps = vabdq_u8(vld1q_u8(a + i), vld1q_u8(b + i));
        low = vpadalq_u16(low, vmull_u8(vget_low_u8(gaps), vget_low_u8(gaps)));
        high = vpadalq_u16(high, vmull_high_u8(gaps, gaps));
    }
    return vaddvq_u32(vaddq_u32(low, high));
}

INLINE void vec_transpose(vec *rows) {
    vec a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    rows[0] = (vec){vzip1q_f64(a.low, b.low), vzip1q_f64(c.low, d.low)};
    rows[1] = (vec){vzip2q_f64(a.low, b.low), vzip2q_f64(c.low, d.low)};
    rows[2] = (vec){vzip1q_f64(a.high, b.high), vzip1q_f64(c.high, d.high)};
    rows[3] = (vec){vzip2q_f64(a.high, b.high), vzip2q_f64(c.high, d.high)};
}

#endif
