/* Answering queries that share a column with many rows, by scoring every row.
 *
 * Queries go in batches, so that a strip of the panel is fetched once for all of them. The rows go
 * in tiles: first each query sums its postings for the tile, and then each strip is completed.
 *
 * Parameters: those of simd/simd.h. */
#ifndef KD_SPARSE_SWEEP_H
#define KD_SPARSE_SWEEP_H

#include "collect/batch.h"
#include "collect/consecutive.h"
#include "simd/floats.h"
#include "sparse/shortlist.h"

#define STRIP_VECTORS (STRIP / FLOAT_LANES)
#define TILE 4096 /* rows; a batch's sums for them stay in the second-level cache */
#define LISTS_AHEAD 8

/* A query's share of the sums. The padding spreads the shares over the cache's sets. */
ALWAYS_INLINE int64_t sums_stride(const kd_inverted *index) {
    return MIN(index->rows.count / STRIP * STRIP, TILE) + STRIP;
}

/* `product`, in float32. */
ALWAYS_INLINE float narrow_product(kd_norm norm, float a, float b) {
    if (norm != KD_L1) return a * b;
    const float low = MIN(a, 0), high = MAX(a, 0), raised = MAX(b, low);
    return fabsf(MIN(raised, high));
}

/* Adds the products of a query's coordinate with a strip of a panel column. */
INLINE void add_products(kd_norm norm, float own, const float *column, floats *scores) {
    const floats factor = floats_splat(norm == KD_L1 ? copysignf(1, own) : own);
    const floats low = floats_splat(MIN(own, 0)), high = floats_splat(MAX(own, 0));
    EACH(v, STRIP_VECTORS) {
        floats values = floats_load(column + v * FLOAT_LANES);
        if (norm == KD_L1) values = floats_min(floats_max(values, low), high);
        scores[v] = floats_mul_add(factor, values, scores[v]);
    }
}

/* Sums the query's postings for rows `first` up to `end`. */
INLINE void sum_postings(sparse_query *q, kd_norm norm, int64_t first, int64_t end, float *sums) {
    list_cursor *const last_list = q->lists + q->n_lists;
    const float share = (float)(end - first) / (float)(q->shared->index->rows.count - first);
    int64_t work = q->n_lists;
    /* Clearing them only now brings the sums into the first-level cache. */
    memset(sums, 0, (size_t)((end - first + STRIP - 1) / STRIP * STRIP) * sizeof *sums);
    for (list_cursor *list = q->lists; list < last_list; list++) {
        if (last_list - list > LISTS_AHEAD) {
            const list_cursor *ahead = list + LISTS_AHEAD;
            int64_t expected = (int64_t)((float)(ahead->end - ahead->next) * share);
            prefetch_bytes(ahead->next, expected * (int64_t)sizeof(posting));
        }
        const float weight = list->weight;
        const posting *next = list->next, *last = list->end;
        for (; last - next >= 4 && next[3].row < end; next += 4) {
            EACH(i, 4) sums[next[i].row - first] += narrow_product(norm, weight, next[i].value);
        }
        for (; next < last && next->row < end; next++)
            sums[next->row - first] += narrow_product(norm, weight, next->value);
        work += next - list->next;
        list->next = next;
    }
    q->shared->poll->work += work;
}

/* Writes the 2 G of shortlist.h for each row of the strip that starts at row `first`. */
KERNEL void sum_large_gaps(const sparse_query *q, int64_t first, float *gaps) {
    const kd_inverted *index = q->shared->index;
    const vec scale = vec_splat(index->scale);
    for (int lane = 0; lane < STRIP; lane += BLOCK) {
        const double *column = index->large + first * index->n_large + lane;
        vec sums[BLOCK_VECTORS];
        EACH(v, BLOCK_VECTORS) sums[v] = vec_splat(0);
        for (int64_t slot = 0; slot < index->n_large; slot++, column += STRIP) {
            const vec own = vec_splat(q->large[slot]);
            EACH(v, BLOCK_VECTORS) {
                vec gap = vec_mul(vec_sub(vec_load(column + v * VEC_LANES), own), scale);
                sums[v] = vec_add(sums[v], index->norm == KD_L1 ? vec_abs(gap) : vec_mul(gap, gap));
            }
        }
        EACH(v, BLOCK_VECTORS)
            vec_store_floats(gaps + lane + v * VEC_LANES,
                             vec_min(sums[v], vec_splat(LARGEST_GAPS)));
    }
}

/* Completes a strip's scores from the full columns, and lists the rows that pass. */
INLINE void finish_strip(sparse_query *q, kd_norm norm, const float *panel, const float *size_terms,
                         int64_t first, const float *sums) {
    const bool any_large = q->shared->index->n_large != 0;
    float gaps[STRIP];
    if (any_large) sum_large_gaps(q, first, gaps);
    floats scores[STRIP_VECTORS];
    EACH(v, STRIP_VECTORS) scores[v] = floats_load(sums + v * FLOAT_LANES);
    if (any_large) {
        EACH(v, STRIP_VECTORS)
            scores[v] =
                floats_mul_add(floats_splat(-0.5f), floats_load(gaps + v * FLOAT_LANES), scores[v]);
    }
    for (const panel_term *term = q->terms; term < q->terms + q->n_terms; term++)
        add_products(norm, term->weight, panel + term->offset, scores);
    floats highest = floats_splat(-INFINITY), threshold = floats_splat(q->threshold);
    EACH(v, STRIP_VECTORS) {
        floats sizes = floats_load(size_terms + v * FLOAT_LANES);
        scores[v] = floats_mul_add(floats_splat(-q->row_factor), sizes, scores[v]);
        highest = floats_max(highest, scores[v]);
    }
    if (!UNLIKELY(floats_lt(threshold, highest))) return;
    float stored[STRIP];
    uint64_t mask = 0;
    EACH(v, STRIP_VECTORS) {
        floats_store(stored + v * FLOAT_LANES, scores[v]);
        mask |= (uint64_t)floats_lt(threshold, scores[v]) << v * FLOAT_LANES;
    }
    for (int lane = 0; mask; lane += BLOCK, mask >>= BLOCK) {
        int32_t rows[BLOCK];
        count_rows_from(first + lane, rows);
        if ((uint32_t)mask) shortlist(q, stored + lane, (uint32_t)mask, rows);
    }
}

INLINE kd_status sweep_under(kd_norm norm, sparse_query *batch, int size) {
    const workspace *shared = batch->shared;
    const kd_inverted *index = shared->index;
    const int64_t stride = sums_stride(index);
    const int64_t strip_lines = index->panel_width * STRIP * (int64_t)sizeof(float) / CACHE_LINE;
    const int64_t lines_a_query = size >= MOST_IN_BATCH / 4 ? (strip_lines + size - 1) / size : 0;
    int64_t work_a_strip = 0;
    for (int i = 0; i < size; i++)
        work_a_strip += (batch[i].n_terms + 4 * index->n_large + 4) * STRIP_VECTORS;
    for (int64_t tile = 0; tile < index->rows.count; tile += TILE) {
        int64_t end = MIN(tile + TILE, index->rows.count);
        for (int i = 0; i < size; i++) {
            sum_postings(batch + i, norm, tile, end, shared->sums + i * stride);
            if (!keep_going(batch + i, 0)) return batch[i].collector.status;
        }
        for (int64_t first = tile; first < end; first += STRIP) {
            const float *panel = index->panel + first * index->panel_width;
            /* The queries read a strip in no order, so each fetches a share of the next one. */
            const char *ahead = (const char *)(panel + STRIP * index->panel_width);
            for (int i = 0; i < size; i++) {
                for (int64_t line = 0; line < lines_a_query; line++, ahead += CACHE_LINE)
                    PREFETCH_TO_L2(ahead);
                const float *sums = shared->sums + i * stride + (first - tile);
                finish_strip(batch + i, norm, panel, index->size_terms + first, first, sums);
                if (UNLIKELY(batch[i].collector.status != KD_OK)) return batch[i].collector.status;
            }
            if (interrupted(shared->poll, work_a_strip)) return KD_INTERRUPTED;
        }
    }
    for (int i = 0; i < size; i++) {
        trim_shortlist(batch + i, 0);
        if (batch[i].collector.status != KD_OK) return batch[i].collector.status;
    }
    return KD_OK;
}

/* Offers each of `size` queries every row that may be in its answer. */
KERNEL kd_status sweep(sparse_query *batch, int size) {
    /* KD_INNER has the same products as KD_L2. */
    if (batch->shared->index->norm == KD_L1) return sweep_under(KD_L1, batch, size);
    return sweep_under(KD_L2, batch, size);
}

#endif
