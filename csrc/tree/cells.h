/* The Voronoi cells of a growing set of sites, over a tree's rows, under the Euclidean distance. */
#ifndef KD_CELLS_H
#define KD_CELLS_H

#include "tree/tree.h"

typedef struct {
    bool wide;    /* whether squares may leave their range (values.h) */
    double scale; /* unless wide, a power of two that brings every coordinate below 2^40 */

    /* For each row, its nearest site and the sort key of the distance to it. */
    intptr_t *owners;
    double *keys;

    /* Upper bounds on the value from a row to its owner: one for each box, by its number, and then
     * one for each place in the leaves. They start infinite, and stay true if a key falls. */
    double *bounds;
} kd_cells;

int64_t kd_cells_n_bounds(const kd_tree *tree);

/* Row after row of `points` that `sites` lists takes the tree's rows that are strictly nearer to
 * it than to their owners. */
kd_status kd_tree_claim(const kd_tree *tree, const kd_cells *cells, const kd_points *points,
                        const intptr_t *sites, int64_t n_sites, kd_poll *poll);

#endif
