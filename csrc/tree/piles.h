/* A tree's piles. A pile is the set of all the rows that share one point. */
#ifndef KD_PILES_H
#define KD_PILES_H

#include "tree/tree.h"

/* Piles are numbered in order of their lowest rows. */
typedef struct {
    kd_tree tree;           /* has a row for each pile */
    int32_t *starts, *rows; /* pile i is rows[starts[i]] up to rows[starts[i + 1]], ascending */
    void *memory;
} kd_piles;

/* Leaves p->memory NULL unless most rows are copies of others. The caller frees it. */
kd_status kd_find_piles(kd_piles *p, const kd_tree *tree, kd_poll *poll);

#endif
