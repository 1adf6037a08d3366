/* The parts of a tree in order of group that need no vectors. */
#include "tree/by_group.h"
#include "collect/question.h"

#define DESCENTS 16 /* at once, to hide the latency of each step's dependent loads */

void kd_tree_order_by_group(kd_tree *tree, const int32_t *groups, int64_t n_groups,
                            int32_t *starts) {
    memset(starts, 0, (size_t)(n_groups + 1) * sizeof *starts);
    for (int64_t row = 0; row < tree->n_rows; row++) starts[groups[row]]++;
    for (int64_t group = 0; group < n_groups; group++) starts[group + 1] += starts[group];
    /* Each group is filled from its end, which leaves its start behind. */
    for (int64_t row = tree->n_rows - 1; row >= 0; row--)
        tree->rows[--starts[groups[row]]] = (int32_t)row;
    for (int64_t i = tree->n_rows; i < tree->n_leaves * BLOCK; i++) tree->rows[i] = 0;
    tree->group_starts = starts;
    tree->n_groups = n_groups;
}

kd_positions kd_group_positions(const kd_tree *tree, int64_t position) {
    int64_t low = 0, high = tree->n_groups;
    while (high - low > 1) {
        const int64_t middle = (low + high) / 2;
        *(tree->group_starts[middle] <= position ? &low : &high) = middle;
    }
    return (kd_positions){tree->group_starts[low], tree->group_starts[high]};
}

void kd_sort_leaf(kd_tree *tree, int64_t first) {
    int32_t *rows = tree->rows + first;
    for (int64_t i = 1; i < MIN(BLOCK, tree->n_rows - first); i++) {
        const int32_t row = rows[i];
        int64_t place = i;
        for (; place > 0 && rows[place - 1] > row; place--) rows[place] = rows[place - 1];
        rows[place] = row;
    }
}

static kd_positions positions_of(const kd_tree *tree, int32_t group) {
    if (group < 0 || group >= tree->n_groups) return (kd_positions){0, 0};
    return (kd_positions){tree->group_starts[group], tree->group_starts[group + 1]};
}

void kd_find_homes_in_groups(const kd_tree *tree, kd_group_choice chosen, const kd_points *queries,
                             int64_t start, int32_t count, kd_task *tasks) {
    for (; count > 0; count -= DESCENTS, tasks += DESCENTS) {
        const int some = MIN(count, DESCENTS);
        kd_positions groups[DESCENTS];
        int64_t homes[DESCENTS] = {0};
        for (int i = 0; i < some; i++)
            groups[i] = positions_of(tree, chosen_group(chosen, start + tasks[i].query));
        for (int level = 0; level < tree->depth; level++) {
            const int64_t half = (int64_t)BLOCK << (tree->depth - 1 - level);
            for (int i = 0; i < some; i++) {
                const int64_t node = ((int64_t)KD_ROOT << level) + homes[i];
                const int64_t middle = (2 * homes[i] + 1) * half;
                const int64_t at = (start + tasks[i].query) * tree->dims + tree->split_axes[node];
                const bool beyond = coordinate_at(queries->coordinates, queries->dtype, at) >
                                    tree->split_values[node];
                homes[i] = 2 * homes[i] +
                           ((groups[i].stop > middle) & ((groups[i].start >= middle) | beyond));
            }
        }
        for (int i = 0; i < some; i++) tasks[i].home = (int32_t)homes[i];
    }
}
