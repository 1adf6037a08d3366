/* Answering queries under a formula: down the boxes if there are any, and else block by block.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_FORMULA_SEARCH_H
#define KD_FORMULA_SEARCH_H

#include "collect/batch.h"
#include "formula/one_row.h"

/* The most that `evaluate` can give for a row within the bound. The margin is for the rounding of
 * both powers. */
INLINE double limit_of(formula_query *q) {
    const double bound = q->collector->bound;
    if (q->index->formula == KD_BRAY_CURTIS) return MIN(bound, DBL_MAX);
    if (q->index->formula != KD_SMALL_POWER || bound < 0) return bound;
    if (bound != q->bound) q->sum_limit = pow(bound + DBL_MIN, q->index->p) * (1 + 0x1p-40);
    q->bound = bound;
    return q->sum_limit;
}

INLINE void offer_rows(formula_query *q, int64_t block) {
    const kd_formula_index *index = q->index;
    kd_collector *c = q->collector;
    const int64_t first = block * BLOCK;
    double values[BLOCK];
    uint32_t mask = evaluate_rows(q, block, limit_of(q), values);
    if (!mask) return;
    if (index->formula == KD_SMALL_POWER || index->formula == KD_BRAY_CURTIS) {
        for (uint32_t left = mask; left; left &= left - 1) {
            double *value = values + lowest_bit(left);
            if (index->formula == KD_SMALL_POWER) {
                *value = small_power_distance(q, first + lowest_bit(left), *value);
                c->poll->work += 16 * q->n_axes;
            } else if (isnan(*value)) {
                *value = scaled_bray_curtis(q, first + lowest_bit(left));
            }
        }
        double bound = index->formula == KD_SMALL_POWER ? c->bound : limit_of(q);
        mask &= lanes_within(values, BLOCK_VECTORS, bound);
    }
    if (mask &= leading_lanes((size_t)(index->n_rows - first)))
        c->offer(c, values, mask, index->rows + first);
}

/* Visits a block of boxes, nearest first. */
KERNEL void descend(formula_query *q, int level, int64_t block) {
    const kd_formula_index *index = q->index;
    kd_collector *c = q->collector;
    const int64_t first = block * BLOCK;
    double values[BLOCK];
    uint32_t mask = evaluate_boxes(q, level, block, limit_of(q), values);
    mask &= leading_lanes((size_t)(index->level_size[level] - first));
    while (mask && c->status == KD_OK) {
        const int lane = lowest_bit(smallest_lanes(values, BLOCK_VECTORS, mask));
        if (values[lane] > limit_of(q)) return;
        mask &= ~(1u << lane);
        /* Among many equal rows, this spares the boxes that could at best tie, and would lose. */
        const double least = index->formula == KD_SMALL_POWER ? 0 : values[lane];
        if (least >= c->bound && index->lowest_rows[level][first + lane] > c->bound_row) continue;
        if (level)
            descend(q, level - 1, first + lane);
        else
            offer_rows(q, first + lane);
        if (interrupted(c->poll, BLOCK * index->dims)) c->status = KD_INTERRUPTED;
    }
}

INLINE kd_status offer_all(formula_query *members, int size, kd_poll *poll) {
    const kd_formula_index *index = members->index;
    if (index->n_levels) {
        for (int i = 0; i < size; i++) {
            descend(members + i, index->n_levels - 1, 0);
            if (members[i].collector->status != KD_OK) return members[i].collector->status;
        }
        return KD_OK;
    }
    for (int64_t block = 0; block < divide_up(index->n_rows, BLOCK); block++) {
        for (int i = 0; i < size; i++) offer_rows(members + i, block);
        if (interrupted(poll, size * BLOCK * index->dims)) return KD_INTERRUPTED;
    }
    return KD_OK;
}

/* Under KD_NAN_EUCLIDEAN a sum is multiplied by dims before it is divided. If that overflowed, the
 * row was taken for infinitely far, but its true value is only known to exceed DBL_MAX / dims. */
INLINE bool may_have_lost_rows(const formula_query *q) {
    if (q->index->formula != KD_NAN_EUCLIDEAN || !q->has_huge) return false;
    tighten_bound(q->collector);
    return q->collector->bound > DBL_MAX / 2 / (double)q->index->dims;
}

/* Writes the answer, after searching again if its squares left their range (values.h). */
KERNEL kd_status finish_query(formula_query *q) {
    const kd_formula_index *index = q->index;
    kd_collector *c = q->collector;
    if (!may_have_lost_rows(q) && collector_finish(c, q->has_tiny)) return c->status;
    collector_begin(c, c->query, KD_L2_WIDE);
    for (int64_t first = 0; first < index->n_rows; first += BLOCK) {
        double values[BLOCK];
        uint32_t mask = 0;
        for (int lane = 0; lane < BLOCK; lane++) {
            double value = wide_nan_euclidean(q, first + lane);
            mask |= (uint32_t)(value <= c->bound) << lane;
            values[lane] = value <= c->bound ? value : INFINITY;
        }
        if (mask &= leading_lanes((size_t)(index->n_rows - first)))
            c->offer(c, values, mask, index->rows + first);
        if (interrupted(c->poll, 8 * BLOCK * index->dims)) return KD_INTERRUPTED;
    }
    collector_finish(c, false);
    return c->status;
}

INLINE kd_status begin_query(formula_query *q, const kd_points *queries, int64_t number) {
    const kd_formula_index *index = q->index;
    const bool weighted = index->formula == KD_WEIGHTED_HAMMING || index->formula == KD_SMALL_POWER;
    for (int64_t axis = 0; axis < index->dims; axis++) {
        double value =
            coordinate_at(queries->coordinates, queries->dtype, number * index->dims + axis);
        if (!is_acceptable(index->formula, value)) return KD_NOT_FINITE;
        if (isnan(value) || (weighted && index->parameters[axis] == 0)) continue;
        q->axes[q->n_axes++] = (query_axis){axis, value, index->parameters[axis]};
        q->size += fabs(value);
        q->has_tiny |= is_tiny(value);
        q->has_huge |= is_huge(value);
        q->total_weight += index->parameters[axis];
    }
    collector_begin(q->collector, number, index->formula == KD_NAN_EUCLIDEAN ? KD_L2 : KD_L1);
    return q->collector->status;
}

KERNEL kd_status search(const kd_formula_index *index, const kd_question *question,
                        const kd_points *queries, int64_t start, int64_t stop, const int32_t *order,
                        kd_poll *poll) {
    kd_batch batch;
    const int64_t at_once = index->n_levels ? 1 : stop - start;
    kd_status status = batch_open(&batch, question, index->n_rows, at_once, index->dims, poll);
    query_axis *axes = malloc((size_t)(batch.size * index->dims) * sizeof *axes);
    if (!axes) status = KD_NO_MEMORY;
    for (int64_t first = start; first < stop && status == KD_OK; first += batch.size) {
        const int size = (int)MIN(stop - first, batch.size);
        formula_query members[MOST_IN_BATCH];
        for (int i = 0; i < size && status == KD_OK; i++) {
            members[i] = (formula_query){.index = index,
                                         .collector = batch.collectors + i,
                                         .axes = axes + i * index->dims,
                                         .has_tiny = index->has_tiny,
                                         .has_huge = index->has_huge,
                                         .bound = -1};
            const int64_t number = order ? start + order[first + i - start] : first + i;
            status = begin_query(members + i, queries, number);
        }
        if (status == KD_OK) status = offer_all(members, size, poll);
        for (int i = 0; i < size && status == KD_OK; i++) status = finish_query(members + i);
    }
    free(axes);
    batch_close(&batch);
    return status;
}

#endif
