/* Taking a packet through the tree, nearest boxes first. Boxes that hold only the likely winner are
 * put off, and opened only for the lanes that it does not win (vote.h).
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_SETTLE_TRAVERSE_H
#define KD_SETTLE_TRAVERSE_H

#include "settle/runs.h"
#include "settle/vote.h"
#include "tree/groups.h"

#define MAX_PUT_OFF 128
#define NO_LIST (-1)
#define ROWS_AT_ONCE (8 / LANE_VECTORS)
#define LEAF_PLACES (BLOCK + FLOAT_LANES) /* an infinitely far row follows the others */

/* Boxes that share a parent. */
typedef struct {
    _Alignas(CACHE_LINE) double values[KD_FANOUT]; /* from the packet's box */
    double from_centre[KD_FANOUT];
    int64_t number; /* of the first */
    int level;
    uint32_t pending;
} siblings;

/* The same without their values, and with a bit for each that is meant. */
typedef struct {
    int64_t number;
    int level;
    uint32_t which;
} some_boxes;

typedef struct {
    siblings stack[KD_MAX_LEVELS];
    some_boxes put_off[MAX_PUT_OFF];
    int n_put_off;
    int likely;        /* the list of the likely winner, or NO_LIST while some lane has no limit */
    int64_t most_work; /* beyond which a packet is given up */
} traversal;

INLINE vec gap_between(vec low, vec high, double other_low, double other_high) {
    const vec gap =
        vec_max(vec_sub(low, vec_splat(other_high)), vec_sub(vec_splat(other_low), high));
    return vec_max(gap, vec_splat(0));
}

/* Fills *boxes with the siblings from box `first` of a level, all of them pending. */
INLINE void measure_siblings(packet *p, space s, int level, int64_t first, siblings *boxes) {
    const kd_tree *tree = p->vote.tree;
    boxes->number = tree->level_start[level] + first;
    boxes->level = level;
    const double *edges = box_edges(tree, s.dims, (uint64_t)boxes->number);
    UNROLL
    for (int lane = 0; lane < KD_FANOUT; lane += VEC_LANES) {
        vec value = vec_splat(0), from_centre = value;
        for (int axis = 0; axis < s.dims; axis++) {
            const vec low = vec_load(edges + 2 * axis * KD_FANOUT + lane);
            const vec high = vec_load(edges + (2 * axis + 1) * KD_FANOUT + lane);
            value = add_wide_gap(s.norm, value, gap_between(low, high, p->low[axis], p->high[axis]),
                                 p->vote.scale);
            from_centre =
                vec_add(from_centre, gap_between(low, high, p->centre[axis], p->centre[axis]));
        }
        vec_store(boxes->values + lane, value);
        vec_store(boxes->from_centre + lane, from_centre);
    }
    boxes->pending = (1u << MIN(tree->level_size[level] - first, KD_FANOUT)) - 1;
    p->work += 40 + 12 * s.dims * BOX_VECTORS;
}

/* Whether a box lies within the limit of any one lane. */
INLINE bool is_within_reach(packet *p, space s, int64_t number) {
    const double *edges = box_edges(p->vote.tree, s.dims, (uint64_t)number);
    floats keys[LANE_VECTORS];
    EACH_VECTOR(lane) keys[lane / FLOAT_LANES] = floats_splat(0);
    for (int axis = 0; axis < s.dims; axis++) {
        const float low = offset_of(p, axis, edges[2 * axis * KD_FANOUT]);
        const float high = offset_of(p, axis, edges[(2 * axis + 1) * KD_FANOUT]);
        EACH_VECTOR(lane) {
            floats *key = &keys[lane / FLOAT_LANES];
            *key = add_gap(s, *key, gap_to_range(floats_load(p->offsets[axis] + lane), low, high));
        }
    }
    uint32_t any = 0;
    EACH_VECTOR(lane) any |= floats_lt(keys[lane / FLOAT_LANES], floats_load(p->limits + lane));
    p->work += 100 + s.dims * (8 + 4 * LANE_VECTORS);
    return any;
}

/* Stores the offsets of a leaf's rows, and returns a bit for each that is near the packet's box. */
INLINE uint32_t find_near_rows(const packet *p, space s, kd_dtype dtype, int64_t leaf,
                               float offsets[][LEAF_PLACES]) {
    const kd_tree *tree = p->vote.tree;
    const char *start =
        (const char *)tree->leaves + (size_t)(leaf * BLOCK * s.dims) * dtype_size(dtype);
    const kd_block rows = {POINTS, BLOCK_VECTORS, dtype, start};
    floats keys[LANE_VECTORS];
    EACH_VECTOR(lane) keys[lane / FLOAT_LANES] = floats_splat(0);
    for (int axis = 0; axis < s.dims; axis++) {
        offsets[axis][BLOCK] = INFINITY;
        EACH_VECTOR(lane) {
            floats x = offsets_of(p, axis, rows, lane), *key = &keys[lane / FLOAT_LANES];
            floats_store(offsets[axis] + lane, x);
            *key = add_gap(s, *key, gap_to_range(x, p->low_offsets[axis], p->high_offsets[axis]));
        }
    }
    uint32_t near = 0;
    EACH_VECTOR(lane)
        near |= floats_lt(keys[lane / FLOAT_LANES], floats_splat(p->largest_limit)) << lane;
    return without_padding(tree, leaf, near);
}

/* Sorts a leaf's rows that `rows` selects into a list, a few at once to hide latency. */
INLINE void list_rows(const packet *p, space s, float offsets[][LEAF_PLACES], uint32_t rows,
                      float *list) {
    while (rows) {
        int places[ROWS_AT_ONCE];
        floats keys[ROWS_AT_ONCE][LANE_VECTORS];
        UNROLL
        for (int i = 0; i < ROWS_AT_ONCE; i++, rows &= rows - 1) {
            /* Once no rows are left, this is BLOCK, the place of the infinitely far one. */
            places[i] = lowest_bit(rows | 1u << (BLOCK - 1)) + !rows;
            EACH_VECTOR(lane) keys[i][lane / FLOAT_LANES] = floats_splat(0);
        }
        EACH(axis, s.dims) {
            EACH(i, ROWS_AT_ONCE) {
                const floats x = floats_splat(offsets[axis][places[i]]);
                EACH_VECTOR(lane) {
                    floats *key = &keys[i][lane / FLOAT_LANES];
                    *key = add_gap(s, *key, floats_sub(floats_load(p->offsets[axis] + lane), x));
                }
            }
        }
        sort_into(list, p->vote.quorum, keys, ROWS_AT_ONCE);
    }
}

/* Sorts a leaf's rows into their classes' lists. Returns false if it has too many classes. */
INLINE bool open_leaf(packet *p, space s, int64_t leaf) {
    _Alignas(CACHE_LINE) float offsets[KD_SETTLE_AXES][LEAF_PLACES];
    const int32_t *labels = p->vote.leaf_labels + leaf * BLOCK;
    uint32_t near = p->vote.tree->dtype == KD_FLOAT32
                        ? find_near_rows(p, s, KD_FLOAT32, leaf, offsets)
                        : find_near_rows(p, s, KD_FLOAT64, leaf, offsets);
    p->work +=
        200 + LANE_VECTORS * (12 * s.dims + count_bits(near) * (2 * s.dims + 3 * p->vote.quorum));
    while (near) {
        const int32_t label = labels[lowest_bit(near)];
        float *list = list_of(p, label);
        if (!list) return false;
        uint32_t alike = 0;
        UNROLL
        for (int row = 0; row < BLOCK; row += INT_LANES)
            alike |= ints_eq(ints_load(labels + row), ints_splat(label)) << row;
        list_rows(p, s, offsets, near & alike, list);
        near &= ~alike;
    }
    return true;
}

INLINE void put_off_likely_winner(const packet *p, traversal *t, siblings *boxes) {
    const int32_t *lowest = p->vote.box_labels + box_groups_at(boxes->number);
    const ints label = ints_splat(p->list_labels[t->likely]);
    const uint32_t pure = boxes->pending & ints_eq(ints_load(lowest), label) &
                          ints_eq(ints_load(lowest + KD_FANOUT), label);
    t->put_off[t->n_put_off] = (some_boxes){boxes->number, boxes->level, pure};
    t->n_put_off += pure != 0;
    boxes->pending ^= pure;
}

/* Visits the boxes in t->stack[0]. Returns false if the packet is to be given up. */
INLINE bool descend(packet *p, space s, traversal *t, bool may_put_off) {
    for (int depth = 0; depth >= 0;) {
        siblings *boxes = &t->stack[depth];
        const bool has_limits = t->likely != NO_LIST;
        boxes->pending &= lanes_within(boxes->values, BOX_VECTORS, p->largest_limit);
        if (may_put_off && has_limits && t->n_put_off < MAX_PUT_OFF)
            put_off_likely_winner(p, t, boxes);
        if (!boxes->pending) {
            depth--;
            continue;
        }
        if (p->work > t->most_work) return false;
        /* The nearest leaf gives the first limits. After that, ordering boxes does not pay. */
        uint32_t chosen = boxes->pending;
        if (!has_limits) chosen = smallest_lanes(boxes->from_centre, BOX_VECTORS, chosen);
        if (!chosen) return false; /* the boxes of a damaged file may hold NaN */
        if (!has_limits || boxes->level) chosen &= ~(chosen - 1);
        boxes->pending ^= chosen;
        if (has_limits) {
            for (uint32_t left = chosen; left; left &= left - 1) {
                const int box = lowest_bit(left);
                chosen ^= (uint32_t)!is_within_reach(p, s, boxes->number + box) << box;
            }
            if (!chosen) continue;
        }
        if (boxes->level) {
            const int64_t parent =
                boxes->number + lowest_bit(chosen) - p->vote.tree->level_start[boxes->level];
            measure_siblings(p, s, boxes->level - 1, parent * KD_FANOUT, &t->stack[++depth]);
            continue;
        }
        for (; chosen; chosen &= chosen - 1)
            if (!open_leaf(p, s, boxes->number + lowest_bit(chosen))) return false;
        update_limits(p);
        if (!has_limits && p->largest_limit < MAX_LIMIT) t->likely = likely_winner(p);
    }
    return true;
}

/* Settles what it can of a packet that has begun. The first descent is from the root, and each
 * later one from some boxes that the first put off. */
INLINE void settle_packet(packet *p, space s, traversal *t, const kd_settling *batch) {
    t->n_put_off = 0;
    t->likely = NO_LIST;
    measure_siblings(p, s, p->vote.tree->n_levels - 1, 0, t->stack);
    for (int next = 0;; next++) {
        if (!descend(p, s, t, next == 0)) return;
        if (next == 0 && t->likely != NO_LIST) {
            settle_for(p, batch, t->likely);
            if (!p->undecided) return;
            update_limits(p);
        }
        if (next == t->n_put_off) break;
        const some_boxes boxes = t->put_off[next];
        measure_siblings(p, s, boxes.level, boxes.number - p->vote.tree->level_start[boxes.level],
                         t->stack);
        t->stack->pending = boxes.which;
    }
    settle_by_counting(p, batch);
}

#endif
