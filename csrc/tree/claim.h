/* Adding sites to the Voronoi cells of cells.h: a new site claims each row that is nearer to it
 * than to the row's present site. Parameters: those of stored.h.
 *
 * This is a search in reverse: the bound belongs to each row and box, not to the query. A batch of
 * sites descends together, so a leaf is read once for all the sites that reach it.
 *
 * There a float32 screen spares most exact distances. With u and v a row's and a site's scaled
 * offsets from a centre, |u - v|^2 = |u|^2 + |v|^2 - 2 u.v, and float32 gets that wrong by at most
 * (dims + 4) 2^-23 (|u|^2 + |v|^2), as 2 |u| |v| <= |u|^2 + |v|^2. The margin is twice that share,
 * taken off both squares and added to the bound. Offsets are below 2^41, so nothing overflows, and
 * underflow loses less than SITE_SCREEN_FLOOR. */
#ifndef KD_CLAIM_H
#define KD_CLAIM_H

#include <stdlib.h>

#include "tree/cells.h"
#include "tree/floats.h"

#define SITE_BATCH 256
#define FEWEST_SCREENED_SITES 4 /* sites in a leaf */
#define SITE_SCREEN_FLOOR 0x1p-60
#define SITE_SCREEN_SPEEDUP 4
#define SITE_TILE (8 / ROW_VECTORS) /* eight sums hide an addition's latency */

typedef struct {
    const kd_tree *tree;
    kd_cells cells;
    kd_poll *poll;
    bool stopped;
    double margin;

    const intptr_t *sites; /* the batch, whose first site is the centre */
    double *coordinates;   /* [site][dims] */
    float *site_terms;     /* [site][-2 v, and then |v|^2] */
    float *row_offsets;    /* [dims][BLOCK], of the leaf in hand */
} claimants;

/* Positions in the batch, ascending. */
typedef struct {
    int count;
    uint8_t sites[SITE_BATCH];
} site_list;

/* Measures a block, and returns a mask of the values that are below their own bounds. */
INLINE uint32_t measure_against(const claimants *c, int site, kd_block block, const double *bounds,
                                double *values) {
    const int64_t dims = c->tree->dims;
    kd_probe probe = {.norm = UNLIKELY(c->cells.wide) ? KD_L2_WIDE : KD_L2,
                      .dims = dims,
                      .query = c->coordinates + site * dims};
    measure(probe, block, INFINITY, values);
    uint32_t mask = 0;
    UNROLL
    for (int lane = 0; lane < block.vectors * VEC_LANES; lane += VEC_LANES) {
        uint32_t beyond = vec_le(vec_load(bounds + lane), vec_load(values + lane));
        mask |= (beyond ^ ((1u << VEC_LANES) - 1)) << lane;
    }
    return mask;
}

INLINE double largest_bound(const double *bounds, int vectors) {
    vec largest = vec_load(bounds);
    UNROLL
    for (int v = 1; v < vectors; v++) largest = vec_max(largest, vec_load(bounds + v * VEC_LANES));
    return highest_lane(largest);
}

KERNEL void claim_rows(const claimants *c, int site, int64_t leaf, double *bounds) {
    const kd_tree *tree = c->tree;
    double values[BLOCK];
    uint32_t mask = measure_against(c, site, leaf_points(tree, tree->dims, leaf), bounds, values);
    for (; mask; mask &= mask - 1) {
        int lane = lowest_bit(mask);
        bool is_padding = leaf * BLOCK + lane >= tree->n_rows;
        bounds[lane] = is_padding ? -INFINITY : values[lane];
        if (UNLIKELY(is_padding)) continue;
        int32_t row = tree->rows[leaf * BLOCK + lane];
        double key = c->cells.wide ? values[lane] : wide_value(values[lane], 1);
        if (key < c->cells.keys[row]) {
            c->cells.keys[row] = key;
            c->cells.owners[row] = c->sites[site];
        }
    }
}

/* Fills row_offsets, and `squares` with |u|^2 less the margin. */
INLINE void round_leaf(const claimants *c, int64_t leaf, vec *squares) {
    const kd_block points = leaf_points(c->tree, c->tree->dims, leaf);
    const vec scale = vec_splat(c->cells.scale);
    float *const offsets = c->row_offsets;
    EACH(v, BLOCK_VECTORS) squares[v] = vec_splat(0);
    for (int64_t axis = 0, dims = c->tree->dims; axis < dims; axis++) {
        const vec centre = vec_splat(c->coordinates[axis]);
        EACH(v, BLOCK_VECTORS) {
            vec u = vec_mul(vec_sub(block_vector(points, axis * BLOCK_VECTORS + v), centre), scale);
            vec_store_floats(offsets + axis * BLOCK + v * VEC_LANES, u);
            squares[v] = vec_add(squares[v], vec_mul(u, u));
        }
    }
    EACH(v, BLOCK_VECTORS) squares[v] = vec_mul(squares[v], vec_splat(1 - c->margin));
}

/* A site is too far from a row if |v|^2 - 2 u.v exceeds the row's limit. */
INLINE void set_limits(const claimants *c, const double *bounds, const vec *squares,
                       float *limits) {
    const vec factor = vec_splat(c->cells.scale * c->cells.scale * (1 + c->margin));
    EACH(v, BLOCK_VECTORS) {
        vec bound = vec_mul(vec_load(bounds + v * VEC_LANES), factor);
        vec limit = vec_sub(vec_add(bound, vec_splat(SITE_SCREEN_FLOOR)), squares[v]);
        vec_store_floats(limits + v * VEC_LANES, limit);
    }
}

/* A mask of the SITE_TILE sites from `first` that may take a row. The last fills a short tile. */
INLINE uint32_t screen_sites(const claimants *c, const site_list *list, int first,
                             const float *limits) {
    const int64_t dims = c->tree->dims;
    const float *terms[SITE_TILE];
    floats sums[SITE_TILE * ROW_VECTORS];
    EACH(s, SITE_TILE)
        terms[s] = c->site_terms + list->sites[MIN(first + s, list->count - 1)] * (dims + 1);
    EACH(i, SITE_TILE * ROW_VECTORS) sums[i] = floats_splat(terms[i / ROW_VECTORS][dims]);
    int64_t axis = 0;
    do {
        EACH(i, SITE_TILE * ROW_VECTORS) {
            floats u = floats_load(c->row_offsets + axis * BLOCK + i % ROW_VECTORS * FLOAT_LANES);
            sums[i] = floats_mul_add(u, floats_splat(terms[i / ROW_VECTORS][axis]), sums[i]);
        }
    } while (++axis < dims);
    uint32_t passed = 0;
    EACH(s, SITE_TILE) {
        uint32_t too_far = ALL_FLOATS;
        EACH(v, ROW_VECTORS)
            too_far &= floats_lt(floats_load(limits + v * FLOAT_LANES), sums[s * ROW_VECTORS + v]);
        passed |= (uint32_t)(too_far != ALL_FLOATS) << s;
    }
    return passed;
}

KERNEL void claim_screened(const claimants *c, const site_list *list, int64_t leaf,
                           double *bounds) {
    vec squares[BLOCK_VECTORS];
    float limits[BLOCK];
    round_leaf(c, leaf, squares);
    set_limits(c, bounds, squares, limits);
    for (int first = 0; first < list->count; first += SITE_TILE) {
        uint32_t passed = screen_sites(c, list, first, limits);
        if (!passed) continue;
        for (; passed && first + lowest_bit(passed) < list->count; passed &= passed - 1)
            claim_rows(c, list->sites[first + lowest_bit(passed)], leaf, bounds);
        set_limits(c, bounds, squares, limits);
    }
}

/* This and claim_boxes return the new bound of the box above. */
INLINE double claim_leaf(claimants *c, const site_list *list, int64_t leaf) {
    const kd_tree *tree = c->tree;
    double *bounds = c->cells.bounds + tree->level_start[tree->n_levels] + leaf * BLOCK;
    int64_t work = list->count * BLOCK * tree->dims;
    if (list->count >= FEWEST_SCREENED_SITES && !c->cells.wide) {
        claim_screened(c, list, leaf, bounds);
        work /= SITE_SCREEN_SPEEDUP;
    } else {
        for (int i = 0; i < list->count; i++) claim_rows(c, list->sites[i], leaf, bounds);
    }
    c->stopped = interrupted(c->poll, work);
    return largest_bound(bounds, BLOCK_VECTORS);
}

KERNEL double claim_boxes(claimants *c, const site_list *list, int level, int64_t first) {
    const kd_tree *tree = c->tree;
    const int64_t number = tree->level_start[level] + first;
    const kd_block boxes = {NEAREST_CORNERS, BOX_VECTORS, KD_FLOAT64,
                            box_edges(tree, tree->dims, number)};
    double values[KD_FANOUT], *bounds = c->cells.bounds + number;
    uint32_t reached = 0;
    uint8_t masks[SITE_BATCH];
    for (int i = 0; i < list->count; i++)
        reached |= masks[i] = (uint8_t)measure_against(c, list->sites[i], boxes, bounds, values);
    for (site_list inner; reached && !c->stopped; reached &= reached - 1) {
        int lane = lowest_bit(reached), count = 0;
        for (int i = 0, size = list->count; i < size; i++) {
            inner.sites[count] = list->sites[i];
            count += masks[i] >> lane & 1;
        }
        inner.count = count;
        if (first + lane >= tree->level_size[level])
            bounds[lane] = -INFINITY;
        else if (level == 0)
            bounds[lane] = claim_leaf(c, &inner, first + lane);
        else
            bounds[lane] = claim_boxes(c, &inner, level - 1, (first + lane) * KD_FANOUT);
    }
    return largest_bound(bounds, BOX_VECTORS);
}

INLINE void load_site(const claimants *c, const kd_points *points, int site) {
    const int64_t dims = points->dims;
    double *coordinates = c->coordinates + site * dims, square = 0;
    float *terms = c->site_terms + site * (dims + 1);
    load_query(points, dims, c->sites[site], coordinates);
    for (int64_t axis = 0; !c->cells.wide && axis < dims; axis++) {
        double v = (coordinates[axis] - c->coordinates[axis]) * c->cells.scale;
        terms[axis] = (float)(-2 * v);
        square += v * v;
    }
    terms[dims] = (float)(square * (1 - c->margin));
}

KERNEL kd_status claim(const kd_tree *tree, const kd_cells *cells, const kd_points *points,
                       const intptr_t *sites, int64_t n_sites, kd_poll *poll) {
    const size_t dims = (size_t)tree->dims, most = (size_t)MIN(n_sites, SITE_BATCH);
    double *memory = malloc(most * dims * sizeof(double) + CACHE_LINE +
                            (BLOCK * dims + most * (dims + 1)) * sizeof(float));
    if (!memory) return KD_NO_MEMORY;
    char *rest = (char *)(memory + most * dims);
    claimants c = {.tree = tree,
                   .cells = *cells,
                   .poll = poll,
                   .margin = (double)(dims + 4) * 0x1p-22,
                   .coordinates = memory,
                   .row_offsets = next_cache_line(rest)};
    c.site_terms = c.row_offsets + BLOCK * dims;
    for (int64_t first = 0; first < n_sites && !c.stopped; first += SITE_BATCH) {
        site_list all;
        all.count = (int)MIN(n_sites - first, SITE_BATCH);
        c.sites = sites + first;
        for (int i = 0; i < all.count; i++) load_site(&c, points, all.sites[i] = (uint8_t)i);
        claim_boxes(&c, &all, tree->n_levels - 1, 0);
    }
    free(memory);
    return c.stopped ? KD_INTERRUPTED : KD_OK;
}

#endif
