/* The one traversal, for every question. Parameters: those of kernels.h.
 *
 * It starts in the query's home leaf, which usually yields a tight bound at once, and climbs. At
 * each level it measures the boxes of all siblings together and descends into those within the
 * bound, nearest first. */

#define BOX_VECTORS (KD_FANOUT / VEC_LANES)

typedef struct {
    const kd_tree *tree;
    kd_collector collector;
    double shrink;          /* below 1 where eps lets boxes be pruned early */
    bool later_leaves_only; /* skip the leaves stored before the home leaf */
    kd_poll *poll;
} searcher;

/* Boxes that share a parent. */
typedef struct {
    double values[KD_FANOUT];
    uint32_t pending;
} siblings;

INLINE void visit_leaf(searcher *s, kd_probe probe, int64_t leaf) {
    const kd_tree *tree = s->tree;
    kd_group points = {POINTS, BLOCK_VECTORS, DTYPE,
                       (const stored *)tree->leaves + leaf * BLOCK * probe.dims};
    uint32_t present = UINT32_MAX;
    if (UNLIKELY(leaf == tree->n_leaves - 1)) present >>= tree->n_leaves * BLOCK - tree->n_rows;
    offer_block(&s->collector, probe, points, present, tree->rows + leaf * BLOCK);
    if (interrupted(s->poll, BLOCK * probe.dims)) {
        s->collector.status = KD_INTERRUPTED;
        s->collector.bound = -INFINITY; /* prunes all that is left */
    }
}

/* Measures a level's boxes from `first`, and returns a mask of those within the bound. */
INLINE uint32_t measure_boxes(searcher *s, kd_probe probe, kd_target target, int level,
                              int64_t first, double *values) {
    const double *edges = box_edges(s->tree, probe.dims, s->tree->level_start[level] + first);
    return measure(probe, (kd_group){target, BOX_VECTORS, KD_FLOAT64, edges},
                   s->collector.bound * s->shrink, values);
}

INLINE uint32_t still_pending(const searcher *s, const siblings *boxes, uint32_t pending) {
    vec bound = vec_splat(s->collector.bound * s->shrink);
    uint32_t within = 0;
    UNROLL
    for (int v = 0; v < BOX_VECTORS; v++) {
        within |= vec_le(vec_load(boxes->values + v * VEC_LANES), bound) << v * VEC_LANES;
    }
    return pending & within;
}

/* Counts a whole box if its farthest corner allows. */
KERNEL bool counted_whole(searcher *s, kd_probe probe, int level, int64_t box, double near) {
    double far[KD_FANOUT];
    uint32_t inside =
        measure_boxes(s, probe, FARTHEST_CORNERS, level, box / KD_FANOUT * KD_FANOUT, far);
    if (!(inside >> box % KD_FANOUT & 1)) return false;
    int64_t size = (int64_t)BLOCK << level * FANOUT_BITS, first = box * size;
    return count_together(&s->collector, near, far[box % KD_FANOUT], s->tree->rows + first,
                          MIN(size, s->tree->n_rows - first));
}

/* KD_LP's lower bound never ties, so a box that is one repeated point takes that point's distance.
 */
KERNEL double sharpened(const kd_tree *tree, kd_probe probe, int64_t number, double near) {
    const double *edges = box_edges(tree, probe.dims, number);
    for (int64_t axis = 0; axis < probe.dims; axis++)
        if (edges[2 * axis * KD_FANOUT] != edges[(2 * axis + 1) * KD_FANOUT]) return near;
    return kd_power_distance(&probe, edges, KD_FLOAT64, 2 * KD_FANOUT);
}

INLINE bool must_open(searcher *s, kd_probe probe, int level, int64_t box, double near) {
    const kd_tree *tree = s->tree;
    const kd_collector *c = &s->collector;
    if (UNLIKELY(box >= tree->level_size[level])) return false;
    int64_t number = tree->level_start[level] + box;
    if (probe.norm == KD_LP) near = sharpened(tree, probe, number, near);
    if (UNLIKELY(near >= c->bound) && (near > c->bound || tree->lowest_rows[number] > c->bound_row))
        return false;
    return !(level > 0 && counts_groups(c) && counted_whole(s, probe, level, box, near));
}

INLINE void traverse(searcher *s, kd_probe probe, int64_t home) {
    const bool nearest_first = s->collector.question->goal == KD_NEAREST;
    siblings path[KD_MAX_LEVELS];
    visit_leaf(s, probe, home);
    for (int top = 0; top < s->tree->n_levels; top++, home >>= FANOUT_BITS) {
        int level = top;
        int64_t first = home & -KD_FANOUT;
        uint32_t pending =
            measure_boxes(s, probe, NEAREST_CORNERS, level, first, path[level].values);
        pending &= s->later_leaves_only ? ~1u << (home - first) : ~(1u << (home - first));
        while (pending || level < top) {
            if (!pending) {
                level++;
                first = first >> FANOUT_BITS & -KD_FANOUT;
                pending = still_pending(s, &path[level], path[level].pending);
                continue;
            }
            int lane = lowest_bit(
                nearest_first ? smallest_lanes(path[level].values, BOX_VECTORS, pending) : pending);
            pending &= ~(1u << lane);
            if (!must_open(s, probe, level, first + lane, path[level].values[lane])) continue;
            if (level == 0) {
                visit_leaf(s, probe, first + lane);
                pending = still_pending(s, &path[0], pending);
            } else {
                path[level--].pending = pending;
                first = (first + lane) * KD_FANOUT;
                pending =
                    measure_boxes(s, probe, NEAREST_CORNERS, level, first, path[level].values);
            }
        }
    }
}
