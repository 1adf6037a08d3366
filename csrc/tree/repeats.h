/* The stages of kd_tree_search, which all take its arguments. Each passes on to the next whatever
 * it cannot make cheaper: repeated_queries.c, then repeated_rows.c, then the kernels (search.h). */
#ifndef KD_REPEATS_H
#define KD_REPEATS_H

#include "tree/layout.h"

kd_status kd_tree_search_rows(const kd_tree *tree, const kd_question *question,
                              const kd_points *queries, int64_t start, int64_t stop, kd_poll *poll);
kd_status kd_tree_traverse(const kd_tree *tree, const kd_question *question,
                           const kd_points *queries, int64_t start, int64_t stop, kd_poll *poll);

#endif
