/* A hash table from row or column numbers to float64, sized afresh for each use. */

#define SLOTS_A_KEY 4

/* Keys and values stand in order of arrival from position 1. Position 0 holds the value 0, and an
 * empty slot points there, so looking up a missing key takes no extra branch. */
typedef struct {
    double *values;
    int32_t *keys, *slots;
    int64_t capacity;
    int32_t count;
    int shift;
} table;

/* Empties the table and makes room for `n_keys`. Returns false if memory ran out. */
INLINE bool table_reset(table *t, int64_t n_keys) {
    int bits = 1;
    while (bits < 32 && (int64_t)1 << bits < SLOTS_A_KEY * n_keys) bits++;
    int64_t n_slots = (int64_t)1 << bits, capacity = MAX(n_slots / SLOTS_A_KEY, n_keys) + 1;
    if (capacity > t->capacity) {
        free(t->values);
        t->values =
            malloc((size_t)capacity * (sizeof(double) + (1 + SLOTS_A_KEY) * sizeof(int32_t)));
        t->capacity = t->values ? capacity : 0;
        if (!t->values) return false;
        t->keys = (int32_t *)(t->values + capacity);
        t->slots = t->keys + capacity;
    }
    memset(t->slots, 0, (size_t)n_slots * sizeof *t->slots);
    t->values[0] = t->keys[0] = t->count = 0;
    t->shift = 32 - bits;
    return true;
}

/* The slot that holds `key`'s position, or the empty one where that belongs. */
INLINE int32_t *table_slot(const table *t, int32_t key) {
    uint32_t slot = (uint32_t)key * 0x9e3779b1u >> t->shift;
    while (UNLIKELY(MIN((uint32_t)t->slots[slot], (uint32_t)(t->keys[t->slots[slot]] ^ key))))
        slot = (slot + 1) & (UINT32_MAX >> t->shift);
    return t->slots + slot;
}

INLINE void table_add(table *t, int32_t key, double value) {
    int32_t *slot = table_slot(t, key);
    if (*slot) {
        t->values[*slot] += value;
    } else {
        *slot = ++t->count;
        t->keys[*slot] = key;
        t->values[*slot] = value;
    }
}
