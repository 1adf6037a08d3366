/* A new site claims its cell. Parameters: those of kernels.h.
 *
 * This is a search in reverse: the bound belongs to each row and box, not to the query. One descent
 * for each new site replaces a search among the new sites for each row. */

typedef struct {
    const kd_tree *tree;
    kd_cells cells;
    double *query;
    intptr_t site;
    int64_t work;
} claimant;

/* Measures a group, and returns a mask of the values that are below their own bounds. */
INLINE uint32_t measure_against(claimant *c, kd_group group, const double *bounds, double *values) {
    kd_probe probe = {.norm = KD_L2, .dims = c->tree->dims, .query = c->query};
    if (UNLIKELY(c->cells.wide)) probe.norm = KD_L2_WIDE;
    measure(probe, group, INFINITY, values);
    c->work += group.vectors * VEC_LANES * probe.dims;
    uint32_t mask = 0;
    UNROLL
    for (int lane = 0; lane < group.vectors * VEC_LANES; lane += VEC_LANES) {
        uint32_t beyond = vec_le(vec_load(bounds + lane), vec_load(values + lane));
        mask |= (beyond ^ ((1u << VEC_LANES) - 1)) << lane;
    }
    return mask;
}

INLINE double largest_bound(const double *bounds, int vectors) {
    vec largest = vec_load(bounds);
    UNROLL
    for (int v = 1; v < vectors; v++) {
        largest = vec_max(largest, vec_load(bounds + v * VEC_LANES));
    }
    return -vec_first(vec_lowest(vec_sub(vec_splat(0), largest)));
}

/* This and claim_boxes return the new bound of the box above. */
INLINE double claim_leaf(claimant *c, int64_t leaf) {
    const kd_tree *tree = c->tree;
    kd_group points = {POINTS, BLOCK_VECTORS, DTYPE,
                       (const stored *)tree->leaves + leaf * BLOCK * tree->dims};
    double values[BLOCK];
    double *bounds = c->cells.bounds + tree->level_start[tree->n_levels] + leaf * BLOCK;
    uint32_t mask = measure_against(c, points, bounds, values);
    if (!mask) return c->cells.bounds[leaf];
    for (; mask; mask &= mask - 1) {
        int lane = lowest_bit(mask);
        bool is_padding = leaf * BLOCK + lane >= tree->n_rows;
        bounds[lane] = is_padding ? -INFINITY : values[lane];
        if (UNLIKELY(is_padding)) continue;
        int32_t row = tree->rows[leaf * BLOCK + lane];
        double key = c->cells.wide ? values[lane] : wide_value(values[lane], 1);
        if (key < c->cells.keys[row]) {
            c->cells.keys[row] = key;
            c->cells.owners[row] = c->site;
        }
    }
    return largest_bound(bounds, BLOCK_VECTORS);
}

KERNEL double claim_boxes(claimant *c, int level, int64_t first) {
    const kd_tree *tree = c->tree;
    int64_t number = tree->level_start[level] + first;
    kd_group boxes = {NEAREST_CORNERS, BOX_VECTORS, KD_FLOAT64,
                      box_edges(tree, tree->dims, number)};
    double values[KD_FANOUT], *bounds = c->cells.bounds + number;
    for (uint32_t mask = measure_against(c, boxes, bounds, values); mask; mask &= mask - 1) {
        int64_t box = first + lowest_bit(mask);
        bounds[box - first] = box >= tree->level_size[level] ? -INFINITY
                              : level == 0                   ? claim_leaf(c, box)
                                           : claim_boxes(c, level - 1, box * KD_FANOUT);
    }
    return largest_bound(bounds, BOX_VECTORS);
}

KERNEL kd_status claim(const kd_tree *tree, const kd_cells *cells, const kd_points *points,
                       const intptr_t *sites, int64_t n_sites, kd_poll *poll) {
    claimant c = {tree, *cells, malloc((size_t)tree->dims * sizeof(double)), 0, 0};
    kd_status status = c.query ? KD_OK : KD_NO_MEMORY;
    for (int64_t i = 0; i < n_sites && status == KD_OK; i++) {
        c.site = sites[i];
        c.work = 0;
        load_query(points, tree->dims, c.site, c.query);
        claim_boxes(&c, tree->n_levels - 1, 0);
        if (interrupted(poll, c.work)) status = KD_INTERRUPTED;
    }
    free(c.query);
    return status;
}
