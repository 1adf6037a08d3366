/* Storing rows in blocks and boxes, and the choice of kernels. */
#include "base/dispatch.h"
#include "base/memory.h"
#include "formula/layout.h"

KERNELS_BY_ISA(kernels, kd_formula);

size_t kd_formula_place(kd_formula_index *index, const kd_points *points, bool boxed,
                        void *memory) {
    index->dtype = points->dtype;
    index->n_rows = points->count;
    index->dims = points->dims;
    kd_arena arena = arena_at(memory);
    int64_t size = divide_up(points->count, BLOCK);
    index->blocks = carve(&arena, size * BLOCK * points->dims, dtype_size(points->dtype));
    index->rows = carve(&arena, size * BLOCK, sizeof(int32_t));
    index->sizes =
        carve(&arena, index->formula == KD_BRAY_CURTIS ? size * BLOCK : 0, sizeof(double));
    for (index->n_levels = 0; boxed && size > 1; size = divide_up(size, BLOCK)) {
        const int level = index->n_levels++;
        index->level_size[level] = size;
        index->edges[level] =
            carve(&arena, round_up(size, BLOCK) * 2 * points->dims, sizeof(double));
        index->lowest_rows[level] = carve(&arena, size, sizeof(int32_t));
    }
    return arena_size(arena);
}

static void put_coordinate(void *coordinates, kd_dtype dtype, int64_t position, double value) {
    if (dtype == KD_FLOAT32)
        ((float *)coordinates)[position] = (float)value;
    else
        ((double *)coordinates)[position] = value;
}

/* A box's lower edge on the first axis. */
static double *edges_of(const kd_formula_index *index, int level, int64_t box) {
    return index->edges[level] + first_coordinate(box, 2 * index->dims);
}

/* Fits a box around its block of rows, or of boxes. */
static void fit_box(kd_formula_index *index, int level, int64_t box) {
    const int64_t first = box * BLOCK, below = level ? index->level_size[level - 1] : index->n_rows;
    const int64_t count = MIN(below - first, BLOCK);
    const int32_t *rows = (level ? index->lowest_rows[level - 1] : index->rows) + first;
    int32_t lowest = INT32_MAX;
    for (int64_t i = 0; i < count; i++) lowest = MIN(lowest, rows[i]);
    index->lowest_rows[level][box] = lowest;
    for (int64_t axis = 0; axis < index->dims; axis++) {
        double low = INFINITY, high = -INFINITY;
        int64_t n_missing = 0;
        for (int64_t i = 0; i < count; i++) {
            double from, to;
            if (level) {
                const double *edges = edges_of(index, level - 1, first + i) + 2 * axis * BLOCK;
                from = edges[0], to = edges[BLOCK];
            } else {
                int64_t position = first_coordinate(first + i, index->dims) + axis * BLOCK;
                from = to = coordinate_at(index->blocks, index->dtype, position);
            }
            if (isnan(from)) from = -INFINITY, to = INFINITY, n_missing++;
            low = MIN(low, from), high = MAX(high, to);
        }
        if (n_missing == count) low = high = NAN;
        double *edges = edges_of(index, level, box) + 2 * axis * BLOCK;
        edges[0] = low, edges[BLOCK] = high;
    }
}

kd_status kd_formula_fill(kd_formula_index *index, const kd_points *points, const int32_t *order,
                          kd_poll *poll) {
    const int64_t dims = index->dims;
    bool acceptable = true, has_tiny = false, has_huge = false, has_missing = false;
    for (int64_t place = 0; place < round_up(index->n_rows, BLOCK); place++) {
        const int64_t rank = MIN(place, index->n_rows - 1),
                      first = first_coordinate(place, index->dims);
        const int32_t row = index->rows[place] = order ? order[rank] : (int32_t)rank;
        double size = 0;
        for (int64_t axis = 0; axis < dims; axis++) {
            double value = coordinate_at(points->coordinates, points->dtype, row * dims + axis);
            acceptable &= is_acceptable(index->formula, value);
            size += fabs(value);
            has_tiny |= is_tiny(value);
            has_huge |= is_huge(value);
            has_missing |= isnan(value) != 0;
            put_coordinate(index->blocks, index->dtype, first + axis * BLOCK, value);
        }
        if (index->formula == KD_BRAY_CURTIS) index->sizes[place] = size;
        if (interrupted(poll, dims)) return KD_INTERRUPTED;
    }
    if (!acceptable) return KD_NOT_FINITE;
    index->has_tiny = has_tiny;
    index->has_huge = has_huge;
    index->has_missing = has_missing;
    for (int level = 0; level < index->n_levels; level++) {
        const int64_t size = index->level_size[level];
        memset(edges_of(index, level, (size - 1) / BLOCK * BLOCK), 0,
               2 * BLOCK * (size_t)dims * sizeof(double));
        for (int64_t box = 0; box < size; box++) {
            fit_box(index, level, box);
            if (interrupted(poll, BLOCK * dims)) return KD_INTERRUPTED;
        }
    }
    return KD_OK;
}

kd_status kd_formula_copy_points(const kd_formula_index *index, void *points, kd_poll *poll) {
    for (int64_t place = 0; place < index->n_rows; place++) {
        const int64_t from = first_coordinate(place, index->dims),
                      to = index->rows[place] * index->dims;
        for (int64_t axis = 0; axis < index->dims; axis++)
            put_coordinate(points, index->dtype, to + axis,
                           coordinate_at(index->blocks, index->dtype, from + axis * BLOCK));
        if (interrupted(poll, index->dims)) return KD_INTERRUPTED;
    }
    return KD_OK;
}

kd_status kd_formula_search(const kd_formula_index *index, const kd_question *question,
                            const kd_points *queries, int64_t start, int64_t stop,
                            const int32_t *order, kd_poll *poll) {
    return kernels[kd_isa_in_use()]->search(index, question, queries, start, stop, order, poll);
}
