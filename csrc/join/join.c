/* The parts of a join that need no vectors, and the choice of kernels for those that do. */
#include <stdlib.h>

#include "base/dispatch.h"
#include "join/state.h"

#define RUNS_AHEAD 8
#define FEWEST_PARTS 64       /* in a tree that has as many leaves */
#define MOST_SHELLS (1 << 20) /* in all the parts together, which bounds their memory */

KERNELS_BY_ISA(kernels, kd_join);

static bool squares_may_overflow(const kd_join *join) {
    double gap = largest_coordinate(join->left) + largest_coordinate(join->right);
    return gap * gap * (double)join->left->dims > DBL_MAX / 2;
}

/* Whether a square that matters could overflow or underflow. */
static bool needs_wide_values(const kd_join *join, bool with_distances) {
    const bool has_tiny = join->left->has_tiny || join->right->has_tiny;
    for (int64_t i = 0; i < join->n_radii; i++) {
        double radius = join->radii[i], bound = kd_value_bound(KD_L2, false, radius);
        if (has_tiny && (with_distances || bound < TINY_SUM)) return true;
        if (bound == INFINITY) return squares_may_overflow(join);
    }
    return false;
}

static void lay_out(kd_join_state *j, kd_arena *arena) {
    const int64_t dims = j->left->dims;
    j->sums = carve(arena, j->n_bounds, sizeof(double));
    j->bounds = carve(arena, j->n_bounds, sizeof(double));
    j->gaps = carve(arena, BLOCK * dims, sizeof(double));
    j->left_leaf = carve(arena, BLOCK * dims, sizeof(double));
    j->right_leaf = carve(arena, BLOCK * dims, sizeof(double));
    j->point = carve(arena, dims, sizeof(double));
    j->origin = carve(arena, dims, sizeof(double));
}

/* Returns the memory to free when the join is over, or NULL if there is none to be had. */
static void *prepare(kd_join_state *j, const kd_join *join, bool with_distances, kd_poll *poll) {
    *j = (kd_join_state){
        .left = join->left, .right = join->right, .n_bounds = join->n_radii, .poll = poll};
    kd_arena arena = arena_at(NULL);
    lay_out(j, &arena);
    void *memory = malloc(arena_size(arena));
    if (!memory) return NULL;
    arena = arena_at(memory);
    lay_out(j, &arena);

    kd_norm norm = join->metric.norm;
    if (norm == KD_L2 && needs_wide_values(join, with_distances)) norm = KD_L2_WIDE;
    for (int64_t axis = 0; axis < join->left->dims; axis++) j->origin[axis] = 0;
    for (int64_t i = 0; i < join->n_radii; i++)
        j->bounds[i] = kd_value_bound(norm, false, join->radii[i]);
    j->probe = probe_for(&join->metric, norm, join->left->dims, j->origin, 0);
    return memory;
}

static bool is_empty(const kd_join *join) {
    return !join->left->n_rows || !join->right->n_rows || !join->n_radii;
}

/* A part is a range of the left tree's nodes on this level. */
static int level_of_parts(const kd_tree *tree) {
    int level = tree->n_levels - 1;
    while (level > 0 && tree->level_size[level] < FEWEST_PARTS) level--;
    return level;
}

int64_t kd_join_n_parts(const kd_join *join) {
    if (is_empty(join)) return 0;
    const int64_t n_nodes = join->left->level_size[level_of_parts(join->left)];
    return MIN(n_nodes, MAX(MOST_SHELLS / join->n_radii, 1));
}

static kd_weights weights_of(const kd_tree *tree, const double *arranged) {
    return (kd_weights){arranged, arranged + tree->n_leaves * BLOCK};
}

/* The sums are int64 without weights, and float64 with them. */
static kd_status sum_parts(const kd_join *join, const double *left_weights,
                           const double *right_weights, int64_t start, int64_t stop, char *sums,
                           kd_poll *poll) {
    if (start == stop) return KD_OK;
    kd_join_state j;
    void *memory = prepare(&j, join, false, poll);
    if (!memory) return KD_NO_MEMORY;
    j.symmetric = join->left == join->right && left_weights == right_weights;
    const kd_join_kernels *use = kernels[kd_isa_in_use()];
    const int level = level_of_parts(join->left);
    const int64_t n_nodes = join->left->level_size[level], n_parts = kd_join_n_parts(join);
    const size_t size = (size_t)join->n_radii * sizeof(double);
    kd_status status = KD_OK;
    for (int64_t part = start; part < stop && status == KD_OK; part++, sums += size) {
        /* Summing straight into the caller's array would make threads share its cache lines. */
        memset(j.sums, 0, size);
        kd_node node = {join->left, level, n_nodes * part / n_parts};
        for (; node.box < n_nodes * (part + 1) / n_parts && status == KD_OK; node.box++)
            status = left_weights ? use->weigh(&j, node, weights_of(join->left, left_weights),
                                               weights_of(join->right, right_weights), j.sums)
                                  : use->count(&j, node, j.sums);
        memcpy(sums, j.sums, size);
    }
    free(memory);
    return status;
}

kd_status kd_join_count(const kd_join *join, int64_t start, int64_t stop, int64_t *counts,
                        kd_poll *poll) {
    return sum_parts(join, NULL, NULL, start, stop, (char *)counts, poll);
}

kd_status kd_join_weigh(const kd_join *join, const double *left_weights,
                        const double *right_weights, int64_t start, int64_t stop, double *totals,
                        kd_poll *poll) {
    return sum_parts(join, left_weights, right_weights, start, stop, (char *)totals, poll);
}

kd_status kd_join_list(const kd_join *join, kd_listing *listing, kd_poll *poll) {
    if (is_empty(join)) {
        const int64_t stop = MIN(listing->stop_leaf * BLOCK, join->left->n_rows);
        for (int64_t i = listing->next_leaf * BLOCK; i < stop; i++)
            listing->runs[join->left->rows[i]] = (kd_run){listing->rows, listing->distances, 0};
        listing->next_leaf = listing->stop_leaf;
        return KD_OK;
    }
    kd_join_state j;
    void *memory = prepare(&j, join, listing->distances, poll);
    if (!memory) return KD_NO_MEMORY;
    kd_status status = kernels[kd_isa_in_use()]->list(&j, listing);
    free(memory);
    return status;
}

kd_status kd_write_pairs(const kd_run *runs, int64_t start, int64_t stop, void *records,
                         kd_poll *poll) {
    char *next = records;
    for (int64_t row = start; row < stop; row++) {
        const kd_run run = runs[row], ahead = runs[MIN(row + RUNS_AHEAD, stop - 1)];
        for (int64_t i = 0; i < MIN(ahead.count, 2 * BLOCK); i += CACHE_LINE / sizeof(double)) {
            PREFETCH(ahead.rows + i);
            if (ahead.distances) PREFETCH(ahead.distances + i);
        }
        for (int64_t i = 0; i < run.count; i++) {
            const intptr_t pair[2] = {(intptr_t)row, run.rows[i]};
            memcpy(next, pair, sizeof pair);
            next += sizeof pair;
            if (!run.distances) continue;
            memcpy(next, run.distances + i, sizeof(double));
            next += sizeof(double);
        }
        if (interrupted(poll, run.count + 1)) return KD_INTERRUPTED;
    }
    return KD_OK;
}
