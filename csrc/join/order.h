/* Putting one point's partners in the order of their rows, with no branch on the data. */

#define RANKED_AT_ONCE (2 * INT_LANES)
#define MOST_RANKED 96
#define MOST_WORDS 2048
#define DIGIT_BITS 8

typedef struct {
    int32_t *rows;
    double *values; /* may be NULL */
} partner_arrays;

ALWAYS_INLINE void move_partner(partner_arrays from, int64_t i, partner_arrays to, int64_t place) {
    to.rows[place] = from.rows[i];
    if (from.values) to.values[place] = from.values[i];
}

/* Rows are distinct, so each one's place is the number of lower ones. */
INLINE void order_by_counting(partner_arrays from, partner_arrays to, int64_t count) {
    int32_t places[MOST_RANKED];
    for (int64_t first = 0; first < count; first += RANKED_AT_ONCE) {
        ints some = ints_load(from.rows + first), more = ints_load(from.rows + first + INT_LANES);
        ints below_some = ints_splat(0), below_more = below_some;
        for (int64_t i = 0; i < count; i++) {
            below_some = ints_count_lt(below_some, ints_splat(from.rows[i]), some);
            below_more = ints_count_lt(below_more, ints_splat(from.rows[i]), more);
        }
        ints_store(places + first, below_some);
        ints_store(places + first + INT_LANES, below_more);
    }
    for (int64_t i = 0; i < count; i++) move_partner(from, i, to, places[i]);
}

INLINE void order_by_digits(partner_arrays from, partner_arrays to, int64_t count, int64_t n_rows) {
    const partner_arrays goal = to;
    for (int shift = 0; (n_rows - 1) >> shift; shift += DIGIT_BITS) {
        uint32_t next[1 << DIGIT_BITS] = {0};
        for (int64_t i = 0; i < count; i++) next[(uint8_t)(from.rows[i] >> shift)]++;
        for (uint32_t digit = 0, start = 0; digit < 1 << DIGIT_BITS; digit++) {
            uint32_t size = next[digit];
            next[digit] = start;
            start += size;
        }
        for (int64_t i = 0; i < count; i++)
            move_partner(from, i, to, next[(uint8_t)(from.rows[i] >> shift)]++);
        partner_arrays spent = from;
        from = to;
        to = spent;
    }
    for (int64_t i = 0; from.rows != goal.rows && i < count; i++) move_partner(from, i, goal, i);
}

/* The same count from a bit for each row, which pays where a good share of the bits are set. */
INLINE void order_by_bits(partner_arrays from, partner_arrays to, int64_t count, int64_t n_words) {
    uint32_t words[MOST_WORDS], below[MOST_WORDS];
    memset(words, 0, (size_t)n_words * sizeof *words);
    for (int64_t i = 0; i < count; i++) words[from.rows[i] >> 5] |= 1u << (from.rows[i] & 31);
    for (uint32_t word = 0, total = 0; word < n_words; total += count_bits(words[word++]))
        below[word] = total;
    for (int64_t i = 0; i < count; i++) {
        int32_t word = from.rows[i] >> 5, bit = from.rows[i] & 31;
        move_partner(from, i, to, below[word] + count_bits(words[word] & ((1u << bit) - 1)));
    }
}

/* Spoils `from`, whose rows are below `n_rows` and can be read BLOCK beyond `count`. */
INLINE void order_partners(partner_arrays from, partner_arrays to, int64_t count, int64_t n_rows) {
    const int64_t n_words = (n_rows + 31) / 32;
    if (count > BLOCK && n_words <= MIN(2 * count, MOST_WORDS))
        order_by_bits(from, to, count, n_words);
    else if (count <= MOST_RANKED)
        order_by_counting(from, to, count);
    else
        order_by_digits(from, to, count, n_rows);
}
