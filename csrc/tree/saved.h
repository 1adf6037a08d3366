/* A tree in a file.
 *
 * The saved form is the tree's memory itself, so a mapped file can be searched where it lies. Its
 * bytes may be anything. Coordinates and boxes only decide which rows a search finds, but row
 * numbers and splits become addresses, so those are checked before the first search. */
#ifndef KD_SAVED_H
#define KD_SAVED_H

#include "tree/tree.h"

/* Copies a finished tree into `copy`, which is planned alike and placed in zeroed memory. What the
 * build left unwritten stays zero, so that a file never holds stale memory. */
void kd_tree_copy(const kd_tree *tree, const kd_tree *copy);

/* Whether a placed tree is safe to search. `seen` holds a zero bit for each row. */
bool kd_tree_is_safe(const kd_tree *tree, uint8_t *seen);

#endif
