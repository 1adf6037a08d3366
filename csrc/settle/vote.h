/* The nearest rows of each class, and the outcome that they prove.
 *
 * For one query, let A be the smallest key at which some class has its quorum of rows. The lane's
 * limit is that of A, and only rows below it are looked for. Take any T up to A such that either
 * T = A or k rows have keys up to T, and count each class's listed keys below the limit of T.
 * If there are at most k in all, the class with the largest count wins:
 *
 * - Suppose that a class has a full list there. Then the others have at most k - quorum rows below
 *   the limit, and theirs are all listed. Every row of theirs that is not comes after the rows with
 *   keys up to T (packet.h), which are a quorum of that class, or k rows of any. Either way, at
 *   most k - quorum of the k nearest belong to other classes.
 * - Otherwise no list has lost a row below the limit, and T < A. So exactly k rows are below the
 *   limit, all others come after them, and the counts are the vote itself. This case is used only
 *   where votes are equal.
 *
 * The first case holds however many rows of the winning class were overlooked. So boxes that hold
 * only the likely winner need not be opened, unless it fails to win. Rows that tie are on the same
 * side of a limit, so their order never matters.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_SETTLE_VOTE_H
#define KD_SETTLE_VOTE_H

#include "settle/packet.h"

INLINE float *list_at(packet *p, int list, int rank) {
    return p->lists[list * p->vote.quorum + rank];
}

INLINE void empty_list(float *list, int length) {
    for (int rank = 0; rank < length; rank++, list += LANES)
        EACH_VECTOR(lane) floats_store(list + lane, floats_splat(INFINITY));
}

/* The list of a class, or NULL if there is no room for another. */
INLINE float *list_of(packet *p, int32_t label) {
    if (UNLIKELY(!p->list_numbers[label])) {
        if (p->n_lists == MAX_CLASSES) return NULL;
        empty_list(list_at(p, p->n_lists, 0), p->vote.quorum);
        p->list_labels[p->n_lists] = label;
        p->list_numbers[label] = (uint8_t)++p->n_lists;
    }
    return list_at(p, p->list_numbers[label] - 1, 0);
}

/* Sorts a constant `count` of keys for each lane into a list, whose largest then drop out. */
INLINE void sort_into(float *list, int length, floats keys[][LANE_VECTORS], int count) {
    for (int rank = 0; rank < length; rank++, list += LANES) {
        EACH_VECTOR(lane) {
            floats held = floats_load(list + lane);
            EACH(i, count) floats_order(&held, &keys[i][lane / FLOAT_LANES]);
            floats_store(list + lane, held);
        }
    }
}

/* A, for the lanes from `lane`. */
INLINE floats first_quorum(packet *p, int lane) {
    floats key = floats_splat(INFINITY);
    for (int list = 0; list < p->n_lists; list++)
        key = floats_min(key, floats_load(list_at(p, list, p->vote.quorum - 1) + lane));
    return key;
}

INLINE void update_limits(packet *p) {
    floats largest = floats_splat(0);
    EACH_VECTOR(lane) {
        const floats limits =
            floats_min(limit_of(p, first_quorum(p, lane), lane), floats_load(p->open + lane));
        floats_store(p->limits + lane, limits);
        largest = floats_max(largest, limits);
    }
    float some[FLOAT_LANES];
    floats_store(some, largest);
    vec highest = vec_load_floats(some);
    UNROLL
    for (int v = 1; v < VECS_PER_FLOATS; v++)
        highest = vec_max(highest, vec_load_floats(some + v * VEC_LANES));
    p->largest_limit = (float)highest_lane(highest);
}

INLINE uint32_t lanes_below(const float *keys, const float *limits) {
    uint32_t below = 0;
    EACH_VECTOR(lane)
        below |= floats_lt(floats_load(keys + lane), floats_load(limits + lane)) << lane;
    return below;
}

INLINE uint32_t finite_lanes(const float *limits) {
    uint32_t finite = 0;
    EACH_VECTOR(lane)
        finite |= floats_lt(floats_load(limits + lane), floats_splat(MAX_LIMIT)) << lane;
    return finite;
}

/* The list that has its quorum within the limit in the most lanes. */
INLINE int likely_winner(packet *p) {
    int best = 0; /* the number of lanes, and below it the list, so that one maximum finds both */
    for (int list = 0; list < p->n_lists; list++) {
        const uint32_t lanes = lanes_below(list_at(p, list, p->vote.quorum - 1), p->limits);
        best = MAX(best, count_bits(lanes) * MAX_CLASSES + list);
    }
    return best % MAX_CLASSES;
}

/* Writes a class's share for the queries of a lane, or that it is their winner. */
INLINE void write_share(const packet *p, const kd_settling *batch, int lane, int32_t label,
                        double share) {
    const int64_t run = p->has_radii ? KD_RUN : 1;
    for (int64_t query = p->numbers[lane] * run, end = query + run; query < end; query++)
        batch->shares[query * p->vote.n_classes + label] = share;
}

INLINE void write_winner(const packet *p, const kd_settling *batch, int lane, int32_t label) {
    const int64_t number = p->numbers[lane];
    if (p->has_radii)
        for (int i = 0; i < KD_RUN; i++) batch->winners[number * KD_RUN + i] = label;
    else
        batch->winners[number] = label;
}

/* Settles the lanes in which one class has its quorum, though some of its rows were overlooked. */
INLINE void settle_for(packet *p, const kd_settling *batch, int list) {
    const kd_vote *vote = &p->vote;
    float limits[LANES];
    const float *last = list_at(p, list, vote->quorum - 1);
    uint32_t won = UINT32_MAX;
    /* The class must be the first to reach its quorum, or the limits would stop short. */
    EACH_VECTOR(lane) {
        floats_store(limits + lane, limit_of(p, floats_load(last + lane), lane));
        won &= ~(floats_lt(first_quorum(p, lane), floats_load(last + lane)) << lane);
    }
    won &= finite_lanes(limits);
    if (p->n_lists > 1) {
        int32_t others[LANES] = {0};
        for (int other = 0; other < p->n_lists; other++) {
            for (int rank = 0; other != list && rank <= vote->k - vote->quorum; rank++) {
                const float *keys = list_at(p, other, rank);
                for (int lane = 0; lane < LANES; lane++) others[lane] += keys[lane] < limits[lane];
            }
        }
        for (int lane = 0; lane < LANES; lane += INT_LANES)
            won &= ~(ints_lt(ints_splat(vote->k - vote->quorum), ints_load(others + lane)) << lane);
    }
    p->undecided &= ~won;
    const int32_t label = p->list_labels[list];
    for (; won; won &= won - 1) {
        const int lane = lowest_bit(won);
        p->open[lane] = 0;
        write_winner(p, batch, lane, label);
        if (batch->shares) write_share(p, batch, lane, label, 1);
    }
}

/* The limit of T, which is the k-th smallest key if votes are equal and that is less than A. */
INLINE void limit_the_vote(packet *p, float *limits) {
    const kd_vote *vote = &p->vote;
    float nearest[KD_SETTLE_K][LANES];
    empty_list(nearest[0], vote->k);
    for (int i = 0; vote->equal_votes && i < p->n_lists * vote->quorum; i++) {
        floats keys[LANE_VECTORS];
        EACH_VECTOR(lane) keys[lane / FLOAT_LANES] = floats_load(p->lists[i] + lane);
        sort_into(nearest[0], vote->k, &keys, 1);
        p->work += 2 * vote->k * LANE_VECTORS;
    }
    EACH_VECTOR(lane) {
        const floats key =
            floats_min(floats_load(nearest[vote->k - 1] + lane), first_quorum(p, lane));
        floats_store(limits + lane, limit_of(p, key, lane));
    }
}

/* Settles the undecided lanes, once no row within their limits has been overlooked. */
KERNEL void settle_by_counting(packet *p, const kd_settling *batch) {
    const kd_vote *vote = &p->vote;
    float limits[LANES];
    int32_t counts[MAX_CLASSES][LANES], totals[LANES] = {0}, most[LANES] = {0},
                                        winners[LANES] = {0};
    limit_the_vote(p, limits);
    for (int list = 0; list < p->n_lists; list++) {
        const int32_t label = p->list_labels[list];
        int32_t count[LANES] = {0};
        for (int rank = 0; rank < vote->quorum; rank++) {
            const float *keys = list_at(p, list, rank);
            for (int lane = 0; lane < LANES; lane++) count[lane] += keys[lane] < limits[lane];
        }
        for (int lane = 0; lane < LANES; lane++) {
            /* Of classes with equal counts the first wins. */
            const bool leads = count[lane] + (label < winners[lane]) > most[lane];
            winners[lane] = leads ? label : winners[lane];
            most[lane] = MAX(count[lane], most[lane]);
            totals[lane] += counts[list][lane] = count[lane];
        }
    }
    uint32_t settled = p->undecided & finite_lanes(limits);
    for (int lane = 0; lane < LANES; lane += INT_LANES)
        settled &= ~(ints_lt(ints_splat(vote->k), ints_load(totals + lane)) << lane);
    p->undecided &= ~settled;
    for (; settled; settled &= settled - 1) {
        const int lane = lowest_bit(settled);
        write_winner(p, batch, lane, winners[lane]);
        for (int list = 0; batch->shares && list < p->n_lists; list++)
            write_share(p, batch, lane, p->list_labels[list], (double)counts[list][lane] / vote->k);
    }
}

#endif
