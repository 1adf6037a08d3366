/* The shared descent: finding the nearest k for many queries at once, where each opens many leaves,
 * as in four or more dimensions. Parameters: those of stored.h.
 *
 * A cursor waits for each leaf to come from memory, and uses it once. Here each box is visited with
 * the list of all the queries that reach it, so a leaf is fetched once for them all and can go
 * through a screen (screen.h). Each query still opens its home leaf first, and then the siblings of
 * its ancestors from the lowest up, so its bound falls nearly as fast as a cursor's. */
#ifndef KD_SHARED_H
#define KD_SHARED_H

#include "tree/screen.h"
#include "tree/traverse.h"

#define MAX_SHARING 512 /* queries, whose collectors should stay in the second cache */
#define FEWEST_SHARING 128
#define SHARED_NUMBERS (1 << 17) /* coordinates and neighbours, of all those queries */
#define FEWEST_SCREENED 3        /* queries at a leaf, to pay for rounding its rows */
#define ANSWERS_AHEAD 4
#define MOST_PREFETCHED (64 * CACHE_LINE) /* bytes of a leaf */

/* If no query's squared offset from the centre is larger, float32 would be slow and rule out
 * little. */
#define SMALLEST_SCREENED 0x1p-60

/* Cursors are as fast unless a query opens this many leaves, and a leaf has this many visitors. */
#define LEAVES_TO_SHARE 3.5
#define VISITORS_TO_SHARE 12

/* Cursors take over again if the queries visit over this many times the leaves that they would. */
#define MOST_EXTRA_LEAVES 4

/* Queries are known by their places in `tasks`. */
typedef struct {
    batch *b;
    const kd_tree *tree;
    const kd_task *tasks;
    leaf_screen screen;
    bool screened;
    double *points; /* [query][dims] */
    kd_collector *collectors;
    double bounds[MAX_SHARING]; /* copies, so that most steps need not fetch a collector */
    int32_t bound_rows[MAX_SHARING];
    bool has_tiny[MAX_SHARING];
    /* For each level: which boxes each query reaches, and the queries that reach one box. */
    int32_t masks[KD_MAX_LEVELS][MAX_SHARING + INT_LANES];
    int32_t lists[KD_MAX_LEVELS + 1][MAX_SHARING + INT_LANES];
} descent;

INLINE kd_probe shared_probe(const descent *d, int32_t query) {
    return (kd_probe){
        .norm = KD_L2, .dims = d->screen.dims, .query = d->points + query * d->screen.dims};
}

KERNEL void offer_leaf(descent *d, int32_t query, int64_t leaf) {
    kd_collector *c = &d->collectors[query];
    offer_block(c, shared_probe(d, query), leaf_points(d->tree, d->screen.dims, leaf),
                without_padding(d->tree, leaf, UINT32_MAX), d->tree->rows + leaf * BLOCK);
    d->bounds[query] = c->bound;
    d->bound_rows[query] = c->bound_row;
    screen_set_bound(&d->screen, query, c->bound);
}

ALWAYS_INLINE void prefetch_leaf(const kd_tree *tree, int64_t leaf) {
    const int64_t size = BLOCK * tree->dims * (int64_t)sizeof(stored);
    for (int64_t at = 0; at < MIN(size, MOST_PREFETCHED); at += CACHE_LINE)
        PREFETCH((const char *)tree->leaves + leaf * size + at);
    PREFETCH(tree->rows + leaf * BLOCK);
    PREFETCH(tree->rows + leaf * BLOCK + BLOCK / 2);
}

INLINE void visit_leaf(descent *d, int64_t leaf, int32_t *queries, int count) {
    if (interrupted(d->b->poll, count * BLOCK * d->screen.dims)) d->b->status = KD_INTERRUPTED;
    if (count >= FEWEST_SCREENED && d->screened)
        count = screen_leaf(&d->screen, leaf_points(d->tree, d->screen.dims, leaf).coordinates,
                            queries, count);
    for (int i = 0; i < count; i++) offer_leaf(d, queries[i], leaf);
}

/* Fills d->masks for the siblings from box `first` of a level, and `totals` with each box's values
 * summed over the queries. Returns the boxes that any of them reaches. */
INLINE uint32_t measure_siblings(descent *d, int level, int32_t first, const int32_t *queries,
                                 int count, double *totals) {
    const kd_tree *tree = d->tree;
    const int64_t number = tree->level_start[level] + first;
    const kd_block boxes = {NEAREST_CORNERS, BOX_VECTORS, KD_FLOAT64,
                            box_edges(tree, tree->dims, (uint64_t)number)};
    const int32_t *lowest_rows = tree->lowest_rows + number;
    uint32_t reached = 0;
    vec sums[BOX_VECTORS];
    EACH(v, BOX_VECTORS) sums[v] = vec_splat(0);
    for (int i = 0; i < count; i++) {
        const int32_t query = queries[i];
        double values[KD_FANOUT];
        uint32_t mask = measure(shared_probe(d, query), boxes, d->bounds[query], values);
        EACH(v, BOX_VECTORS) sums[v] = vec_add(sums[v], vec_load(values + v * VEC_LANES));
        mask &= ~losing_boxes(values, lowest_rows, d->bounds[query], d->bound_rows[query]);
        /* A query has already been through its own ancestor. */
        const uint32_t own = (uint32_t)((d->tasks[query].home >> level * FANOUT_BITS) - first);
        mask &= ~(1u << MIN(own, KD_FANOUT));
        d->masks[level][i] = (int32_t)mask;
        reached |= mask;
    }
    ints_store(d->masks[level] + count, ints_splat(0));
    EACH(v, BOX_VECTORS) vec_store(totals + v * VEC_LANES, sums[v]);
    if (interrupted_after(d->b->poll, count * KD_FANOUT * tree->dims))
        d->b->status = KD_INTERRUPTED;
    return reached & leading_lanes((size_t)(tree->level_size[level] - first));
}

/* Visits the siblings from box `first` of a level, the nearest to all the queries first. */
KERNEL void visit_siblings(descent *d, int level, int32_t first, const int32_t *queries,
                           int count) {
    double totals[KD_FANOUT];
    uint32_t pending = measure_siblings(d, level, first, queries, count, totals);
    int32_t *visitors = d->lists[level];
    int next = pending ? lowest_bit(smallest_lanes(totals, BOX_VECTORS, pending)) : 0;
    while (pending && d->b->status == KD_OK) {
        const int lane = next;
        if (pending ^= 1u << lane) {
            next = lowest_bit(smallest_lanes(totals, BOX_VECTORS, pending));
            if (level == 0) prefetch_leaf(d->tree, first + next);
        }
        int n_visitors = 0;
        for (int i = 0; i < count; i += INT_LANES) {
            const ints bits = ints_and(ints_load(d->masks[level] + i), ints_splat(1 << lane));
            n_visitors += ints_pack(visitors + n_visitors, ints_load(queries + i),
                                    ints_lt(ints_splat(0), bits));
        }
        if (level)
            visit_siblings(d, level - 1, (first + lane) * KD_FANOUT, visitors, n_visitors);
        else
            visit_leaf(d, first + lane, visitors, n_visitors);
    }
}

/* Loads the queries and opens their home leaves. The centre is the median of three of them. */
INLINE void begin_descent(descent *d, int count) {
    batch *b = d->b;
    const int64_t dims = d->tree->dims;
    for (int i = 0; i < count; i++) {
        if (i + MAX_CURSORS < count) prefetch_query(b, b->start + d->tasks[i + MAX_CURSORS].query);
        const int flags =
            load_query(b->queries, dims, b->start + d->tasks[i].query, d->points + i * dims);
        if (UNLIKELY(flags & HAS_NON_FINITE)) b->status = KD_NOT_FINITE;
        d->has_tiny[i] = flags || d->tree->has_tiny;
    }
    for (int64_t axis = 0; axis < dims; axis++) {
        const double *quartile = d->points + axis, x = quartile[count / 4 * dims];
        const double y = quartile[count / 2 * dims], z = quartile[count * 3 / 4 * dims];
        d->screen.centre[axis] = MEDIAN(x, y, z);
    }
    d->screened = false;
    for (int i = 0; i < count && b->status == KD_OK; i++) {
        d->screened |= screen_add_query(&d->screen, i, d->points + i * dims) > SMALLEST_SCREENED;
        collector_begin(&d->collectors[i], b->start + d->tasks[i].query, KD_L2);
        offer_leaf(d, i, d->tasks[i].home);
    }
}

/* Answers `count` of d->tasks, which should come in order of home leaf. */
KERNEL void descend_together(descent *d, int count) {
    batch *b = d->b;
    int32_t *all = d->lists[KD_MAX_LEVELS];
    for (int32_t i = 0; i < count; i++) all[i] = i;
    begin_descent(d, count);
    for (int level = 0; level < d->tree->n_levels; level++) {
        const int shift = (level + 1) * FANOUT_BITS;
        for (int first = 0, end = 0; first < count && b->status == KD_OK; first = end) {
            const int32_t parent = d->tasks[first].home >> shift;
            while (end < count && d->tasks[end].home >> shift == parent) end++;
            visit_siblings(d, level, parent * KD_FANOUT, all + first, end - first);
        }
    }
    for (int i = 0; i < count && b->status == KD_OK; i++) {
        if (i + ANSWERS_AHEAD < count)
            prefetch_answer(b->question, b->start + d->tasks[i + ANSWERS_AHEAD].query);
        finish_query(b, &d->collectors[i], d->has_tiny[i], &d->tasks[i]);
    }
}

/* How many queries may descend together. A collector holds about four numbers for each of k. */
ALWAYS_INLINE int32_t sharing_for(const batch *b) {
    return (int32_t)MIN(
        MAX_SHARING, SHARED_NUMBERS / (b->tree->dims + 4 * MIN(b->question->k, b->tree->n_rows)));
}

/* Whether answer_together may be called. */
ALWAYS_INLINE bool suits_sharing(const batch *b) {
    return b->n_tasks >= FEWEST_SHARING && b->tree->dims > 3 && b->tree->n_leaves > KD_FANOUT &&
           is_plain_nearest(b->question) && is_euclidean(b) && b->question->eps == 0 &&
           sharing_for(b) >= MAX_CURSORS;
}

/* Takes an evenly spaced sample off the tasks and answers it by cursors. Returns how many leaves
 * each of those queries opened on average. */
INLINE double answer_sample(batch *b) {
    kd_task sample[MAX_CURSORS], *rest = b->tasks;
    int32_t n_sampled = 0, n_rest = 0;
    for (int32_t i = 0, next = b->n_tasks / (2 * MAX_CURSORS); i < b->n_tasks; i++) {
        if (i != next) {
            rest[n_rest++] = rest[i];
        } else {
            sample[n_sampled++] = rest[i];
            next = (int32_t)((int64_t)b->n_tasks * (2 * n_sampled + 1) / (2 * MAX_CURSORS));
        }
    }
    const int64_t before = b->poll->work;
    b->tasks = sample, b->n_tasks = n_sampled;
    traverse(b);
    b->tasks = rest, b->n_tasks = n_rest;
    return (double)(b->poll->work - before) / (double)(n_sampled * BLOCK * b->tree->dims);
}

/* Buffers of an odd number of cache lines start in different sets of the cache. */
typedef struct {
    kd_small_buffer buffer;
    char padding[sizeof(kd_small_buffer) / CACHE_LINE % 2 ? 2 * CACHE_LINE : CACHE_LINE];
} spaced_buffer;

/* With `d` NULL, only moves the arena on. */
ALWAYS_INLINE spaced_buffer *carve_descent(kd_arena *arena, descent *d, int64_t dims,
                                           int32_t size) {
    const leaf_screen screen = carve_screen(arena, dims, size);
    double *points = carve(arena, size * dims, sizeof *points);
    kd_collector *collectors = carve(arena, size, sizeof *collectors);
    if (d) d->screen = screen, d->points = points, d->collectors = collectors;
    return carve(arena, size, sizeof(spaced_buffer));
}

/* Answers tasks from the front of b->tasks, and takes them off it, for as long as that pays. */
KERNEL void answer_together(batch *b) {
    const int64_t dims = b->tree->dims;
    const double leaves = answer_sample(b);
    if (leaves < LEAVES_TO_SHARE ||
        leaves * b->n_tasks < VISITORS_TO_SHARE * (double)b->tree->n_leaves)
        return;
    const int32_t parts = (b->n_tasks - 1) / sharing_for(b) + 1,
                  size = (b->n_tasks - 1) / parts + 1;
    kd_arena arena = arena_at(NULL);
    carve_descent(&arena, NULL, dims, size);
    descent *d = malloc(sizeof *d + arena_size(arena));
    if (!d) return;
    arena = arena_at(d + 1);
    spaced_buffer *buffers = carve_descent(&arena, d, dims, size);
    d->b = b;
    d->tree = b->tree;
    for (int32_t i = 0; i < size; i++)
        if (!collector_open(&d->collectors[i], b->question, b->tree->n_rows, b->poll,
                            &buffers[i].buffer))
            b->status = KD_NO_MEMORY;
    /* One order of boxes cannot suit every query. Where that costs too much, cursors take over. */
    for (double excess = 0; b->n_tasks && b->status == KD_OK && excess <= 0;) {
        const int32_t count = MIN(size, b->n_tasks);
        const int64_t before = b->poll->work;
        d->tasks = b->tasks;
        descend_together(d, count);
        excess += (double)(b->poll->work - before) / (double)(BLOCK * dims) -
                  MOST_EXTRA_LEAVES * leaves * count;
        b->tasks += count, b->n_tasks -= count;
    }
    for (int32_t i = 0; i < size; i++) collector_close(&d->collectors[i]);
    free(d);
}

#endif
