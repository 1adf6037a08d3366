/* Dividing the rows into strips, and finding a strip's rows and codes. */
#ifndef KD_SCAN_STRIPS_H
#define KD_SCAN_STRIPS_H

#include "scan/state.h"

#define STRIP_BYTES (1 << 18)
#define FIRST_STRIP_BLOCKS 64
#define FEWEST_STRIP_BLOCKS 8
#define SIMILAR_LENGTH 0.95 /* under KD_INNER a strip ends where the rows are this much shorter */

/* Consecutive blocks, numbered as the codes store them. */
typedef struct {
    int64_t first;
    int n_blocks;
} strip;

/* The place of a block's first row in the screen's order of the rows. */
INLINE int32_t first_place_of(const scanner *s, int64_t block) {
    return s->codes ? s->codes->first_places[block] : (int32_t)(block * BLOCK);
}

INLINE uint32_t present_lanes(const scanner *s, int32_t first_place) {
    return leading_lanes((size_t)(s->rows.points.count - first_place));
}

/* Stores a block's rows, padded with the last. Returns a mask of those that are not padding. */
INLINE uint32_t rows_of_block(const scanner *s, int64_t block, int32_t *rows) {
    const int32_t first = first_place_of(s, block);
    rows_from_place(s->order, s->rows.points.count, first, rows);
    return present_lanes(s, first);
}

INLINE int64_t most_strip_blocks(const kd_codes *codes) {
    const int64_t fitting = codes ? STRIP_BYTES / (codes->row_bytes * BLOCK) : STRIP_BLOCKS;
    return MAX(MIN(fitting, STRIP_BLOCKS), FEWEST_STRIP_BLOCKS);
}

/* The strip that starts at block `first`. It has no blocks if that is the end. */
KERNEL strip strip_from(const scanner *s, int64_t first) {
    const kd_codes *codes = s->codes;
    int64_t end = first + MIN(most_strip_blocks(codes), first ? STRIP_BLOCKS : FIRST_STRIP_BLOCKS);
    end = MIN(end, (s->rows.points.count + BLOCK - 1) / BLOCK);
    if (codes && first < codes->n_kept_blocks) end = MIN(end, codes->n_kept_blocks);
    for (int64_t block = first + FEWEST_STRIP_BLOCKS; s->order && block < end; block++)
        if (s->screen->lengths[block].longest < SIMILAR_LENGTH * s->screen->lengths[first].longest)
            end = block;
    return (strip){first, (int)(end - first)};
}

/* Bounds on the lengths of a strip's rows, under KD_INNER. */
INLINE kd_lengths lengths_in(const scanner *s, strip where) {
    const kd_lengths *blocks = s->screen->lengths + where.first;
    return (kd_lengths){blocks[where.n_blocks - 1].shortest, blocks[0].longest};
}

/* The strip's codes. Those that the screen had no room to keep are made again. */
KERNEL const uint8_t *levels_in(scanner *s, strip where) {
    const kd_codes *codes = s->codes;
    if (where.first < codes->n_kept_blocks) return row_levels(codes, where.first * BLOCK);
    for (int i = 0; i < where.n_blocks; i++) {
        int32_t rows[BLOCK];
        rows_of_block(s, where.first + i, rows);
        encode_block(codes, &s->screen->source, rows,
                     s->spare_levels + i * BLOCK * codes->row_bytes, s->columns);
    }
    keep_going(s, where.n_blocks * BLOCK * s->row_work);
    return s->spare_levels;
}

#endif
