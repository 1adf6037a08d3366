/* The parts of a join that need no vectors, and the choice of kernels for those that do. */
#include <stdlib.h>

#include "base/dispatch.h"
#include "join/joiner.h"

#define RUNS_AHEAD 8

KERNELS_BY_ISA(kernels, kd_join);

static double largest_magnitude(const kd_tree *tree) {
    const double *edges = box_edges(tree, tree->dims, tree->level_start[tree->n_levels - 1]);
    double largest = 0;
    for (int64_t i = 0; i < 2 * tree->dims * KD_FANOUT; i++) largest = MAX(largest, fabs(edges[i]));
    return largest;
}

static bool squares_may_overflow(const kd_join *join) {
    double gap = largest_magnitude(join->left) + largest_magnitude(join->right);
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

/* Returns the memory to free when the join is over, or NULL if there is none to be had. */
static void *prepare(kd_joiner *j, const kd_join *join, bool with_distances, kd_poll *poll) {
    const int64_t dims = join->left->dims, leaf = BLOCK * dims;
    char *memory =
        malloc((size_t)(3 * leaf + 2 * dims + join->n_radii) * sizeof(double) + CACHE_LINE);
    if (!memory) return NULL;
    double *leaves = (double *)(memory + CACHE_LINE - (uintptr_t)memory % CACHE_LINE);
    double *point = leaves + 3 * leaf, *origin = point + dims, *bounds = origin + dims;
    kd_norm norm = join->metric.norm;
    if (norm == KD_L2 && needs_wide_values(join, with_distances)) norm = KD_L2_WIDE;
    for (int64_t axis = 0; axis < dims; axis++) origin[axis] = 0;
    for (int64_t i = 0; i < join->n_radii; i++)
        bounds[i] = kd_value_bound(norm, false, join->radii[i]);
    *j = (kd_joiner){.left = join->left,
                     .right = join->right,
                     .probe = probe_for(&join->metric, norm, dims, origin, 0),
                     .bounds = bounds,
                     .n_bounds = join->n_radii,
                     .gaps = leaves,
                     .left_leaf = leaves + leaf,
                     .right_leaf = leaves + 2 * leaf,
                     .point = point,
                     .poll = poll};
    return memory;
}

static bool is_empty(const kd_join *join) {
    return !join->left->n_rows || !join->right->n_rows || !join->n_radii;
}

kd_status kd_join_count(const kd_join *join, int64_t *counts, kd_poll *poll) {
    if (is_empty(join)) return KD_OK;
    kd_joiner j;
    void *memory = prepare(&j, join, false, poll);
    if (!memory) return KD_NO_MEMORY;
    j.mirrored = join->left == join->right;
    kd_status status = kernels[kd_isa_in_use()]->count(&j, counts);
    free(memory);
    return status;
}

/* Free `arranged->points` afterwards, whatever the status. */
static kd_status arrange_weights(const kd_tree *tree, const double *weights, kd_weights *arranged,
                                 kd_poll *poll) {
    const int64_t n_points = tree->n_leaves * BLOCK;
    double *points = calloc((size_t)(n_points + tree->level_start[tree->n_levels]), sizeof *points);
    if (!points) return KD_NO_MEMORY;
    double *boxes = points + n_points;
    *arranged = (kd_weights){points, boxes};
    for (int64_t i = 0; i < tree->n_rows; i++) {
        boxes[i / BLOCK] += points[i] = weights[tree->rows[i]];
        if (i % BLOCK == 0 && interrupted(poll, BLOCK)) return KD_INTERRUPTED;
    }
    for (int level = 1; level < tree->n_levels; level++)
        for (int64_t i = 0; i < tree->level_size[level - 1]; i++)
            boxes[tree->level_start[level] + i / KD_FANOUT] +=
                boxes[tree->level_start[level - 1] + i];
    return KD_OK;
}

kd_status kd_join_weigh(const kd_join *join, const double *left_weights,
                        const double *right_weights, double *totals, kd_poll *poll) {
    if (is_empty(join)) return KD_OK;
    kd_joiner j;
    void *memory = prepare(&j, join, false, poll);
    if (!memory) return KD_NO_MEMORY;
    j.mirrored = join->left == join->right && left_weights == right_weights;
    kd_weights left = {0}, right = {0};
    kd_status status = arrange_weights(join->left, left_weights, &left, poll);
    if (status == KD_OK && !j.mirrored)
        status = arrange_weights(join->right, right_weights, &right, poll);
    if (status == KD_OK)
        status = kernels[kd_isa_in_use()]->weigh(&j, left, j.mirrored ? left : right, totals);
    free(left.points);
    free(right.points);
    free(memory);
    return status;
}

kd_status kd_join_list(const kd_join *join, kd_listing *listing, kd_poll *poll) {
    if (is_empty(join)) {
        for (int64_t row = 0; row < join->left->n_rows; row++) listing->runs[row] = (kd_run){0, 0};
        listing->next_leaf = join->left->n_leaves;
        return KD_OK;
    }
    kd_joiner j;
    void *memory = prepare(&j, join, listing->distances, poll);
    if (!memory) return KD_NO_MEMORY;
    kd_status status = kernels[kd_isa_in_use()]->list(&j, listing);
    free(memory);
    return status;
}

kd_status kd_listing_records(const kd_listing *listing, int64_t n_runs, void *records,
                             kd_poll *poll) {
    const int32_t *rows = listing->rows;
    const double *distances = listing->distances;
    char *next = records;
    for (int64_t row = 0; row < n_runs; row++) {
        const kd_run run = listing->runs[row];
        const kd_run ahead = listing->runs[MIN(row + RUNS_AHEAD, n_runs - 1)];
        for (int64_t i = ahead.start; i < MIN(ahead.stop, ahead.start + 2 * BLOCK); i += 8) {
            PREFETCH(rows + i);
            if (distances) PREFETCH(distances + i);
        }
        for (int64_t i = run.start; i < run.stop; i++) {
            const intptr_t pair[2] = {(intptr_t)row, rows[i]};
            memcpy(next, pair, sizeof pair);
            next += sizeof pair;
            if (!distances) continue;
            memcpy(next, distances + i, sizeof(double));
            next += sizeof(double);
        }
        if (interrupted(poll, run.stop - run.start + 1)) return KD_INTERRUPTED;
    }
    return KD_OK;
}
