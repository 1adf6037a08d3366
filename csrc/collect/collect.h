/* Collectors turn candidates into the answer to a question, whichever search finds them.
 *
 *     collector_open(c, question, n_rows, poll, NULL)
 *     for each query:
 *         collector_begin(c, query, question->metric.norm)
 *         offer each row whose value is at most c->bound, once (offer_block or c->offer)
 *         if (!collector_finish(c, has_tiny)) do the query again under KD_L2_WIDE
 *     collector_close(c)
 *
 * Values are never negative, except under KD_L2_WIDE and KD_INNER, and never -0. A failure stays in
 * c->status.
 *
 * Parameters, here and in every header of this folder: those of simd/simd.h. */
#ifndef KD_COLLECT_H
#define KD_COLLECT_H

#include "collect/few.h"
#include "collect/filter.h"
#include "collect/radius.h"

/* Replaces lower bounds by exact distances. Where the nearest few are wanted, going nearest first
 * lets the bound spare most of them. */
KERNEL void offer_powers(kd_collector *c, kd_probe probe, kd_block points, double *values,
                         uint32_t mask, const int32_t *rows) {
    const bool one_by_one = c->question->goal == KD_NEAREST && c->k < LIST_SIZE;
    uint32_t within = 0;
    while (mask) {
        int lane = lowest_bit(one_by_one ? smallest_lanes(values, BLOCK_VECTORS, mask) : mask);
        if (values[lane] > c->bound) return;
        mask &= ~(1u << lane);
        const char *point = (const char *)points.coordinates + lane * dtype_size(points.dtype);
        values[lane] = kd_power_distance(&probe, point, points.dtype, points.vectors * VEC_LANES);
        within |= (uint32_t)(values[lane] <= c->bound) << lane;
        if (within && (one_by_one || !mask)) {
            c->offer(c, values, within, rows);
            within = 0;
        }
    }
}

/* Offers the lanes of a mask from `measure`, which is not empty. */
INLINE void offer_measured(kd_collector *c, kd_probe probe, kd_block points, double *values,
                           uint32_t mask, const int32_t *rows) {
    if (probe.norm == KD_LP)
        offer_powers(c, probe, points, values, mask, rows);
    else
        c->offer(c, values, mask, rows);
}

/* Measures a block of points and offers those of the `present` lanes that are within the bound. */
INLINE void offer_block(kd_collector *c, kd_probe probe, kd_block points, uint32_t present,
                        const int32_t *rows) {
    double values[BLOCK];
    for (int lane = points.vectors * VEC_LANES; lane < BLOCK; lane++) values[lane] = INFINITY;
    uint32_t mask = measure(probe, points, c->bound, values) & present;
    if (mask) offer_measured(c, probe, points, values, mask, rows);
}

#define SMALL_BUFFER_SIZE (FEW_SLOTS + BLOCK)

/* Room for the candidates of a small k, which a caller can keep on its stack to avoid malloc. */
typedef struct {
    _Alignas(CACHE_LINE) double values[2 * SMALL_BUFFER_SIZE];
    int32_t rows[3 * SMALL_BUFFER_SIZE];
} kd_small_buffer;

/* Returns false if memory ran out. The collector must be closed either way. `buffer` may be NULL.
 */
INLINE bool collector_open(kd_collector *c, const kd_question *question, int64_t n_rows,
                           kd_poll *poll, kd_small_buffer *buffer) {
    *c = (kd_collector){.question = question,
                        .hidden = question->hidden,
                        .poll = poll,
                        .n_rows = n_rows,
                        .query = -1};
    c->k = (size_t)MAX(MIN(question->k, n_rows), 1);
    const size_t capacity = MAX(MIN(2 * c->k + BLOCK, (size_t)n_rows), FEW_SLOTS - BLOCK);
    if (!buffer || capacity >= FEW_SLOTS) return reserve_candidates(c, capacity);
    place_candidates(c, buffer->values, buffer->rows, SMALL_BUFFER_SIZE);
    return true;
}

INLINE kd_status collector_close(kd_collector *c) {
    free(c->memory);
    if (c->status == KD_OVERFLOW) c->poll->culprit = c->query;
    return c->status;
}

KERNEL void prepare_for(kd_collector *c, int64_t query, kd_norm norm) {
    const kd_question *question = c->question;
    c->norm = norm;
    double radius = question->radii[query * question->radius_step];
    c->radius_bound = kd_value_bound(norm, question->metric.squared, radius);
    c->radius_overflowed = c->radius_bound == INFINITY && radius < INFINITY;
    const bool has_signs = norm == KD_L2_WIDE || norm == KD_INNER;
    c->accept = question->goal == KD_COUNT       ? accept_counted
                : is_draft(question)             ? accept_drafted
                : question->goal == KD_LIST      ? accept_listed
                : c->k == 1                      ? accept_one
                : c->k < LIST_SIZE && !has_signs ? accept_few
                                                 : accept_many;
    c->offer = has_filter(question) || question->own_rows ? offer_unless_excluded : c->accept;
}

INLINE void collector_begin(kd_collector *c, int64_t query, kd_norm norm) {
    const kd_question *question = c->question;
    if (UNLIKELY(c->query < 0 || norm != c->norm || question->radius_step))
        prepare_for(c, query, norm);
    c->query = query;
    c->bound = c->radius_bound;
    c->bound_row = NO_ROW;
    c->count = 0;
    if (question->goal == KD_NEAREST) {
        c->limit = c->k;
        list_fill(c->keys, NO_KEY);
    } else if (is_draft(question)) {
        if (UNLIKELY(c->accept != accept_drafted)) prepare_for(c, query, norm);
    } else if (question->goal == KD_LIST) {
        const intptr_t *ends = question->offsets + query;
        c->limit = (size_t)(question->lengths ? question->lengths[query] : ends[1] - ends[0]);
        if (c->limit > c->capacity && !reserve_candidates(c, c->limit)) c->limit = 0;
        if (c->limit == 0) c->bound = -INFINITY;
    }
}

/* Writes the sorted candidates to `size` output positions from `first`. */
INLINE void write_answer(kd_collector *c, int64_t first, size_t size) {
    const kd_question *question = c->question;
    const kd_candidates found = c->candidates;
    const size_t count = c->count;
    const kd_norm norm = c->norm;
    const bool squared = question->metric.squared;
    if (UNLIKELY(size >= LIST_SIZE) && interrupted_after(c->poll, (int64_t)size * CANDIDATE_EFFORT))
        c->status = KD_INTERRUPTED;
    if (question->indices) {
        intptr_t *indices = question->indices + first;
        for (size_t i = 0; i < count; i++) indices[i] = found.rows[i];
        for (size_t i = count; i < size; i++) indices[i] = (intptr_t)c->n_rows;
    }
    if (question->distances) {
        double *distances = question->distances + first;
        size_t done = 0;
        for (; norm == KD_L2 && !squared && done + VEC_LANES <= count; done += VEC_LANES)
            vec_store(distances + done, vec_sqrt(vec_load(found.values + done)));
        for (; done < count; done++)
            distances[done] = reported_distance(norm, squared, found.values[done]);
        for (size_t i = count; i < size; i++) distances[i] = INFINITY;
    }
    for (size_t i = 0; UNLIKELY(question->sort_keys) && i < size; i++) {
        double value = i < count ? found.values[i] : INFINITY;
        question->sort_keys[first + i] = norm == KD_L2 ? wide_value(value, 1) : value;
    }
}

/* Adds the sorted candidates to the draft, unless they were only counted. */
KERNEL void write_draft(kd_collector *c) {
    const kd_draft *draft = &c->question->draft;
    const bool is_listed = c->accept == accept_drafted;
    const int64_t first = draft->first + c->poll->drafted;
    c->question->counts[c->query] = (intptr_t)c->count;
    draft->starts[c->query] = is_listed ? (intptr_t)first : -1;
    if (!is_listed || !c->count) return;
    memcpy(draft->rows + first, c->candidates.rows, c->count * sizeof *draft->rows);
    write_answer(c, first, c->count);
    c->poll->drafted += (int64_t)c->count;
}

/* Writes the answer, or returns false if squares left their range. `has_tiny` says whether the
 * query or any point has a coordinate below TINY_COORDINATE other than 0. */
INLINE bool collector_finish(kd_collector *c, bool has_tiny) {
    const kd_question *question = c->question;
    if (c->accept == accept_drafted && c->count > room_in_draft(c)) c->accept = accept_counted;
    const bool has_rows = c->accept != accept_counted;
    const bool by_row = has_rows && question->goal == KD_LIST && question->by_row;
    const bool in_order = has_rows && !by_row;
    if (c->accept == accept_few)
        finish_few(c);
    else if (c->accept == accept_many)
        finish_many(c);
    else if (has_rows && question->goal == KD_LIST)
        sort_candidates(c, by_row);
    double smallest = c->radius_bound, largest = -INFINITY;
    if (c->count && in_order) {
        smallest = c->candidates.values[0];
        largest = c->candidates.values[c->count - 1];
    } else if (c->count && by_row && question->distances) {
        kd_range range = range_of(c->candidates.values, c->count);
        smallest = range.low;
        largest = range.high;
    }
    if (c->norm == KD_L2) {
        if (UNLIKELY((has_tiny && smallest < TINY_SUM) || largest == INFINITY ||
                     c->radius_overflowed))
            return false;
    } else if (UNLIKELY(largest > 0 &&
                        reported_distance(c->norm, question->metric.squared && question->distances,
                                          largest) == INFINITY)) {
        c->status = KD_OVERFLOW;
    }
    if (question->goal == KD_NEAREST)
        write_answer(c, c->query * question->k, (size_t)question->k);
    else if (question->goal == KD_COUNT)
        question->counts[c->query] = (intptr_t)c->count;
    else if (is_draft(question))
        write_draft(c);
    else if (c->count == c->limit)
        write_answer(c, question->offsets[c->query], c->limit);
    else if (c->status == KD_OK)
        c->status = KD_CHANGED;
    return true;
}

#endif
