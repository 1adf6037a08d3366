/* Adding up the weights of a tree's rows, box by box. */
#include "tree/weights.h"

kd_status kd_weights_arrange(const kd_tree *tree, const double *weights, double *arranged,
                             kd_poll *poll) {
    double *boxes = arranged + tree->n_leaves * BLOCK;
    for (int64_t i = 0; i < tree->n_rows; i++) {
        boxes[i / BLOCK] += arranged[i] = weights ? weights[tree->rows[i]] : 1;
        if (i % BLOCK == 0 && interrupted(poll, BLOCK)) return KD_INTERRUPTED;
    }
    for (int level = 1; level < tree->n_levels; level++)
        for (int64_t i = 0; i < tree->level_size[level - 1]; i++)
            boxes[tree->level_start[level] + i / KD_FANOUT] +=
                boxes[tree->level_start[level - 1] + i];
    return KD_OK;
}
