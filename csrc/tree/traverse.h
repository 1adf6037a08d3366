/* The traversal that answers any question. Parameters: those of stored.h.
 *
 * A search starts in the query's home leaf, which usually yields a tight bound at once. It stacks
 * the siblings of the leaf and of all its ancestors, then opens those within the bound: lowest
 * level first, and nearest first within a level.
 *
 * Each step of one search waits on the one before, and ends in a branch that no CPU can predict. So
 * several cursors advance in rounds, a step each. Their memory accesses overlap, and each decision
 * puts a cursor on one worklist or another instead of taking a branch. */
#ifndef KD_TRAVERSE_H
#define KD_TRAVERSE_H

#include "tree/filtered.h"

#define LAST_BOX (1u << (KD_FANOUT - 1))

_Static_assert(KD_FANOUT == INT_LANES, "siblings' lowest rows are compared in one vector");

/* What a round needs, by value, so that it stays in registers and its constants fold. */
typedef struct {
    const kd_tree *tree;
    kd_probe probe;                          /* without the parts that belong to one query */
    double shrink;                           /* below 1 where eps lets boxes be pruned early */
    const int32_t *leaf_groups, *box_groups; /* NULL, or what groups.h describes */
    const uint32_t *visible_lanes;           /* NULL, or those of visible.h */
} traversal;

ALWAYS_INLINE void use_visible(traversal *tr, const batch *b) {
    tr->tree = &b->visible->tree;
    tr->box_groups = b->visible->box_groups;
    tr->visible_lanes = b->visible->lanes;
}

INLINE kd_probe probe_of(traversal tr, const cursor *cur) {
    kd_probe probe = tr.probe;
    probe.query = cur->query;
    if (has_forms(probe.norm)) probe.form += cur->collector.query * probe.form_rows * probe.dims;
    return probe;
}

/* The value above which a box is pruned. Until k rows are found the bound is still the radius,
 * which eps must not shrink, or a row inside it could be missed and not merely replaced. */
ALWAYS_INLINE double box_bound(traversal tr, const kd_collector *c) {
    return tr.shrink != 1 && c->bound < c->radius_bound ? c->bound * tr.shrink : c->bound;
}

INLINE void open_leaves(traversal tr, const worklist *cursors) {
    const kd_tree *tree = tr.tree;
    worklist offering;
    offering.count = 0;
    for (size_t i = 0; i < cursors->count; i++) {
        cursor *cur = cursors->members[i];
        uint32_t within = measure(probe_of(tr, cur), leaf_points(tree, tr.probe.dims, cur->box),
                                  cur->collector.bound, cur->values);
        within = without_padding(tree, cur->box, within);
        if (UNLIKELY(tr.leaf_groups))
            within &= allowed_groups(&cur->collector, tr.leaf_groups + (int64_t)cur->box * BLOCK);
        if (UNLIKELY(tr.visible_lanes)) within &= tr.visible_lanes[cur->box];
        cur->within = within;
        PREFETCH(tree->rows + (int64_t)cur->box * BLOCK);
        PREFETCH(tree->rows + (int64_t)cur->box * BLOCK + BLOCK / 2);
        append_if(&offering, cur, within);
    }
    for (size_t i = 0; i < offering.count; i++) {
        cursor *cur = offering.members[i];
        offer_measured(&cur->collector, probe_of(tr, cur),
                       leaf_points(tree, tr.probe.dims, cur->box), cur->values, cur->within,
                       tree->rows + (int64_t)cur->box * BLOCK);
    }
}

typedef struct {
    const double *edges;
    int32_t size;
    int64_t start;
} box_level;

ALWAYS_INLINE box_level level_of(traversal tr, int level) {
    return (box_level){tr.tree->boxes + tr.tree->level_start[level] * 2 * tr.probe.dims,
                       (int32_t)tr.tree->level_size[level], tr.tree->level_start[level]};
}

/* Measures a level's boxes from `first`, and returns a mask of those within the bound. */
INLINE uint32_t measure_boxes(traversal tr, const cursor *cur, kd_target target, box_level boxes,
                              int32_t first, double *values) {
    kd_block block = {target, BOX_VECTORS, KD_FLOAT64, boxes.edges + first * tr.probe.dims * 2};
    uint32_t present = (1u << MIN(boxes.size - first, KD_FANOUT)) - 1;
    if (UNLIKELY(tr.box_groups))
        present &= allowed_boxes(&cur->collector, tr.box_groups, boxes.start + first);
    return present & measure(probe_of(tr, cur), block, box_bound(tr, &cur->collector), values);
}

ALWAYS_INLINE void push(cursor *cur, int level, int32_t first, uint32_t pending) {
    cur->stack[cur->depth] = (siblings){first, (uint16_t)level, (uint16_t)pending};
    cur->depth += pending != 0;
}

INLINE void stack_ancestors(traversal tr, const worklist *cursors) {
    for (int level = tr.tree->n_levels - 1; level >= 0; level--) {
        const box_level boxes = level_of(tr, level);
        for (size_t i = 0, count = cursors->count; i < count; i++) {
            cursor *cur = cursors->members[i];
            int32_t ancestor = cur->box >> level * FANOUT_BITS, first = ancestor & -KD_FANOUT;
            uint32_t others = ~(1u << (ancestor - first));
            push(cur, level, first,
                 others & measure_boxes(tr, cur, NEAREST_CORNERS, boxes, first,
                                        cur->box_values[cur->depth]));
        }
    }
}

/* Counts the rows of the boxes that lie wholly within the bound, and returns those boxes. */
INLINE uint32_t count_whole_boxes(traversal tr, cursor *cur, int level, int32_t first) {
    double far[KD_FANOUT];
    uint32_t inside = measure_boxes(tr, cur, FARTHEST_CORNERS, level_of(tr, level), first, far);
    for (uint32_t left = inside; UNLIKELY(left); left &= left - 1) {
        int64_t size = (int64_t)BLOCK << level * FANOUT_BITS;
        int64_t start = (first + lowest_bit(left)) * size;
        cur->collector.count += (size_t)MIN(size, tr.tree->n_rows - start);
    }
    return inside;
}

/* The siblings that at best tie with the bound, and then lose by their lowest rows. */
INLINE uint32_t losing_boxes(const double *values, const int32_t *lowest_rows, double bound,
                             int32_t bound_row) {
    uint32_t tied = 0;
    EACH(v, BOX_VECTORS)
        tied |= vec_le(vec_splat(bound), vec_load(values + v * VEC_LANES)) << v * VEC_LANES;
    return tied & ints_lt(ints_splat(bound_row), ints_load(lowest_rows));
}

INLINE void open_nodes(traversal tr, const worklist *cursors) {
    for (size_t i = 0; i < cursors->count; i++) {
        cursor *cur = cursors->members[i];
        int32_t level = cur->level - 1, first = cur->box * KD_FANOUT;
        uint32_t pending = measure_boxes(tr, cur, NEAREST_CORNERS, level_of(tr, level), first,
                                         cur->box_values[cur->depth]);
        const kd_collector *c = &cur->collector;
        if (c->bound_row != NO_ROW) {
            const int32_t *lowest = tr.tree->lowest_rows + tr.tree->level_start[level] + first;
            pending &= ~losing_boxes(cur->box_values[cur->depth], lowest, c->bound, c->bound_row);
        }
        if (counts_whole_boxes(&cur->collector))
            pending &= ~count_whole_boxes(tr, cur, level, first);
        push(cur, level, first, pending);
    }
}

/* Whether a box holds copies of one point, none of which can enter the answer. Under KD_LP a box's
 * value is too low ever to tie with the bound, so only this exact distance can prune such a box. */
KERNEL bool is_beaten_pile(const kd_tree *tree, kd_probe probe, const kd_collector *c,
                           int64_t number) {
    const double *edges = box_edges(tree, probe.dims, number);
    for (int64_t axis = 0; axis < probe.dims; axis++)
        if (edges[2 * axis * KD_FANOUT] != edges[(2 * axis + 1) * KD_FANOUT]) return false;
    double distance = kd_power_distance(&probe, edges, KD_FLOAT64, 2 * KD_FANOUT);
    return precedes((kd_candidate){c->bound, c->bound_row},
                    (kd_candidate){distance, tree->lowest_rows[number]});
}

/* Takes the next box off the stack. Returns false if the bound has ruled out its top entry. */
INLINE bool choose_box(traversal tr, cursor *cur, bool nearest_first) {
    const kd_tree *tree = tr.tree;
    const kd_collector *c = &cur->collector;
    siblings *top = &cur->stack[cur->depth - 1];
    const double *values = cur->box_values[cur->depth - 1];
    uint32_t pending = top->pending;
    int lane = lowest_bit(pending);
    if (nearest_first) {
        pending &= lanes_within(values, BOX_VECTORS, box_bound(tr, c));
        lane = lowest_bit(smallest_lanes(values, BOX_VECTORS, top->pending));
        if (UNLIKELY(values[lane] == c->bound)) { /* then only a lower row can win */
            const int32_t *lowest = tree->lowest_rows + tree->level_start[top->level] + top->first;
            pending &= ~ints_lt(ints_splat(c->bound_row), ints_load(lowest));
            lane = lowest_bit(pending | LAST_BOX);
        }
    }
    cur->box = top->first + lane;
    cur->level = top->level;
    top->pending = (uint16_t)(pending & ~(1u << lane));
    cur->depth -= top->pending == 0;
    if (tr.probe.norm == KD_LP && pending)
        return !is_beaten_pile(tree, probe_of(tr, cur), c,
                               tree->level_start[cur->level] + cur->box);
    return pending;
}

/* What a copy of the traversal may take for granted, so that the tests for the rest fold away. */
typedef enum {
    ANYTHING,
    NO_PERIOD,
    EXACT_NEAREST, /* and no period, filter or eps */
    PLAIN_RADIUS   /* a list or a count, with no period or filter */
} assumption;

INLINE void traverse_with(batch *b, assumption assumed, kd_norm norm, int64_t dims) {
    const kd_question *question = b->question;
    /* Wide values cannot be scaled, and an exact answer satisfies any eps. */
    double stretch = norm == KD_L2_WIDE ? 1 : 1 + question->eps;
    traversal tr = {b->tree,
                    probe_for(&question->metric, norm, dims, NULL, 0),
                    1 / (norm == KD_L2 ? stretch * stretch : stretch),
                    question->leaf_groups,
                    question->box_groups,
                    NULL};
    const bool is_plain = assumed == EXACT_NEAREST || assumed == PLAIN_RADIUS;
    if (!is_plain && b->visible && b->status == KD_OK) use_visible(&tr, b);
    int64_t summary_due = work_before_summary(b);
    if (assumed != ANYTHING) tr.probe.period = NULL;
    if (is_plain) {
        tr = (traversal){.tree = tr.tree, .probe = tr.probe, .shrink = 1};
        summary_due = INT64_MAX;
    }
    const bool nearest_first = is_plain ? assumed == EXACT_NEAREST : question->goal == KD_NEAREST;

    worklist idle, active, leaves, nodes;
    active.count = 0;
    for (idle.count = 0; idle.count < b->size; idle.count++)
        idle.members[idle.count] = &b->cursors[idle.count];

    for (int32_t task = 0; b->status == KD_OK && (task < b->n_tasks || active.count);) {
        idle.count = MIN(idle.count, (size_t)(b->n_tasks - task));
        for (size_t i = 0; i < idle.count; i++) {
            idle.members[i]->task = task++;
            append_if(&active, idle.members[i], true);
        }
        begin_queries(b, &idle, dims);
        if (b->status != KD_OK) return;
        size_t n_homes = tr.tree->n_rows ? idle.count : 0; /* an empty tree has none */
        if (n_homes) {
            open_leaves(tr, &idle);
            stack_ancestors(tr, &idle);
        }

        size_t n_active = active.count;
        active.count = idle.count = leaves.count = nodes.count = 0;
        for (size_t i = 0; i < n_active; i++) {
            cursor *cur = active.members[i];
            append_if(&active, cur, cur->depth != 0);
            append_if(&idle, cur, cur->depth == 0);
        }
        finish_queries(b, &idle);

        for (size_t i = 0; i < active.count; i++) {
            cursor *cur = active.members[i];
            bool chosen = choose_box(tr, cur, nearest_first);
            append_if(&leaves, cur, chosen & (cur->level == 0));
            append_if(&nodes, cur, chosen & (cur->level != 0));
        }
        open_nodes(tr, &nodes);
        open_leaves(tr, &leaves);
        b->poll->work += (int64_t)(n_homes + leaves.count) * BLOCK * dims;
        if (interrupted_after(b->poll, (int64_t)n_active * 2 * KD_FANOUT * dims))
            b->status = KD_INTERRUPTED;
        if (UNLIKELY(b->poll->work > summary_due)) {
            if (summarise_visible(b)) use_visible(&tr, b);
            summary_due = INT64_MAX;
        }
    }
}

KERNEL void traverse_nearest_2d(batch *b) { traverse_with(b, EXACT_NEAREST, KD_L2, 2); }
KERNEL void traverse_nearest_3d(batch *b) { traverse_with(b, EXACT_NEAREST, KD_L2, 3); }
KERNEL void traverse_radius_2d(batch *b) { traverse_with(b, PLAIN_RADIUS, KD_L2, 2); }
KERNEL void traverse_radius_3d(batch *b) { traverse_with(b, PLAIN_RADIUS, KD_L2, 3); }
KERNEL void traverse_2d(batch *b) { traverse_with(b, NO_PERIOD, KD_L2, 2); }
KERNEL void traverse_3d(batch *b) { traverse_with(b, NO_PERIOD, KD_L2, 3); }
KERNEL void traverse_euclidean(batch *b) { traverse_with(b, NO_PERIOD, KD_L2, b->tree->dims); }
KERNEL void traverse_any(batch *b) { traverse_with(b, ANYTHING, b->norm, b->tree->dims); }

/* Answers each of b->tasks, unless b->status says why not. */
INLINE void traverse(batch *b) {
    const bool exact_nearest = is_plain_nearest(b->question) && b->question->eps == 0;
    const bool plain_radius = b->question->goal != KD_NEAREST && !has_filter(b->question);
    if (!is_euclidean(b))
        traverse_any(b);
    else if (b->tree->dims == 2)
        (exact_nearest ? traverse_nearest_2d : plain_radius ? traverse_radius_2d : traverse_2d)(b);
    else if (b->tree->dims == 3)
        (exact_nearest ? traverse_nearest_3d : plain_radius ? traverse_radius_3d : traverse_3d)(b);
    else
        traverse_euclidean(b);
}

#endif
