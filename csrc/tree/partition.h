/* Splitting rows at an exact rank of their 32-bit keys. Parameters: those of simd/simd.h. */
#ifndef KD_PARTITION_H
#define KD_PARTITION_H

#include "collect/select.h"

/* Moves the `left` rows with the smallest keys to the front, and returns the last of them by key.
 * The move is stable, so identical points are split by row number. */
INLINE int32_t partition_rows(int32_t *rows, const int32_t *keys, int64_t count, int64_t left,
                              kd_pivot pivot, int32_t *spare) {
    int64_t ties_left = left - pivot.smaller, n_left = 0, n_right = 0;
    int32_t boundary_row = rows[0];
    for (int64_t i = 0; i < count; i += INT_LANES) {
        ints some_keys = ints_load(keys + i), some_rows = ints_load(rows + i);
        uint32_t ties = ties_left ? ints_eq(some_keys, ints_splat(pivot.key)) : 0;
        if (UNLIKELY(ties && count_bits(ties) >= ties_left)) {
            boundary_row = rows[i + lowest_bit(ties)];
            uint32_t surplus = ties;
            for (int64_t taken = 0; taken < ties_left; taken++) surplus &= surplus - 1;
            ties ^= surplus;
        }
        ties_left -= count_bits(ties);
        uint32_t goes_left = ints_lt(some_keys, ints_splat(pivot.key)) | ties;
        n_right += ints_pack(spare + n_right, some_rows, goes_left ^ 0xff);
        n_left += ints_pack(rows + n_left, some_rows, goes_left);
    }
    memcpy(rows + left, spare, (size_t)n_right * sizeof *rows);
    return boundary_row;
}

/* Replaces the keys equal to `tied` by their `other_keys`, and sends the rest to the end of the
 * range on their side. Compilers vectorise the inner loop. */
KERNEL void break_ties(int32_t *restrict keys, const int32_t *restrict other_keys, int64_t count,
                       int32_t tied) {
    for (; count; count -= LIST_SIZE, keys += LIST_SIZE, other_keys += LIST_SIZE) {
        for (int i = 0; i < LIST_SIZE; i++) {
            const int32_t key = keys[i], other = other_keys[i];
            keys[i] = key == tied ? other : key < tied ? INT32_MIN : INT32_MAX;
        }
    }
}

#endif
