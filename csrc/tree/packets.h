/* Answering a batch in packets (packet.h), where its queries are dense enough to share their
 * leaves. Whatever a packet cannot answer is left to the cursors. Parameters: those of stored.h. */
#ifndef KD_PACKETS_H
#define KD_PACKETS_H

#include "tree/packet.h"

/* Packets serve batches of so many queries. */
#define FEWEST_PACKED 1024
#define MOST_PACKED (1 << 22)

#define PACKETS_A_SHRINKING 16 /* after which one rank fewer is tried */
#define MAX_SKIPPED 32         /* packets, after a run of those that did not pay */

/* How many slots a packet may fill before cursors would have been faster. */
ALWAYS_INLINE int affordable_slots(int k) { return 320 + 40 * k; }

/* How many queries must share a home leaf for packets to pay. Cursors are quick for k = 1. */
ALWAYS_INLINE double density_needed(int64_t dims, int k) {
    return (k == 1 ? 32 : 7) * (double)(dims - 1);
}

typedef enum { TOO_SPARSE, NEED_SORTING, IN_PACKETS } query_spread;

/* Judges by the home leaves of a sample of s = 4 sqrt(count) queries. If each query shares its leaf
 * with m others, then 8 m pairs of the sample do. `scratch` has room for 2 * count tasks. */
KERNEL query_spread judge_spread(const batch *b, int k, kd_task *scratch) {
    const int32_t count = b->n_tasks, samples = (int32_t)(4 * sqrt(count)), n_ends = samples / 4;
    uint64_t random = 1; /* Knuth's linear congruential generator */
    for (int32_t i = 0; i < samples; i++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        scratch[i].query = (int32_t)((random >> 32) * (uint64_t)(count - PACKET) >> 32);
    }
    /* The batch is in packets already if a query and the last of its packet mostly share a leaf. */
    for (int32_t i = 0; i < n_ends; i++)
        scratch[samples + i].query = scratch[4 * i].query + PACKET - 1;
    kd_tree_find_homes(b->tree, b->queries, b->start, samples + n_ends, scratch);
    int32_t compact = 0;
    for (int32_t i = 0; i < n_ends; i++)
        compact += scratch[samples + i].home == scratch[4 * i].home;
    if (compact > n_ends / 2) return IN_PACKETS;

    /* The rest of the scratch counts the sampled queries by the low bits of their homes. */
    uint8_t *seen = (uint8_t *)(scratch + samples + n_ends);
    const uint32_t mask = UINT32_MAX >> (leading_zeros((uint64_t)count) - 32);
    int32_t pairs = 0;
    for (int32_t i = 0; i < samples; i++) seen[(uint32_t)scratch[i].home & mask] = 0;
    for (int32_t i = 0; i < samples; i++) pairs += seen[(uint32_t)scratch[i].home & mask]++;
    return pairs >= 8 * density_needed(b->tree->dims, k) ? NEED_SORTING : TOO_SPARSE;
}

/* Adds the row in `slot` to a query's sorted candidates, with the same value as `measure`. */
ALWAYS_INLINE size_t add_exactly(const packet *p, int dims, const double *query, int slot,
                                 int32_t own_row, kd_candidates sorted, size_t count) {
    const size_t position = (uint32_t)p->positions[slot];
    const stored *point =
        (const stored *)p->tree->leaves + position / BLOCK * BLOCK * (size_t)(dims - 1) + position;
    kd_candidate next = {0, p->tree->rows[position]};
    if (UNLIKELY(next.row == own_row)) return count;
    EACH(axis, dims) {
        const double gap = point[axis * BLOCK] - query[axis];
        next.value = axis ? next.value + gap * gap : gap * gap;
    }
    append_in_order(sorted, count, next, false);
    return count + 1;
}

/* Ranks the rows whose keys are below a lane's limit, and returns their number. Unless its last key
 * is among them, p->nearest lists them all. */
INLINE size_t rank_exactly(const packet *p, int dims, int lane, const double *query,
                           int32_t own_row, kd_candidates sorted) {
    const float limit = p->limits[lane];
    size_t count = 0;
    if (UNLIKELY(p->nearest[p->n_ranks - 1][lane] < limit)) {
        int16_t slots[SLOTS];
        int n_slots = 0;
        for (int slot = 0; slot < p->n_slots; slot++) {
            slots[n_slots] = (int16_t)slot;
            n_slots += p->keys[slot][lane] < limit;
        }
        for (int i = 0; i < n_slots; i++) {
            count = add_exactly(p, dims, query, slots[i], own_row, sorted, count);
            count = MIN(count, (size_t)p->k);
        }
        return count;
    }
    for (const float *key = &p->nearest[0][lane]; *key < limit; key += PACKET) {
        int32_t bits;
        memcpy(&bits, key, sizeof bits);
        count = add_exactly(p, dims, query, bits & (SLOTS - 1), own_row, sorted, count);
    }
    return count;
}

/* Writes the answer of a lane, which is query `number`, unless its squares may have underflowed. */
INLINE bool write_lane(const packet *p, int dims, int lane, kd_collector *c, int64_t number) {
    const kd_question *question = c->question;
    const int32_t own_row = question->own_rows ? (int32_t)question->own_rows[number] : -1;
    double query[PACKET_AXES], copy[PACKET_AXES];
    EACH(axis, dims) query[axis] = p->queries[axis][lane];
    size_t count = rank_exactly(p, dims, lane, query, own_row, c->candidates);
    while (count && UNLIKELY(c->candidates.values[count - 1] > c->radius_bound)) count--;
    if (count && UNLIKELY(c->candidates.values[0] < TINY_SUM) &&
        (p->tree->has_tiny || load_query(&(kd_points){query, KD_FLOAT64, 1, dims}, dims, 0, copy)))
        return false;
    c->count = MIN(count, c->k);
    write_answer(c, number * question->k, (size_t)question->k);
    return true;
}

/* Where many distances tie, keeping more ranks is cheaper than searching the slots for them. */
INLINE void adapt_ranks(packet *p, bool may_shrink) {
    int overflowing = 0;
    EACH(v, PACKET_VECTORS) {
        overflowing +=
            count_bits(floats_lt(floats_load(p->nearest[p->n_ranks - 1] + v * FLOAT_LANES),
                                 floats_load(p->limits + v * FLOAT_LANES)));
    }
    p->n_ranks +=
        (overflowing > 1 && p->n_ranks < MAX_RANKS) - (may_shrink && p->n_ranks > p->k + 1);
}

/* Packets in the order in which to answer them. */
typedef struct {
    packet in_hand;
    int32_t *order;   /* the queries, packet after packet */
    uint8_t *sizes;   /* of the packets */
    kd_task *middles; /* the middle query of each */
    int32_t count;
} packet_list;

/* Leaves in b->tasks the queries that it did not answer. */
INLINE void answer_packets_with(batch *b, packet_list *list, int dims) {
    packet *p = &list->in_hand;
    const int32_t *numbers = list->order, *end = numbers + b->n_tasks;
    int skipping = 0, failures = 0;
    b->n_tasks = 0;
    for (int32_t i = 0; i < list->count && b->status == KD_OK; numbers += list->sizes[i++]) {
        const int size = list->sizes[i];
        bool found = false;
        if (skipping) {
            skipping--;
        } else {
            for (int lane = 0; lane < PACKET; lane++) {
                const int64_t number = b->start + numbers[MIN(lane, size - 1)];
                if (b->reordered && end - numbers > lane + PACKET) {
                    prefetch_query(b, b->start + numbers[lane + PACKET]);
                    prefetch_answer(b->question, number);
                }
                EACH(axis, dims) {
                    p->queries[axis][lane] = coordinate_at(b->queries->coordinates,
                                                           b->queries->dtype, number * dims + axis);
                }
            }
            found = packet_begin(p, dims) && packet_traverse(p, dims, list->middles[i].home);
            /* Consecutive packets tend to fare alike, so each failure skips more of them. */
            failures = found && p->n_slots <= affordable_slots(p->k) ? 0 : failures + 1;
            skipping = MIN(failures * failures / 4, MAX_SKIPPED);
            failures = MIN(failures, MAX_SKIPPED);
            if (interrupted(b->poll, (p->n_slots + BLOCK) * PACKET * dims))
                b->status = KD_INTERRUPTED;
        }
        for (int lane = 0; lane < size; lane++) {
            if (!found ||
                !write_lane(p, dims, lane, &b->cursors->collector, b->start + numbers[lane]))
                b->tasks[b->n_tasks++].query = numbers[lane];
        }
        if (found) adapt_ranks(p, i % PACKETS_A_SHRINKING == 0);
    }
}

KERNEL void answer_packets_2d(batch *b, packet_list *list) { answer_packets_with(b, list, 2); }
KERNEL void answer_packets_3d(batch *b, packet_list *list) { answer_packets_with(b, list, 3); }

/* Whether answer_in_packets may be called. */
ALWAYS_INLINE bool suits_packets(const batch *b) {
    const kd_question *question = b->question;
    return b->n_tasks >= FEWEST_PACKED && b->n_tasks <= MOST_PACKED && is_plain_nearest(question) &&
           is_euclidean(b) && (b->tree->dims == 2 || b->tree->dims == 3) &&
           question->k < MIN(PACKET_K, b->tree->n_rows);
}

/* b->tasks has room for twice the b->n_tasks queries from b->start. Returns false if it answered
 * none. Otherwise it leaves there the queries that remain. */
KERNEL bool answer_in_packets(batch *b) {
    const int32_t count = b->n_tasks;
    const int k = (int)b->question->k + (b->question->own_rows != NULL);
    kd_collector *c = &b->cursors->collector;
    collector_begin(c, b->start, KD_L2);
    const query_spread spread =
        c->radius_bound < TINY_SUM ? TOO_SPARSE : judge_spread(b, k, b->tasks);
    if (spread == TOO_SPARSE) return false;

    const size_t places = (size_t)count + LIST_SIZE;
    void *memory =
        malloc(CACHE_LINE + sizeof(packet_list) + places * sizeof(int32_t) + (size_t)count);
    if (!memory) return false;
    packet_list *list = next_cache_line(memory);
    int32_t *order = list->order = (int32_t *)(list + 1);
    uint8_t *sizes = list->sizes = (uint8_t *)(order + places);
    b->reordered =
        spread == NEED_SORTING && order_into_packets(b->queries, b->start, count, order, sizes);
    if (b->reordered) {
        touch_output(b);
    } else {
        for (int32_t i = 0; i < count; i++) order[i] = i;
        for (int32_t i = 0; i < count; i += PACKET)
            sizes[i / PACKET] = (uint8_t)MIN(count - i, PACKET);
    }
    b->output_in_use = true;
    list->middles = b->tasks + count;
    list->count = 0;
    for (int32_t first = 0; first < count; first += sizes[list->count++])
        list->middles[list->count].query = order[first + sizes[list->count] / 2];
    kd_tree_find_homes(b->tree, b->queries, b->start, list->count, list->middles);

    packet *p = &list->in_hand;
    p->tree = b->tree;
    p->k = k;
    p->n_ranks = k + 1;
    p->radius = (float)MIN(c->radius_bound, EMPTY_KEY);
    for (int32_t slot = 0; slot < SLOTS; slot++) p->counting[slot] = slot;
    (b->tree->dims == 2 ? answer_packets_2d : answer_packets_3d)(b, list);
    free(memory);
    return true;
}

#endif
