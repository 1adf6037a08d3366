/* Building the tree. Parameters: those of stored.h.
 *
 * Splits move only row numbers, so their cost does not grow with the dimension. They compare
 * 32-bit keys and not coordinates: a split that is slightly off costs speed and never exactness,
 * because searches trust only the boxes. */
#ifndef KD_BUILD_H
#define KD_BUILD_H

#include "tree/by_group.h"
#include "tree/partition.h"
#include "tree/stored.h"

#define NO_AXIS (-1)
#define MANY_TIES 24 /* with the median, above which a second axis divides them */
#define FEW_AXES 3   /* up to which tied rows are mostly equal points, best left in order of row */
#define SMALL_SAMPLE 16
#define LARGE_SAMPLE 64
#define LARGE_NODE 1024
/* The rows of a larger node are scattered beyond the cache, and are fetched this far ahead. */
#define CACHED_NODE_BYTES (128 * 1024)
#define KEYS_AHEAD 96
#define POINTS_AHEAD 48
/* Points that take more bytes than this are copied together, once a node has this share of them. */
#define GATHERED_SHARE 8
#define CACHED_POINTS_BYTES (1 << 23)

typedef struct {
    kd_tree *tree;
    const stored *points;
    int64_t n_points;
    int32_t *keys, *spare, *scratch_end;
    vec non_finite; /* NaN once any coordinate was not finite */
    vec smallest;   /* the smallest magnitude seen, other than 0 */
    kd_poll *poll;
} builder;

INLINE vec gather(const stored *column, const int32_t *rows, int64_t dims) {
    double some[VEC_LANES];
    EACH(lane, VEC_LANES) some[lane] = column[rows[lane] * dims];
    return vec_of(some);
}

INLINE double extent_of(const stored *column, const int32_t *rows, int count, int64_t dims) {
    vec low = gather(column, rows, dims), high = low;
    for (int i = VEC_LANES; i < count; i += VEC_LANES) {
        vec some = gather(column, rows + i, dims);
        low = vec_min(low, some);
        high = vec_max(high, some);
    }
    return highest_lane(high) - lowest_lane(low);
}

/* Adds eight numbers in one order, so that every instruction set builds the same tree. */
INLINE double total_of(const vec sums[VECS_PER_INTS]) {
    double x[INT_LANES];
    EACH(v, VECS_PER_INTS) vec_store(x + v * VEC_LANES, sums[v]);
    return ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]));
}

/* The mean absolute deviation. Among the many columns of a table, the largest extent often belongs
 * to one that is constant but for a few outliers, and splitting that one separates nothing. */
INLINE double deviation_of(const stored *column, const int32_t *rows, int count, int64_t dims) {
    vec shares[LARGE_SAMPLE / VEC_LANES], sums[VECS_PER_INTS];
    EACH(v, VECS_PER_INTS) sums[v] = vec_splat(0);
    EACH(v, count / VEC_LANES) {
        shares[v] = vec_mul(gather(column, rows + v * VEC_LANES, dims), vec_splat(1.0 / count));
        sums[v % VECS_PER_INTS] = vec_add(sums[v % VECS_PER_INTS], shares[v]);
    }
    const vec mean = vec_splat(total_of(sums) / count);
    EACH(v, VECS_PER_INTS) sums[v] = vec_splat(0);
    EACH(v, count / VEC_LANES) {
        sums[v % VECS_PER_INTS] =
            vec_add(sums[v % VECS_PER_INTS], vec_abs(vec_sub(shares[v], mean)));
    }
    return total_of(sums);
}

/* The axis, other than `except`, along which a sample of the rows spreads farthest. */
INLINE int32_t widest_axis(const builder *b, const int32_t *rows, int64_t count, int samples,
                           int32_t except) {
    const int64_t dims = b->tree->dims;
    int32_t sample[LARGE_SAMPLE], widest = 0;
    for (int i = 0; i < samples; i++) sample[i] = rows[sample_position(count, samples, i)];
    double widest_extent = 0;
    for (int32_t axis = 0; axis < dims; axis++) {
        const stored *column = b->points + axis;
        double extent = axis == except    ? 0
                        : dims > FEW_AXES ? deviation_of(column, sample, samples, dims)
                                          : extent_of(column, sample, samples, dims);
        widest = extent > widest_extent ? axis : widest;
        widest_extent = MAX(extent, widest_extent);
    }
    return widest;
}

/* Keys are offsets from a typical coordinate, so a large common offset costs them no precision. */
INLINE void make_keys(const builder *b, const stored *column, const int32_t *rows, int64_t count,
                      int64_t real, int32_t *keys) {
    const int64_t dims = b->tree->dims;
    double x = column[rows[real / 4] * dims], y = column[rows[real / 2] * dims],
           z = column[rows[real / 4 * 3] * dims];
    double low = MIN(x, y), high = MAX(x, y), capped = MIN(high, z);
    vec origin = vec_splat(MAX(low, capped));
    const int64_t fetched = count * dims * (int64_t)sizeof(stored) > CACHED_NODE_BYTES ? count : 0;
    for (int64_t i = 0; i < count; i += INT_LANES) {
        if (i + KEYS_AHEAD < fetched) {
            EACH(lane, INT_LANES) {
                PREFETCH(column + rows[i + KEYS_AHEAD + lane] * dims);
            }
        }
        vec offsets[VECS_PER_INTS];
        EACH(v, VECS_PER_INTS) {
            offsets[v] = vec_sub(gather(column, rows + i + v * VEC_LANES, dims), origin);
        }
        ints_store(keys + i, ints_signed_order(ints_high_words(offsets)));
    }
    for (int64_t i = real; i < count; i++) keys[i] = INT32_MAX; /* padding stays last */
}

KERNEL void split_node(builder *b, int64_t node, kd_span span, int64_t left) {
    kd_tree *tree = b->tree;
    int32_t *rows = tree->rows + span.first;
    int64_t real = MIN(span.count, tree->n_rows - span.first);
    const bool large = real >= (tree->dims > FEW_AXES ? LARGE_NODE / 4 : LARGE_NODE);
    int32_t axis = large ? widest_axis(b, rows, real, LARGE_SAMPLE, NO_AXIS)
                         : widest_axis(b, rows, real, SMALL_SAMPLE, NO_AXIS);
    make_keys(b, b->points + axis, rows, span.count, real, b->keys);
    kd_pivot pivot = select_key(b->keys, span.count, left - 1, b->spare);
    if (UNLIKELY(left - pivot.smaller >= MANY_TIES + left / 64) && tree->dims > FEW_AXES) {
        /* On a lattice a whole slab of points ties with the pivot. Dealt out by row number, it
         * would stretch every box below on both sides, so it is cut along another axis. */
        int32_t other = widest_axis(b, rows, real, SMALL_SAMPLE, axis);
        make_keys(b, b->points + other, rows, span.count, real, b->spare);
        break_ties(b->keys, b->spare, span.count, pivot.key);
        pivot = select_key(b->keys, span.count, left - 1, b->spare);
    }
    int32_t boundary_row = partition_rows(rows, b->keys, span.count, left, pivot, b->spare);
    tree->split_axes[node] = axis;
    tree->split_values[node] = b->points[boundary_row * tree->dims + axis];
}

/* Splits a node that has several groups, by dividing the one that lies across its middle. The rows
 * that round that group up to whole blocks get keys that leave them where they are. */
KERNEL void split_group(builder *b, int64_t node, int64_t middle, kd_span span) {
    kd_tree *tree = b->tree;
    const kd_positions group = kd_group_positions(tree, middle - 1);
    const int64_t start = MAX(group.start, span.first),
                  stop = MIN(group.stop, span.first + span.count);
    const int64_t first = start & -BLOCK, count = (stop - first + BLOCK - 1) & -BLOCK;
    const int32_t axis = widest_axis(b, tree->rows + start, stop - start, SMALL_SAMPLE, NO_AXIS);
    int32_t *rows = tree->rows + first;
    make_keys(b, b->points + axis, rows, count, stop - first, b->keys);
    for (int64_t i = 0; i < start - first; i++) b->keys[i] = INT32_MIN;
    const kd_pivot pivot = select_key(b->keys, count, middle - first - 1, b->spare);
    const int32_t boundary = partition_rows(rows, b->keys, count, middle - first, pivot, b->spare);
    tree->split_axes[node] = axis;
    tree->split_values[node] = b->points[boundary * tree->dims + axis];
}

KERNEL void fill_leaf(builder *b, int64_t first) {
    kd_tree *tree = b->tree;
    const int64_t dims = tree->dims;
    int32_t *rows = tree->rows + first;
    for (int64_t lane = tree->n_rows - first; lane < BLOCK; lane++) rows[lane] = rows[0];
    tree->lowest_rows[first / BLOCK] = rows[0];
    stored *coordinates = (stored *)tree->leaves + first * dims;
    double *edges = box_edges(tree, dims, first / BLOCK);
    vec non_finite = b->non_finite, smallest = b->smallest;
    for (int64_t axis = 0; axis < dims; axis++, coordinates += BLOCK, edges += 2 * KD_FANOUT) {
        vec low = vec_splat(INFINITY), high = vec_splat(-INFINITY), zeros = vec_splat(0);
        UNROLL
        for (int lane = 0; lane < BLOCK; lane += VEC_LANES) {
            vec some = gather(b->points + axis, rows + lane, dims);
            store_coordinates(coordinates + lane, some);
            low = vec_min(low, some);
            high = vec_max(high, some);
            zeros = vec_or(zeros, vec_sub(some, some));
            if (DTYPE == KD_FLOAT64)
                smallest = vec_min(
                    smallest, vec_add(vec_abs(some), vec_sub(vec_splat(1), vec_nonzero(some))));
        }
        non_finite = vec_or(non_finite, zeros);
        edges[0] = lowest_lane(low);
        edges[KD_FANOUT] = highest_lane(high);
    }
    b->non_finite = non_finite;
    b->smallest = smallest;
}

KERNEL bool grow_node(builder *b, int64_t node, kd_span span, int levels);

/* Where a copy of the node's points would start in the scratch, or NULL if it would not pay. */
INLINE stored *place_for_copy(const builder *b, kd_span span) {
    const int64_t point_bytes = b->tree->dims * (int64_t)sizeof(stored);
    if (b->n_points * point_bytes <= CACHED_POINTS_BYTES || point_bytes > CACHE_LINE ||
        span.count * GATHERED_SHARE > b->n_points)
        return NULL;
    const int64_t words = span.count * point_bytes / (int64_t)sizeof(int32_t);
    return words + 3 * span.count + BLOCK <= b->scratch_end - b->keys
               ? (stored *)(b->scratch_end - words)
               : NULL;
}

/* Every level below would fetch the same scattered points again, so fetch them once, and number
 * them afresh in the same order. A small node leaves most of the scratch free for that. */
KERNEL bool grow_from_copy(builder *b, int64_t node, kd_span span, int levels, stored *copy) {
    const int64_t dims = b->tree->dims;
    int32_t *rows = b->tree->rows + span.first, *originals = (int32_t *)copy - span.count;
    memcpy(originals, rows, (size_t)span.count * sizeof *rows);
    for (int64_t i = 0; i < span.count; i++) {
        const stored *ahead = b->points + originals[MIN(i + POINTS_AHEAD, span.count - 1)] * dims;
        PREFETCH(ahead);
        PREFETCH(ahead + dims - 1);
        for (int64_t axis = 0; axis < dims; axis++)
            copy[i * dims + axis] = b->points[originals[i] * dims + axis];
        rows[i] = (int32_t)i;
    }
    builder inner = *b;
    inner.points = copy;
    inner.n_points = span.count;
    inner.spare = b->keys + span.count;
    inner.scratch_end = originals;
    const bool finished = grow_node(&inner, node, span, levels);
    b->non_finite = inner.non_finite;
    b->smallest = inner.smallest;
    for (int64_t i = 0; i < span.count; i++) rows[i] = originals[rows[i]];
    for (int64_t i = 0; i < span.count; i += BLOCK)
        b->tree->lowest_rows[(span.first + i) / BLOCK] = rows[i];
    return finished;
}

/* Returns false if interrupted. */
KERNEL bool grow_node(builder *b, int64_t node, kd_span span, int levels) {
    if (levels == 0) return true;
    const bool mixed = UNLIKELY(has_several_groups(b->tree, span));
    stored *copy = mixed ? NULL : place_for_copy(b, span);
    if (copy) return grow_from_copy(b, node, span, levels, copy);
    if (span.height == 0) {
        if (mixed) kd_sort_leaf(b->tree, span.first);
        fill_leaf(b, span.first);
        return !interrupted(b->poll, BLOCK * b->tree->dims);
    }
    int64_t left = (int64_t)BLOCK << (span.height - 1);
    if (span.count <= left) { /* the heap is complete and the leaves are not */
        b->tree->split_axes[node] = 0;
        b->tree->split_values[node] = INFINITY;
        return grow_node(b, 2 * node, (kd_span){span.first, span.count, span.height - 1},
                         levels - 1);
    }
    if (mixed)
        split_group(b, node, span.first + left, span);
    else
        split_node(b, node, span, left);
    return !interrupted(b->poll, span.count) &&
           grow_node(b, 2 * node, (kd_span){span.first, left, span.height - 1}, levels - 1) &&
           grow_node(b, 2 * node + 1,
                     (kd_span){span.first + left, span.count - left, span.height - 1}, levels - 1);
}

KERNEL kd_status grow(kd_tree *tree, const kd_points *points, int64_t node, int levels,
                      int32_t *scratch, int *has_tiny, kd_poll *poll) {
    kd_span span = span_of(tree, node);
    if (span.count == 0) return KD_OK;
    if (node == KD_ROOT && !tree->group_starts) {
        int32_t *rows = tree->rows;
        for (int64_t i = 0, n_rows = tree->n_rows; i < span.count; i++)
            rows[i] = i < n_rows ? (int32_t)i : 0;
    }
    builder b = {.tree = tree,
                 .points = points->coordinates,
                 .n_points = points->count,
                 .keys = scratch,
                 .spare = scratch + span.count,
                 .scratch_end = scratch + kd_tree_scratch_size(tree, node),
                 .non_finite = vec_splat(0),
                 .smallest = vec_splat(1),
                 .poll = poll};
    if (!grow_node(&b, node, span, levels)) return KD_INTERRUPTED;
    *has_tiny |= lowest_lane(b.smallest) < TINY_COORDINATE;
    return vec_le(b.non_finite, vec_splat(0)) == (1 << VEC_LANES) - 1 ? KD_OK : KD_NOT_FINITE;
}

#endif
