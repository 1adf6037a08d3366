/* Listing the pairs. One left leaf at a time gathers its points' neighbours, then orders them. */
#ifndef KD_JOIN_LIST_H
#define KD_JOIN_LIST_H

#include <stdlib.h>

#include "collect/network.h"
#include "join/descend.h"
#include "join/order.h"

#define FIRST_CAPACITY 128

typedef struct {
    kd_candidates arrays; /* one allocation, which starts at the rows */
    int64_t count, capacity;
} neighbour_list;

typedef struct {
    kd_join_state state;
    kd_listing *listing;
    neighbour_list lists[BLOCK];
    int64_t gathered; /* in all the lists */
} list_state;

NEVER_INLINE bool enlarge(neighbour_list *list, bool with_values) {
    size_t capacity = (size_t)MAX(2 * list->capacity, FIRST_CAPACITY);
    int32_t *rows = malloc(capacity * (sizeof *rows + with_values * sizeof(double)));
    if (!rows) return false;
    kd_candidates larger = {with_values ? (double *)(rows + capacity) : NULL, rows};
    for (int64_t i = 0; i < list->count; i++) move_neighbour(list->arrays, i, larger, i);
    free(list->arrays.rows);
    *list = (neighbour_list){larger, list->count, (int64_t)capacity};
    return true;
}

ALWAYS_INLINE bool out_of_room(const list_state *l) {
    return l->gathered > l->listing->capacity - l->listing->count;
}

KERNEL void list_tile(kd_join_state *j, const kd_tile *tile) {
    list_state *l = (list_state *)j;
    const bool with_values = l->listing->distances;
    ints right_rows[LIST_VECTORS];
    list_load(right_rows, j->right->rows + tile->right_leaf * BLOCK);
    int64_t gathered = 0;
    for (int line = 0; line < tile->n_lines; line++) {
        neighbour_list *list = &l->lists[tile->lanes[line]];
        if (UNLIKELY(list->count + 2 * BLOCK > list->capacity) && !enlarge(list, with_values)) {
            j->status = KD_NO_MEMORY;
            return;
        }
        const uint32_t neighbours = tile->neighbours[line];
        const int64_t count = list->count;
        int32_t *rows = list->arrays.rows + count;
        if (with_values) pack_values(list->arrays.values + count, tile->values[line], neighbours);
        EACH(v, LIST_VECTORS) {
            rows += ints_pack(rows, right_rows[v], (uint8_t)(neighbours >> v * INT_LANES));
        }
        list->count = count + count_bits(neighbours);
        gathered += count_bits(neighbours);
    }
    l->gathered += gathered;
    if (out_of_room(l)) j->status = KD_NO_MEMORY;
}

/* Turns values into distances, in place. Returns false if one overflows. */
INLINE bool report_distances(kd_norm norm, double *values, int64_t count) {
    int64_t i = 0;
    for (; norm == KD_L2 && i + VEC_LANES <= count; i += VEC_LANES) /* these are finite */
        vec_store(values + i, vec_sqrt(vec_load(values + i)));
    bool finite = true;
    for (; i < count; i++) {
        values[i] = reported_distance(norm, false, values[i]);
        finite &= values[i] < INFINITY;
    }
    return finite;
}

KERNEL void write_runs(list_state *l, kd_node leaf) {
    kd_join_state *j = &l->state;
    kd_listing *listing = l->listing;
    for (int lane = 0; lane < size_of(leaf) && j->status == KD_OK; lane++) {
        neighbour_list *list = &l->lists[lane];
        const int64_t row = j->left->rows[leaf.box * BLOCK + lane], start = listing->count;
        double *distances = listing->distances ? listing->distances + start : NULL;
        j->status =
            order_neighbours(list->arrays, (kd_candidates){distances, listing->rows + start},
                             list->count, j->right->n_rows, j->poll);
        if (j->status != KD_OK) return;
        if (distances && !report_distances(j->probe.norm, distances, list->count)) {
            j->status = KD_OVERFLOW;
            j->poll->culprit = row;
        }
        if (interrupted(j->poll, list->count)) j->status = KD_INTERRUPTED;
        listing->count += list->count;
        listing->runs[row] = (kd_run){listing->rows + start, distances, list->count};
        list->count = 0;
    }
    l->gathered = 0;
}

KERNEL kd_status list_pairs(const kd_join_state *state, kd_listing *listing) {
    list_state l = {.state = *state, .listing = listing};
    kd_join_state *j = &l.state;
    j->visit_tile = list_tile;
    j->later_rows_only = listing->later_rows_only;
    while (j->status == KD_OK && listing->next_leaf < listing->stop_leaf) {
        kd_node leaf = {j->left, 0, listing->next_leaf};
        for (int lane = 0; lane < BLOCK; lane++) {
            const kd_run *run = listing->runs + j->left->rows[leaf.box * BLOCK + lane];
            PREFETCH(run);
            PREFETCH(&run->count); /* which may be on the next cache line */
        }
        if (join_node(j, leaf) != KD_OK) break;
        write_runs(&l, leaf);
        listing->next_leaf++;
    }
    for (int lane = 0; lane < BLOCK; lane++) free(l.lists[lane].arrays.rows);
    /* A full listing stopped the traversal as if memory had run out, but is no failure. */
    return j->status == KD_NO_MEMORY && out_of_room(&l) ? KD_OK : j->status;
}

#endif
