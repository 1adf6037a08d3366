/* Listing the pairs. One left leaf at a time gathers its points' partners, then orders them. */
#include "join/order.h"

#define FIRST_CAPACITY 128

typedef struct {
    partner_arrays arrays; /* one allocation, which starts at the rows */
    int64_t count, capacity;
} partner_list;

typedef struct {
    kd_joiner joiner;
    kd_listing *listing;
    partner_list lists[BLOCK];
    int64_t gathered; /* in all the lists */
} lister;

NEVER_INLINE bool enlarge(partner_list *list, bool with_values) {
    size_t capacity = (size_t)MAX(2 * list->capacity, FIRST_CAPACITY);
    int32_t *rows = malloc(capacity * (sizeof *rows + with_values * sizeof(double)));
    if (!rows) return false;
    partner_arrays larger = {rows, with_values ? (double *)(rows + capacity) : NULL};
    for (int64_t i = 0; i < list->count; i++) move_partner(list->arrays, i, larger, i);
    free(list->arrays.rows);
    *list = (partner_list){larger, list->count, (int64_t)capacity};
    return true;
}

ALWAYS_INLINE bool out_of_room(const lister *l) {
    return l->gathered > l->listing->capacity - l->listing->count;
}

KERNEL void list_tile(kd_joiner *j, const kd_tile *tile) {
    lister *l = (lister *)j;
    const bool with_values = l->listing->distances;
    ints theirs[LIST_VECTORS];
    list_load(theirs, j->right->rows + tile->right_leaf * BLOCK);
    int64_t gathered = 0;
    for (int line = 0; line < tile->n_lines; line++) {
        partner_list *list = &l->lists[tile->lanes[line]];
        if (UNLIKELY(list->count + 2 * BLOCK > list->capacity) && !enlarge(list, with_values)) {
            j->status = KD_NO_MEMORY;
            return;
        }
        const uint32_t partners = tile->partners[line];
        const int64_t count = list->count;
        int32_t *rows = list->arrays.rows + count;
        if (with_values) pack_values(list->arrays.values + count, tile->values[line], partners);
        UNROLL
        for (int v = 0; v < LIST_VECTORS; v++) {
            rows += ints_pack(rows, theirs[v], (uint8_t)(partners >> v * INT_LANES));
        }
        list->count = count + count_bits(partners);
        gathered += count_bits(partners);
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

KERNEL void write_runs(lister *l, kd_node leaf) {
    kd_joiner *j = &l->joiner;
    kd_listing *listing = l->listing;
    for (int lane = 0; lane < size_of(leaf) && j->status == KD_OK; lane++) {
        partner_list *list = &l->lists[lane];
        const int64_t row = j->left->rows[leaf.box * BLOCK + lane], start = listing->count;
        double *distances = listing->distances ? listing->distances + start : NULL;
        order_partners(list->arrays, (partner_arrays){listing->rows + start, distances},
                       list->count, j->right->n_rows);
        if (distances && !report_distances(j->probe.norm, distances, list->count)) {
            j->status = KD_OVERFLOW;
            j->poll->culprit = row;
        }
        if (interrupted(j->poll, list->count)) j->status = KD_INTERRUPTED;
        listing->count += list->count;
        listing->runs[row] = (kd_run){start, listing->count};
        list->count = 0;
    }
    l->gathered = 0;
}

KERNEL kd_status list_pairs(const kd_joiner *joiner, kd_listing *listing) {
    lister l = {.joiner = *joiner, .listing = listing};
    kd_joiner *j = &l.joiner;
    j->take_tile = list_tile;
    j->later_rows_only = listing->later_rows_only;
    kd_tile tile;
    while (j->status == KD_OK && listing->next_leaf < j->left->n_leaves) {
        kd_node leaf = {j->left, 0, listing->next_leaf};
        for (int lane = 0; lane < BLOCK; lane++)
            PREFETCH(listing->runs + j->left->rows[leaf.box * BLOCK + lane]);
        open_node(j, leaf, root_of(j->right), false, 0, &tile);
        if (j->status != KD_OK) break;
        write_runs(&l, leaf);
        listing->next_leaf++;
    }
    for (int lane = 0; lane < BLOCK; lane++) free(l.lists[lane].arrays.rows);
    return j->status == KD_NO_MEMORY && out_of_room(&l) ? KD_OK : j->status;
}
