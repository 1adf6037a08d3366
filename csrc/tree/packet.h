/* Finding the nearest k for a packet of queries that lie close together, one query to a lane, under
 * the Euclidean distance in two or three dimensions. Parameters: those of stored.h.
 *
 * The packet traverses the tree once, as a box. Each row near that box takes a slot, and gets a key
 * for each query: the squared distance in float32, with the slot's number in its low bits. Sorting
 * keys then takes only a minimum and a maximum for each rank, for all lanes at once. The keys are a
 * screen: packets.h ranks the rows that pass it by their exact values.
 *
 * Why no neighbour is lost. Let x be a row, q a query, V the exact value between them, and E the
 * distance from q to the packet's centre c. Rounding x - c and q - c to float32 moves x - q by at
 * most 2^-24 (|x - q| + 2 E). As (a + b)^2 <= (1 + t) a^2 + (1 + 1 / t) b^2, with t = 2^-15, that
 * changes the square by under 2^-14 V + 2^-30 E^2. The arithmetic adds under 2^-21 V, the slot's
 * number 2^-13 V, and underflow 2^-120. So a key differs from V by less than
 *
 *     0.8 * 2^-12 V + 1.1 * 2^-30 E^2 + 2^-119,
 *
 * with or without the slot's number. If K is a query's k-th key so far, then k rows have values
 * within that error of K or below, and any row that ties or beats them has a key within twice that
 * error. The limit, K (1 + 2^-11) + 2^-28 E^2 + 2^-100, is above both its value and its key. A
 * radius counts as one more K. A row or box is dropped only when it reaches the limit of every
 * query, by arithmetic that takes the same monotonic steps as a key's, or as a value's.
 *
 * A packet whose limits stay near the end of float32's range is given up. */
#ifndef KD_PACKET_H
#define KD_PACKET_H

#include "tree/floats.h"
#include "tree/packet_order.h"
#include "tree/traverse.h"

#define PACKET_K 24  /* beyond which a cursor sorts faster */
#define MAX_RANKS 32 /* the most keys that a query keeps in order */
#define PACKET_VECTORS (PACKET / FLOAT_LANES)
#define SLOTS 1024                  /* the proof allows for ten bits of slot number in a key */
#define MERGED (8 / PACKET_VECTORS) /* rows that are sorted in at once, to hide latency */
#define LEAVES_AT_ONCE 4     /* so few siblings are opened together, without seeking the nearest */
#define MAX_PACKET_STEPS 128 /* after which a packet is given up */

/* The three terms of a limit, from the proof above. */
#define KEY_MARGIN 0x1p-11f
#define CENTRE_MARGIN 0x1p-28f
#define UNDERFLOW_MARGIN 0x1p-100f

#define MAX_LIMIT 0x1p100f
#define EMPTY_KEY 0x1p120f /* of a rank that no row holds yet */
#define FAR_OFFSET 0x1p61f /* of the rows that pad a list, whose keys exceed EMPTY_KEY */

typedef struct {
    _Alignas(CACHE_LINE) double queries[PACKET_AXES][PACKET];
    float offsets[PACKET_AXES][PACKET]; /* from the centre */
    float slack[PACKET];                /* the part of a limit that does not depend on K */
    float limits[PACKET];
    float nearest[MAX_RANKS][PACKET]; /* the smallest n_ranks keys, in order */
    float keys[SLOTS][PACKET];
    int32_t positions[SLOTS]; /* in tree->rows */
    int32_t counting[SLOTS];  /* 0, 1, 2, ..., since a vector is filled fastest from memory */

    const kd_tree *tree;
    int k, n_slots;
    int n_ranks;  /* more than k, so that rows which tie with the k-th are at hand */
    float radius; /* as a value, and at most EMPTY_KEY */
    double largest_limit;
    double centre[PACKET_AXES], low[PACKET_AXES], high[PACKET_AXES]; /* the packet's box */
    float low_offset[PACKET_AXES], high_offset[PACKET_AXES];
} packet;

INLINE void update_limits(packet *p) {
    EACH(v, PACKET_VECTORS) {
        const int lane = v * FLOAT_LANES;
        floats kth = floats_min(floats_load(p->nearest[p->k - 1] + lane), floats_splat(p->radius));
        floats_store(p->limits + lane, floats_mul_add(kth, floats_splat(1 + KEY_MARGIN),
                                                      floats_load(p->slack + lane)));
    }
    vec largest = vec_splat(0);
    EACH(v, PACKET / VEC_LANES)
        largest = vec_max(largest, vec_load_floats(p->limits + v * VEC_LANES));
    p->largest_limit = highest_lane(largest);
}

/* Starts on p->queries. Returns false if they are not finite, or too far apart for float32. */
INLINE bool packet_begin(packet *p, int dims) {
    const kd_block queries = {POINTS, PACKET / VEC_LANES, KD_FLOAT64, p->queries};
    EACH(axis, dims) {
        vec low = vec_splat(INFINITY), high = vec_splat(-INFINITY);
        EACH(v, queries.vectors) {
            low = vec_min(low, block_vector(queries, axis * queries.vectors + v));
            high = vec_max(high, block_vector(queries, axis * queries.vectors + v));
        }
        p->centre[axis] = p->queries[axis][PACKET / 2];
        p->low[axis] = lowest_lane(low);
        p->high[axis] = highest_lane(high);
        p->low_offset[axis] = (float)(p->low[axis] - p->centre[axis]);
        p->high_offset[axis] = (float)(p->high[axis] - p->centre[axis]);
    }
    uint32_t in_range = ALL_FLOATS;
    EACH(v, PACKET_VECTORS) {
        const int lane = v * FLOAT_LANES;
        floats squares = floats_splat(0);
        EACH(axis, dims) {
            const floats offsets = offsets_from(p->centre[axis], queries,
                                                axis * queries.vectors + v * VECS_PER_FLOATS);
            floats_store(p->offsets[axis] + lane, offsets);
            squares = add_square(squares, offsets);
        }
        in_range &= floats_lt(squares, floats_splat(MAX_LIMIT));
        floats_store(p->slack + lane, floats_mul_add(squares, floats_splat(CENTRE_MARGIN),
                                                     floats_splat(UNDERFLOW_MARGIN)));
        for (int rank = 0; rank < p->n_ranks; rank++)
            floats_store(p->nearest[rank] + lane, floats_splat(EMPTY_KEY));
    }
    p->n_slots = 0;
    update_limits(p);
    return in_range == ALL_FLOATS;
}

/* The rows of some sibling leaves that lie near the packet. A place is a position in tree->rows,
 * less that of the first sibling. */
#define PADDING_PLACE (KD_FANOUT * BLOCK)
typedef struct {
    _Alignas(CACHE_LINE) float offsets[PACKET_AXES][PADDING_PLACE + PACKET]; /* by place */
    int32_t places[PADDING_PLACE + INT_LANES];
    int count;
} near_rows;

INLINE void list_near_rows(const packet *p, int dims, int64_t leaf, int first_place,
                           near_rows *near) {
    const kd_tree *tree = p->tree;
    const kd_block points = leaf_points(tree, dims, leaf);
    PREFETCH(tree->rows + leaf * BLOCK);
    PREFETCH(tree->rows + leaf * BLOCK + BLOCK / 2);
    uint32_t within = 0;
    EACH(v, ROW_VECTORS) {
        floats sum = floats_splat(0);
        EACH(axis, dims) {
            floats x =
                offsets_from(p->centre[axis], points, axis * BLOCK_VECTORS + v * VECS_PER_FLOATS);
            floats_store(near->offsets[axis] + first_place + v * FLOAT_LANES, x);
            sum = add_square(sum, gap_to_range(x, p->low_offset[axis], p->high_offset[axis]));
        }
        within |= floats_lt(sum, floats_splat((float)p->largest_limit)) << v * FLOAT_LANES;
    }
    within = without_padding(tree, leaf, within);
    EACH(v, BLOCK / INT_LANES) {
        near->count +=
            ints_pack(near->places + near->count, ints_counting_from(first_place + v * INT_LANES),
                      within >> v * INT_LANES & leading_lanes(INT_LANES));
    }
}

/* Gives slots from `slot` to the MERGED rows at `places`, and sorts their keys into p->nearest. */
INLINE void merge_rows(packet *p, int dims, const near_rows *near, const int32_t *places,
                       int64_t slot, int32_t first_position) {
    floats keys[MERGED][PACKET_VECTORS];
    EACH(i, MERGED) {
        const size_t place = (uint32_t)places[i];
        EACH(v, PACKET_VECTORS) {
            floats sum = floats_splat(0);
            EACH(axis, dims) {
                sum = add_square(sum, floats_sub(floats_load(p->offsets[axis] + v * FLOAT_LANES),
                                                 floats_splat(near->offsets[axis][place])));
            }
            keys[i][v] = floats_tag(sum, SLOTS - 1, p->counting[slot + i]);
            floats_store(p->keys[slot + i] + v * FLOAT_LANES, keys[i][v]);
        }
        p->positions[slot + i] = (int32_t)((uint32_t)first_position + place);
    }
    for (int rank = 0, n_ranks = p->n_ranks; rank < n_ranks; rank++) {
        EACH(v, PACKET_VECTORS) {
            floats held = floats_load(p->nearest[rank] + v * FLOAT_LANES);
            EACH(i, MERGED) floats_order(&held, &keys[i][v]);
            floats_store(p->nearest[rank] + v * FLOAT_LANES, held);
        }
    }
}

/* Opens a leaf for each bit of `leaves`, counted from `first`. Returns false if slots run out. */
INLINE bool packet_open_leaves(packet *p, int dims, int32_t first, uint32_t leaves) {
    near_rows near;
    for (near.count = 0; leaves; leaves &= leaves - 1)
        list_near_rows(p, dims, first + lowest_bit(leaves), lowest_bit(leaves) * BLOCK, &near);
    if (p->n_slots + near.count > SLOTS - MERGED) return false;
    EACH(axis, dims) near.offsets[axis][PADDING_PLACE] = FAR_OFFSET;
    ints_store(near.places + near.count, ints_splat(PADDING_PLACE));
    for (int i = 0; i < near.count; i += MERGED)
        merge_rows(p, dims, &near, near.places + i, p->n_slots + i, first * BLOCK);
    p->n_slots += near.count;
    update_limits(p);
    return true;
}

/* Whether a box, given as by box_edges, lies within the limit of any one query. */
INLINE bool packet_reaches(const packet *p, int dims, const double *edges) {
    uint32_t any = 0;
    EACH(v, PACKET_VECTORS) {
        floats sum = floats_splat(0);
        EACH(axis, dims) {
            const float low = (float)(edges[2 * axis * KD_FANOUT] - p->centre[axis]);
            const float high = (float)(edges[(2 * axis + 1) * KD_FANOUT] - p->centre[axis]);
            sum = add_square(
                sum, gap_to_range(floats_load(p->offsets[axis] + v * FLOAT_LANES), low, high));
        }
        any |= floats_lt(sum, floats_load(p->limits + v * FLOAT_LANES));
    }
    return any;
}

/* Boxes that share a parent, with their values from the packet's box. */
typedef struct {
    _Alignas(CACHE_LINE) double values[KD_FANOUT];
    const double *edges;
    int32_t first, level;
    uint32_t pending;
} packet_siblings;

/* Fills *s with the `wanted` siblings from box `first` of a level. Returns whether any remains. */
INLINE bool packet_measure(const packet *p, int dims, int level, int32_t first, uint32_t wanted,
                           packet_siblings *s) {
    const kd_tree *tree = p->tree;
    s->edges = box_edges(tree, dims, (uint64_t)(tree->level_start[level] + first));
    s->first = first;
    s->level = level;
    EACH(v, BOX_VECTORS) {
        vec sum = vec_splat(0);
        EACH(axis, dims) {
            const double *lower = s->edges + 2 * axis * KD_FANOUT + v * VEC_LANES;
            vec gap = vec_max(vec_sub(vec_load(lower), vec_splat(p->high[axis])),
                              vec_sub(vec_splat(p->low[axis]), vec_load(lower + KD_FANOUT)));
            gap = vec_max(gap, vec_splat(0));
            sum = vec_add(sum, vec_mul(gap, gap));
        }
        vec_store(s->values + v * VEC_LANES, sum);
    }
    s->pending = wanted & lanes_within(s->values, BOX_VECTORS, p->largest_limit) &
                 leading_lanes((size_t)(tree->level_size[level] - first));
    return s->pending;
}

/* Takes a cursor's path from the leaf `home` (traverse.h). Returns false if the queries proved too
 * far apart to share it. */
INLINE bool packet_traverse(packet *p, int dims, int32_t home) {
    packet_siblings stack[KD_MAX_LEVELS];
    int depth = 0;
    packet_open_leaves(p, dims, home, 1);
    for (int level = p->tree->n_levels - 1; level >= 0; level--) {
        const int32_t ancestor = home >> level * FANOUT_BITS, first = ancestor & -KD_FANOUT;
        depth += packet_measure(p, dims, level, first, ~(1u << (ancestor - first)), &stack[depth]);
    }
    for (int steps = 0; depth; steps++) {
        packet_siblings *top = &stack[depth - 1];
        const int32_t first = top->first, level = top->level;
        /* Choose the one nearest node, or the nearest leaves, or all leaves if they are few. */
        uint32_t chosen = top->pending, reached = 0;
        if (level || count_bits(chosen) > LEAVES_AT_ONCE)
            chosen = smallest_lanes(top->values, BOX_VECTORS, chosen);
        if (level) chosen &= ~(chosen - 1);
        for (uint32_t left = chosen; left; left &= left - 1)
            reached |= (uint32_t)packet_reaches(p, dims, top->edges + lowest_bit(left))
                       << lowest_bit(left);
        if (steps == MAX_PACKET_STEPS ||
            (reached && !level && !packet_open_leaves(p, dims, first, reached)))
            return false;
        top->pending ^= chosen;
        if (top->pending) top->pending &= lanes_within(top->values, BOX_VECTORS, p->largest_limit);
        depth -= !top->pending;
        if (reached && level)
            depth += packet_measure(p, dims, level - 1, (first + lowest_bit(reached)) * KD_FANOUT,
                                    UINT32_MAX, &stack[depth]);
    }
    return p->largest_limit < MAX_LIMIT;
}

#endif
