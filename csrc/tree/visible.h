/* A view of a tree whose boxes enclose only the rows that a mask leaves visible.
 *
 * Skipping the boxes that are wholly hidden is not enough. Those on the edge of a hidden region
 * would still reach into it, so a query inside would find many of them nearer than any visible row.
 */
#ifndef KD_VISIBLE_H
#define KD_VISIBLE_H

#include "tree/groups.h"

typedef struct {
    kd_tree tree; /* has boxes of its own, and shares the rest */
    int32_t *box_groups;
    uint32_t *lanes; /* a bit for each visible row of each leaf */
} kd_visible;

/* `leaf_groups` may be NULL. The caller frees *view, whatever the status. */
kd_status kd_view_visible(kd_visible **view, const kd_tree *tree, const uint8_t *hidden,
                          const int32_t *leaf_groups, kd_poll *poll);

#endif
