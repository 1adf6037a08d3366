/* Putting one point's neighbours in the order of their rows.
 *
 * Rows are distinct integers, so a row's place is the number of lower ones. Counting those directly
 * suits a short list, and counting them in a bitmap suits one that holds a good share of all rows.
 * Either makes a whole join about 1.25 times as fast as the general sort, which takes the rest. */
#ifndef KD_JOIN_ORDER_H
#define KD_JOIN_ORDER_H

#include "collect/sort.h"

#define RANKED_AT_ONCE (2 * INT_LANES)
#define MOST_RANKED 96
#define MOST_WORDS 2048

/* The arrays below are kd_candidates whose `values` may be NULL. */
ALWAYS_INLINE void move_neighbour(kd_candidates from, int64_t i, kd_candidates to, int64_t place) {
    to.rows[place] = from.rows[i];
    if (from.values) to.values[place] = from.values[i];
}

INLINE void order_by_counting(kd_candidates from, kd_candidates to, int64_t count) {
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
    for (int64_t i = 0; i < count; i++) move_neighbour(from, i, to, places[i]);
}

INLINE void order_by_bits(kd_candidates from, kd_candidates to, int64_t count, int64_t n_words) {
    uint32_t words[MOST_WORDS], below[MOST_WORDS];
    memset(words, 0, (size_t)n_words * sizeof *words);
    for (int64_t i = 0; i < count; i++) words[from.rows[i] >> 5] |= 1u << (from.rows[i] & 31);
    for (uint32_t word = 0, total = 0; word < n_words; total += count_bits(words[word++]))
        below[word] = total;
    for (int64_t i = 0; i < count; i++) {
        int32_t word = from.rows[i] >> 5, bit = from.rows[i] & 31;
        move_neighbour(from, i, to, below[word] + count_bits(words[word] & ((1u << bit) - 1)));
    }
}

/* The general sort always moves values, so where there are none it is given stand-ins. */
KERNEL kd_status order_by_sorting(kd_candidates from, kd_candidates to, int64_t count,
                                  kd_poll *poll) {
    const size_t room = (size_t)count + LIST_SIZE, n_values = from.values ? 0 : 2 * room;
    double *memory = calloc(n_values * sizeof(double) + room * sizeof(int32_t), 1);
    if (!memory) return KD_NO_MEMORY;
    if (!from.values) {
        from.values = memory;
        to.values = memory + room;
    }
    kd_sorter sorter = {.keys = (int32_t *)(memory + n_values), .poll = poll};
    sort_into(from, to, (size_t)count, &sorter, true, false);
    free(memory);
    return sorter.stopped ? KD_INTERRUPTED : KD_OK;
}

/* Overwrites `from` as well, whose rows are below `n_rows` and can be read BLOCK beyond `count`. */
INLINE kd_status order_neighbours(kd_candidates from, kd_candidates to, int64_t count,
                                  int64_t n_rows, kd_poll *poll) {
    const int64_t n_words = (n_rows + 31) / 32;
    if (count > BLOCK && n_words <= MIN(2 * count, MOST_WORDS))
        order_by_bits(from, to, count, n_words);
    else if (count <= MOST_RANKED)
        order_by_counting(from, to, count);
    else
        return order_by_sorting(from, to, count, poll);
    return KD_OK;
}

#endif
