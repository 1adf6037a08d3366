/* Ordering a batch by home leaf, so that consecutive queries find the tree in cache. */
#include <stdlib.h>

#include "tree/layout.h"

#define DESCENTS 32 /* at once, to hide the latency of each step's dependent loads */
#define CACHED_BYTES (256 * 1024)
#define MAX_BUCKET_BITS 12
#define NEARBY_LEAVES 64

ALWAYS_INLINE void find_homes(const kd_tree *tree, const void *queries, kd_dtype dtype,
                              int32_t count, kd_task *tasks) {
    const int32_t *axes = tree->split_axes;
    const double *values = tree->split_values;
    for (; count > 0; count -= DESCENTS, tasks += DESCENTS) {
        const int some = MIN(count, DESCENTS);
        const char *points[DESCENTS];
        size_t nodes[DESCENTS];
        for (int i = 0; i < some; i++) {
            points[i] = (const char *)queries + tasks[i].query * tree->dims * dtype_size(dtype);
            nodes[i] = KD_ROOT;
        }
        for (int level = 0; level < tree->depth; level++) {
            EACH(i, some) {
                const size_t node = nodes[i];
                nodes[i] = 2 * node + (coordinate_at(points[i], dtype, axes[node]) > values[node]);
            }
        }
        for (int i = 0; i < some; i++)
            tasks[i].home = (int32_t)(nodes[i] - ((size_t)1 << tree->depth));
    }
}

static bool worth_ordering(const kd_tree *tree, const kd_task *tasks, int32_t count) {
    if ((size_t)(tree->n_rows * tree->dims) * dtype_size(tree->dtype) <= CACHED_BYTES) return false;
    int32_t jumps = 0;
    for (int32_t i = 1; i < count; i++)
        jumps += abs(tasks[i].home - tasks[i - 1].home) > NEARBY_LEAVES;
    return jumps > count / 4 && count > 64;
}

/* A counting sort on the home's leading bits: few enough buckets that their tails stay in cache. */
static void order_by_home(const kd_tree *tree, const kd_task *tasks, int32_t count,
                          kd_task *ordered) {
    int32_t next[(1 << MAX_BUCKET_BITS) + 1];
    int bits = MIN(tree->depth, MAX_BUCKET_BITS);
    while (1 << bits > count) bits--;
    int shift = tree->depth - bits;
    memset(next, 0, ((1u << bits) + 1) * sizeof *next);
    for (int32_t i = 0; i < count; i++) next[(tasks[i].home >> shift) + 1]++;
    for (int32_t bucket = 1; bucket < 1 << bits; bucket++) next[bucket] += next[bucket - 1];
    for (int32_t i = 0; i < count; i++) ordered[next[tasks[i].home >> shift]++] = tasks[i];
}

void kd_tree_find_homes(const kd_tree *tree, const kd_points *queries, int64_t start, int32_t count,
                        kd_task *tasks) {
    const void *window =
        (const char *)queries->coordinates + start * tree->dims * dtype_size(queries->dtype);
    if (queries->dtype == KD_FLOAT32)
        find_homes(tree, window, KD_FLOAT32, count, tasks);
    else
        find_homes(tree, window, KD_FLOAT64, count, tasks);
}

kd_task *kd_tree_order_tasks(const kd_tree *tree, int32_t count, kd_task *tasks, bool always) {
    if (!always && !worth_ordering(tree, tasks, count)) return tasks;
    order_by_home(tree, tasks, count, tasks + count);
    return tasks + count;
}
