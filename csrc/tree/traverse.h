/* The one traversal, for every question. Parameters: those of kernels.h.
 *
 * A walk starts in the query's home leaf, which usually yields a tight bound at once. It stacks
 * the siblings of the leaf and of all its ancestors, then opens those within the bound: lowest
 * level first, and nearest first within a level.
 *
 * Each step of one walk waits on the one before, and ends in a branch that no CPU can predict. So
 * a team of queries advances in rounds, a step each. Their steps overlap, and each decision becomes
 * a place on one roster or another instead of a branch. */
#include "tree/team.h"

#define BOX_VECTORS (KD_FANOUT / VEC_LANES)
#define MOST_STRETCH 0x1p100 /* so that an infinite bound stays infinite */
#define LAST_BOX (1u << (KD_FANOUT - 1))

_Static_assert(KD_FANOUT == INT_LANES, "siblings' lowest rows are compared in one vector");

/* What a round needs, by value, so that it stays in registers and its constants fold. */
typedef struct {
    const kd_tree *tree;
    kd_probe probe; /* but for the query's own parts */
    double shrink;  /* below 1 where eps lets boxes be pruned early */
} terrain;

INLINE kd_probe probe_of(terrain land, const walker *w) {
    kd_probe probe = land.probe;
    probe.query = w->query;
    if (probe.norm == KD_QUADRATIC) probe.form += w->collector.query * probe.form_rows * probe.dims;
    return probe;
}

INLINE kd_block leaf_points(terrain land, int64_t leaf) {
    return (kd_block){POINTS, BLOCK_VECTORS, DTYPE,
                      (const stored *)land.tree->leaves + leaf * BLOCK * land.probe.dims};
}

INLINE void open_leaves(terrain land, const roster *walkers) {
    const kd_tree *tree = land.tree;
    roster finders;
    finders.count = 0;
    for (size_t i = 0; i < walkers->count; i++) {
        walker *w = walkers->members[i];
        uint32_t within =
            measure(probe_of(land, w), leaf_points(land, w->box), w->collector.bound, w->values);
        if (UNLIKELY(w->box == tree->n_leaves - 1))
            within &= UINT32_MAX >> (tree->n_leaves * BLOCK - tree->n_rows);
        w->within = within;
        PREFETCH(tree->rows + (int64_t)w->box * BLOCK);
        PREFETCH(tree->rows + (int64_t)w->box * BLOCK + BLOCK / 2);
        enlist_if(&finders, w, within);
    }
    for (size_t i = 0; i < finders.count; i++) {
        walker *w = finders.members[i];
        offer_measured(&w->collector, probe_of(land, w), leaf_points(land, w->box), w->values,
                       w->within, tree->rows + (int64_t)w->box * BLOCK);
    }
}

typedef struct {
    const double *edges;
    int32_t size;
} box_level;

ALWAYS_INLINE box_level level_of(terrain land, int level) {
    return (box_level){land.tree->boxes + land.tree->level_start[level] * 2 * land.probe.dims,
                       (int32_t)land.tree->level_size[level]};
}

/* Measures a level's boxes from `first`, and returns a mask of those within the bound. */
INLINE uint32_t measure_boxes(terrain land, const walker *w, kd_target target, box_level boxes,
                              int32_t first, double *values) {
    kd_block group = {target, BOX_VECTORS, KD_FLOAT64, boxes.edges + first * land.probe.dims * 2};
    uint32_t present = (1u << MIN(boxes.size - first, KD_FANOUT)) - 1;
    return present & measure(probe_of(land, w), group, w->collector.bound * land.shrink, values);
}

ALWAYS_INLINE void push(walker *w, int level, int32_t first, uint32_t pending) {
    w->stack[w->depth] = (siblings){first, (uint16_t)level, (uint16_t)pending};
    w->depth += pending != 0;
}

INLINE void stack_ancestors(terrain land, const roster *walkers) {
    for (int level = land.tree->n_levels - 1; level >= 0; level--) {
        const box_level boxes = level_of(land, level);
        for (size_t i = 0, count = walkers->count; i < count; i++) {
            walker *w = walkers->members[i];
            int32_t ancestor = w->box >> level * FANOUT_BITS, first = ancestor & -KD_FANOUT;
            uint32_t others = ~(1u << (ancestor - first));
            push(w, level, first,
                 others & measure_boxes(land, w, NEAREST_CORNERS, boxes, first,
                                        w->box_values[w->depth]));
        }
    }
}

/* Counts the rows of the boxes that lie wholly within the bound, and returns those boxes. */
INLINE uint32_t count_whole_boxes(terrain land, walker *w, int level, int32_t first) {
    double far[KD_FANOUT];
    uint32_t inside = measure_boxes(land, w, FARTHEST_CORNERS, level_of(land, level), first, far);
    for (uint32_t left = inside; UNLIKELY(left); left &= left - 1) {
        int64_t size = (int64_t)BLOCK << level * FANOUT_BITS;
        int64_t start = (first + lowest_bit(left)) * size;
        w->collector.count += (size_t)MIN(size, land.tree->n_rows - start);
    }
    return inside;
}

INLINE void open_nodes(terrain land, const roster *walkers) {
    for (size_t i = 0; i < walkers->count; i++) {
        walker *w = walkers->members[i];
        int32_t level = w->level - 1, first = w->box * KD_FANOUT;
        uint32_t pending = measure_boxes(land, w, NEAREST_CORNERS, level_of(land, level), first,
                                         w->box_values[w->depth]);
        if (counts_whole_boxes(&w->collector)) pending &= ~count_whole_boxes(land, w, level, first);
        push(w, level, first, pending);
    }
}

/* KD_LP's lower bound never ties, so a box that is one repeated point is measured exactly. */
KERNEL bool repeats_a_loser(const kd_tree *tree, kd_probe probe, const kd_collector *c,
                            int64_t number) {
    const double *edges = box_edges(tree, probe.dims, number);
    for (int64_t axis = 0; axis < probe.dims; axis++)
        if (edges[2 * axis * KD_FANOUT] != edges[(2 * axis + 1) * KD_FANOUT]) return false;
    double distance = kd_power_distance(&probe, edges, KD_FLOAT64, 2 * KD_FANOUT);
    return precedes((kd_candidate){c->bound, c->bound_row},
                    (kd_candidate){distance, tree->lowest_rows[number]});
}

/* Takes the next box off the stack. Returns false if the bound has ruled out its top entry. */
INLINE bool choose_box(terrain land, walker *w, bool nearest_first) {
    const kd_tree *tree = land.tree;
    const kd_collector *c = &w->collector;
    siblings *top = &w->stack[w->depth - 1];
    const double *values = w->box_values[w->depth - 1];
    uint32_t pending = top->pending;
    int lane = lowest_bit(pending);
    if (nearest_first) {
        pending &= lanes_within(values, BOX_VECTORS, c->bound * land.shrink);
        lane = lowest_bit(smallest_lanes(values, BOX_VECTORS, top->pending));
        if (UNLIKELY(values[lane] == c->bound)) { /* then only a lower row can win */
            const int32_t *lowest = tree->lowest_rows + tree->level_start[top->level] + top->first;
            pending &= ~ints_lt(ints_splat(c->bound_row), ints_load(lowest));
            lane = lowest_bit(pending | LAST_BOX);
        }
    }
    w->box = top->first + lane;
    w->level = top->level;
    top->pending = (uint16_t)(pending & ~(1u << lane));
    w->depth -= top->pending == 0;
    if (land.probe.norm == KD_LP && pending)
        return !repeats_a_loser(tree, probe_of(land, w), c, tree->level_start[w->level] + w->box);
    return pending;
}

/* With `plain`, the norm (and perhaps dims) are constants and there is no period. */
INLINE void walk_with(team *t, bool plain, kd_norm norm, int64_t dims) {
    const kd_question *question = t->question;
    /* Wide values cannot be scaled, and an exact answer satisfies any eps. */
    double stretch = norm == KD_L2_WIDE ? 1 : MIN(1 + question->eps, MOST_STRETCH);
    terrain land = {t->tree, probe_for(&question->metric, norm, dims, NULL, 0),
                    1 / (norm == KD_L2 ? stretch * stretch : stretch)};
    if (plain) land.probe.period = NULL;
    const bool nearest_first = question->goal == KD_NEAREST;

    roster idle, walking, leaves, nodes;
    walking.count = 0;
    for (idle.count = 0; idle.count < t->size; idle.count++)
        idle.members[idle.count] = &t->walkers[idle.count];

    for (int32_t task = 0; t->status == KD_OK && (task < t->n_visits || walking.count);) {
        idle.count = MIN(idle.count, (size_t)(t->n_visits - task));
        for (size_t i = 0; i < idle.count; i++) {
            idle.members[i]->task = task++;
            enlist_if(&walking, idle.members[i], true);
        }
        begin_queries(t, &idle);
        if (t->status != KD_OK) return;
        size_t n_homes = land.tree->n_rows ? idle.count : 0; /* an empty tree has none */
        if (n_homes) {
            open_leaves(land, &idle);
            stack_ancestors(land, &idle);
        }

        size_t n_walkers = walking.count;
        walking.count = idle.count = leaves.count = nodes.count = 0;
        for (size_t i = 0; i < n_walkers; i++) {
            walker *w = walking.members[i];
            enlist_if(&walking, w, w->depth != 0);
            enlist_if(&idle, w, w->depth == 0);
        }
        finish_queries(t, &idle);

        for (size_t i = 0; i < walking.count; i++) {
            walker *w = walking.members[i];
            bool chosen = choose_box(land, w, nearest_first);
            enlist_if(&leaves, w, chosen & (w->level == 0));
            enlist_if(&nodes, w, chosen & (w->level != 0));
        }
        open_nodes(land, &nodes);
        open_leaves(land, &leaves);
        t->poll->work += (int64_t)(n_homes + leaves.count) * BLOCK * dims;
        if (interrupted_after(t->poll, (int64_t)n_walkers * 2 * KD_FANOUT * dims))
            t->status = KD_INTERRUPTED;
    }
}

KERNEL void walk_plane(team *t) { walk_with(t, true, KD_L2, 2); }
KERNEL void walk_space(team *t) { walk_with(t, true, KD_L2, 3); }
KERNEL void walk_euclidean(team *t) { walk_with(t, true, KD_L2, t->tree->dims); }
KERNEL void walk_any(team *t) { walk_with(t, false, t->norm, t->tree->dims); }

/* Answers each of t->visits, unless t->status says why not. */
INLINE void walk(team *t) {
    if (t->norm != KD_L2 || t->question->metric.period)
        walk_any(t);
    else if (t->tree->dims == 2)
        walk_plane(t);
    else if (t->tree->dims == 3)
        walk_space(t);
    else
        walk_euclidean(t);
}
