/* The operations of a tile, for instruction sets whose products of bytes add up in 16 bits.
 *
 * A cell holds the levels of CELL_LEVELS neighbouring axes, or a sum. A `cells` holds one for each
 * of the 32 rows of a block. */
typedef uint16_t cell;
typedef words cells;

#define CELL_LEVELS 2
#define PRODUCT_MIDDLE 90 /* two products of this and twice this just fit a signed word */
#define PRODUCT_AXES 32   /* more would make too many sums wrap */

/* The row of a block that a cell stands for. */
ALWAYS_INLINE int row_of_cell(int position) { return position; }

/* A cell as cells_repeat takes it. */
ALWAYS_INLINE uint32_t repeatable(cell a) { return a * 0x10001u; }

INLINE cells cells_load(const cell *from) { return words_load(from); }
INLINE cells cells_repeat(uint32_t a) { return words_repeat(a); }
INLINE cells cells_add(cells a, cells b) { return words_add(a, b); }

INLINE cells add_products(cells sums, cells a, cells b) {
    return words_add(sums, levels_dot(a, b));
}
INLINE cells add_twice_excess(cells sums, cells a, cells b) {
    return words_add(sums, levels_twice_excess(a, b));
}
INLINE cells add_mismatches(cells sums, cells a, cells b) {
    return words_add(sums, levels_mismatches(a, b));
}
INLINE cells widen_gaps(cells gaps, cells a, cells b) {
    return levels_max(gaps, levels_gaps(a, b));
}
INLINE cells largest_level(cells a) { return levels_larger(a); }

/* The sums without their lowest `bits`, in row order. They must fit a word. */
INLINE words cells_to_words(cells sums, int bits) { return words_shift_right(sums, bits); }

/* Whether sums that are added up in one cell always fit a word. */
#define CELLS_ARE_WORDS true
