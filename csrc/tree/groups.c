/* Summarising the groups of a tree's rows, box by box. */
#include "tree/groups.h"
#include "tree/layout.h"

typedef struct {
    int32_t lowest, highest;
} group_range;

static const group_range NO_GROUPS = {INT32_MAX, -1};

static group_range joined(group_range a, group_range b) {
    return (group_range){MIN(a.lowest, b.lowest), MAX(a.highest, b.highest)};
}

int64_t kd_leaf_groups_size(const kd_tree *tree) { return tree->n_leaves * BLOCK; }
int64_t kd_box_groups_size(const kd_tree *tree) { return 2 * tree->level_start[tree->n_levels]; }

kd_status kd_fill_leaf_groups(const kd_tree *tree, const int32_t *groups, int32_t *leaf_groups,
                              kd_poll *poll) {
    for (int64_t first = 0; first < tree->n_rows; first += BLOCK) {
        for (int64_t i = first; i < first + BLOCK; i++) leaf_groups[i] = groups[tree->rows[i]];
        if (interrupted_after(poll, BLOCK * CACHE_LINE)) return KD_INTERRUPTED;
    }
    return KD_OK;
}

/* The lanes that pad the last leaf repeat one of its rows, so they change nothing. */
static group_range range_of_leaf(const int32_t *leaf_groups, const uint32_t *visible,
                                 int64_t leaf) {
    uint32_t lanes = visible ? visible[leaf] : UINT32_MAX;
    if (lanes && !leaf_groups) return (group_range){0, 0};
    group_range range = NO_GROUPS;
    for (; lanes; lanes &= lanes - 1) {
        const int32_t group = leaf_groups[leaf * BLOCK + lowest_bit(lanes)];
        range = joined(range, (group_range){group, group});
    }
    return range;
}

static group_range range_of_node(const int32_t *children) {
    group_range range = NO_GROUPS;
    for (int i = 0; i < KD_FANOUT; i++)
        range = joined(range, (group_range){children[i], children[KD_FANOUT + i]});
    return range;
}

kd_status kd_fill_box_groups(const kd_tree *tree, const int32_t *leaf_groups,
                             const uint32_t *visible, int32_t *box_groups, kd_poll *poll) {
    const int64_t *starts = tree->level_start;
    for (int level = 0; level < tree->n_levels; level++) {
        for (int64_t box = 0; box < starts[level + 1] - starts[level]; box++) {
            const group_range range =
                box >= tree->level_size[level] ? NO_GROUPS
                : level == 0
                    ? range_of_leaf(leaf_groups, visible, box)
                    : range_of_node(box_groups + 2 * (starts[level - 1] + box * KD_FANOUT));
            int32_t *ends = box_groups + box_groups_at(starts[level] + box);
            ends[0] = range.lowest;
            ends[KD_FANOUT] = range.highest;
            if (interrupted_after(poll, BLOCK)) return KD_INTERRUPTED;
        }
    }
    return KD_OK;
}
