/* Ordering queries in two or three dimensions so that they fall into packets of close neighbours.
 *
 * Like the build, this splits at the median of the widest axis. The order affects only speed, so it
 * can be several times as quick: coordinates are rounded to integers and move with their queries,
 * and only the last few splits are exact, which is enough to leave nearly every packet full.
 *
 * Parameters: those of stored.h. */
#ifndef KD_PACKET_ORDER_H
#define KD_PACKET_ORDER_H

#include <stdlib.h>

#include "base/integers.h"
#include "collect/select.h"
#include "tree/stored.h"

#define PACKET 16
#define PACKET_AXES 3
#define EXACT_SPLIT 256 /* the most queries that are split at a multiple of PACKET */
#define SAMPLED_VECTORS 8
#define MAX_SPLITS 40
#define GRID_STEPS 0x1p22 /* across the queries of a small sample */
#define GRID_EDGE 0x1p29  /* steps from the centre, so that any extent fits an int32 */
#define TIE_BITS 63

_Static_assert(2 * PACKET == LIST_SIZE, "two packets are sorted as one list");

typedef struct {
    int32_t *columns; /* one for each axis and then the queries' numbers, `stride` apart */
    int64_t stride;
    int dims;
    int32_t *order; /* the next place in the result */
    uint8_t *sizes; /* likewise, for the size of each packet */
} packet_sorter;

/* Appends queries to the result as they are. */
ALWAYS_INLINE void emit_packets(packet_sorter *s, const int32_t *numbers, int64_t count) {
    for (int64_t i = 0; i < count; i += PACKET) {
        memcpy(s->order + i, numbers + i, PACKET * sizeof *numbers);
        *s->sizes++ = (uint8_t)MIN(count - i, PACKET);
    }
    s->order += count;
}

/* The lowest or the highest lane, in every lane. */
INLINE ints ints_reduced(ints a, bool highest) {
    EACH(step, 3) {
        const ints other = ints_swap(a, 1 << step);
        a = highest ? ints_max(a, other) : ints_min(a, other);
    }
    return a;
}

/* The column that spreads farthest, judged by a sample of more than INT_LANES queries. */
INLINE const int32_t *widest_column(const int32_t *columns, int64_t stride, int dims, int64_t count,
                                    int samples) {
    const int32_t *widest = columns;
    int32_t widest_extent = -1;
    EACH(axis, dims) {
        const int32_t *column = columns + axis * stride;
        ints low = ints_load(column + count - INT_LANES), high = low;
        EACH(i, samples - 1) {
            const ints some = ints_load(column + (count - INT_LANES) * i / (samples - 1));
            low = ints_min(low, some), high = ints_max(high, some);
        }
        int32_t lows[INT_LANES], highs[INT_LANES];
        ints_store(lows, ints_reduced(low, false));
        ints_store(highs, ints_reduced(high, true));
        widest = highs[0] - lows[0] > widest_extent ? column : widest;
        widest_extent = MAX(highs[0] - lows[0], widest_extent);
    }
    return widest;
}

/* Appends more than PACKET and at most twice as many queries, in order of `column`. */
INLINE void emit_two_packets(packet_sorter *s, const int32_t *column, const int32_t *numbers,
                             int64_t count) {
    int32_t keys[LIST_SIZE];
    ints list[LIST_VECTORS];
    list_load(list, column);
    EACH(v, LIST_VECTORS) {
        list[v] =
            ints_or(ints_and(list[v], ints_splat(-LIST_SIZE)), ints_counting_from(v * INT_LANES));
    }
    if (UNLIKELY(count < LIST_SIZE)) {
        list_store(keys, list);
        for (int64_t i = count; i < LIST_SIZE; i++) keys[i] = INT32_MAX;
        list_load(list, keys);
    }
    list_sort(list);
    list_store(keys, list);
    EACH(lane, INT_LANES)
        EACH(v, LIST_VECTORS) {
            s->order[lane * LIST_VECTORS + v] =
                numbers[keys[v * INT_LANES + lane] & (LIST_SIZE - 1)];
        }
    s->order += count;
    *s->sizes++ = PACKET;
    *s->sizes++ = (uint8_t)(count - PACKET);
}

/* The largest coordinate that goes left. */
INLINE int32_t choose_split(const int32_t *column, int64_t count) {
    int32_t keys[EXACT_SPLIT + LIST_SIZE], spare[EXACT_SPLIT + LIST_SIZE];
    if (count > EXACT_SPLIT) {
        for (int i = 0; i < LIST_SIZE; i++) keys[i] = column[sample_position(count, LIST_SIZE, i)];
        sort_list_into(keys, keys);
        return keys[list_position(LIST_SIZE / 2 - 1)];
    }
    const int64_t padded = round_up(count, LIST_SIZE);
    for (int64_t i = 0; i < count; i += INT_LANES) ints_store(keys + i, ints_load(column + i));
    if (padded > count) list_fill(keys + count, INT32_MAX);
    return select_key(keys, padded, padded / LIST_SIZE / 2 * LIST_SIZE - 1, spare).key;
}

KERNEL void split_queries(packet_sorter *s, int64_t first, int64_t count, int64_t unused,
                          int depth);

/* The left half stays in place, and the right half moves to the columns' unused end. */
INLINE void split_queries_with(packet_sorter *s, int dims, int64_t first, int64_t count,
                               int64_t unused, int depth) {
    const int64_t stride = s->stride;
    int32_t *const columns = s->columns + first;
    if (count <= PACKET || depth == MAX_SPLITS || unused + count + LIST_SIZE > stride) {
        emit_packets(s, columns + dims * stride, count);
        return;
    }
    if (count <= LIST_SIZE) {
        emit_two_packets(s, widest_column(columns, stride, dims, count, LIST_VECTORS),
                         columns + dims * stride, count);
        return;
    }
    const int32_t *column = widest_column(columns, stride, dims, count, SAMPLED_VECTORS);
    const ints split = ints_splat(choose_split(column, count));
    int32_t *left = columns, *right = s->columns + unused;
    for (int64_t i = 0; i < count; i += INT_LANES) {
        const uint32_t present = UNLIKELY(count - i < INT_LANES) ? (1u << (count - i)) - 1 : 0xff;
        const uint32_t goes_right = ints_lt(split, ints_load(column + i)) & present;
        ints some[PACKET_AXES + 1];
        EACH(c, dims + 1) some[c] = ints_load(columns + c * stride + i);
        EACH(c, dims + 1) {
            ints_pack(left + c * stride, some[c], goes_right ^ present);
            ints_pack(right + c * stride, some[c], goes_right);
        }
        left += count_bits(goes_right ^ present);
        right += count_bits(goes_right);
    }
    const int64_t n_left = left - columns, n_right = count - n_left;
    if (n_right) split_queries(s, unused, n_right, unused + n_right + INT_LANES, depth + 1);
    split_queries(s, first, n_left, unused, n_right ? depth + 1 : MAX_SPLITS);
}

KERNEL void split_queries(packet_sorter *s, int64_t first, int64_t count, int64_t unused,
                          int depth) {
    if (s->dims == 2)
        split_queries_with(s, 2, first, count, unused, depth);
    else
        split_queries_with(s, 3, first, count, unused, depth);
}

/* Finds a centre and a scale for the queries, from the narrowest of several small samples, so that
 * a few outliers do not leave all the others in one step of the grid. */
ALWAYS_INLINE double fit_grid(const kd_points *queries, int64_t start, int64_t count,
                              double *centre) {
    double narrowest = DBL_MAX;
    for (int sample = 0; sample < 4; sample++) {
        double first[PACKET_AXES], other[PACKET_AXES], extent = 0;
        load_query(queries, queries->dims, start + sample_position(count, LIST_SIZE, sample),
                   first);
        for (int i = sample + 4; i < LIST_SIZE; i += 4) {
            load_query(queries, queries->dims, start + sample_position(count, LIST_SIZE, i), other);
            for (int axis = 0; axis < queries->dims; axis++)
                extent = MAX(fabs(other[axis] - first[axis]), extent);
        }
        if (extent == 0 || extent >= narrowest) continue;
        narrowest = extent;
        memcpy(centre, first, (size_t)queries->dims * sizeof *first);
    }
    return GRID_STEPS / narrowest;
}

INLINE void round_queries(packet_sorter *s, const kd_points *queries, kd_dtype dtype, int64_t start,
                          int64_t count) {
    double centre[PACKET_AXES] = {0};
    const int dims = s->dims;
    const vec scale = vec_splat(fit_grid(queries, start, count, centre));
    for (int64_t i = 0; i < count; i += INT_LANES) {
        const int64_t first = MIN(i, count - INT_LANES);
        const ints numbers = ints_counting_from((int32_t)first);
        for (int axis = 0; axis < dims; axis++) {
            vec places[VECS_PER_INTS];
            EACH(v, VECS_PER_INTS) {
                double some[VEC_LANES];
                EACH(lane, VEC_LANES)
                    some[lane] =
                        coordinate_at(queries->coordinates, dtype,
                                      (start + first + v * VEC_LANES + lane) * dims + axis);
                places[v] = vec_mul(vec_sub(vec_of(some), vec_splat(centre[axis])), scale);
                places[v] =
                    vec_max(vec_min(places[v], vec_splat(GRID_EDGE)), vec_splat(-GRID_EDGE));
            }
            /* The low bits come from the query's number, to divide equal coordinates. */
            const ints rounded = ints_and(ints_truncated(places), ints_splat(~TIE_BITS));
            ints_store(s->columns + axis * s->stride + first,
                       ints_or(rounded, ints_and(numbers, ints_splat(TIE_BITS))));
        }
        ints_store(s->columns + dims * s->stride + first, numbers);
    }
}

/* Fills `order` with the numbers of `count` queries from `start`, and `sizes` with the size of each
 * packet. `order` has room for LIST_SIZE more. Returns false if memory ran out. */
KERNEL bool order_into_packets(const kd_points *queries, int64_t start, int64_t count,
                               int32_t *order, uint8_t *sizes) {
    /* A column holds the queries, and then the right halves, which add up to about as many. The 17
     * cache lines after whole pages keep the columns in different cache sets. */
    const int64_t stride = round_up(count * 5 / 2, 1024) + 17 * CACHE_LINE / 4;
    packet_sorter s = {malloc((size_t)(stride * (queries->dims + 1)) * sizeof(int32_t)), stride,
                       (int)queries->dims, order, sizes};
    if (!s.columns) return false;
    if (queries->dtype == KD_FLOAT32)
        round_queries(&s, queries, KD_FLOAT32, start, count);
    else
        round_queries(&s, queries, KD_FLOAT64, start, count);
    split_queries(&s, 0, count, count + INT_LANES, 0);
    free(s.columns);
    return true;
}

#endif
