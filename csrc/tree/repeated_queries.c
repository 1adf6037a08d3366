/* Answering a repeated query once. Pixels, ratings and counts take few distinct values.
 *
 * The distinct queries are answered into the front of the output, and their answers are then copied
 * to their places, last query first. No query's number among the distinct ones exceeds its own
 * position, so no answer is overwritten before its last use. In a draft, k is 0 and the repeats
 * share one list. */
#include "collect/question.h"
#include "tree/distinct.h"
#include "tree/repeats.h"

#define FEWEST_QUERIES 64
#define FEWEST_SAMPLED_REPEATS 3

/* The birthday test: if every query came twice, a sample of 3 sqrt(count) would hold about four
 * pairs. It is drawn as pairs of consecutive queries, because repeats often come in runs. In more
 * dimensions a query costs more, so fewer repeats are worth finding, and the sample is larger. */
static bool seem_to_repeat(const kd_points *queries, int64_t start, int64_t count) {
    kd_distinct set;
    int32_t repeats = 0;
    const double size = sqrt((double)count) * (queries->dims > 5 ? 8 : 3);
    if (distinct_open(&set, queries->dims, MIN((int64_t)size, count))) {
        const int64_t pairs = set.capacity / 2, stride = count / MAX(pairs, 1);
        for (int64_t i = 0; i < 2 * pairs; i++) {
            const uint64_t jitter = (uint64_t)(i / 2) * GOLDEN_RATIO >> 32;
            int64_t query = start + i / 2 * stride + (int64_t)(jitter * (stride - 1) >> 32) + i % 2;
            distinct_add(&set, queries->coordinates, queries->dtype, query * set.dims, 1);
        }
        repeats = (int32_t)(2 * pairs) - set.count;
    }
    free(set.points);
    return repeats >= FEWEST_SAMPLED_REPEATS;
}

/* Gives each query the answer that `numbers` names: `width` items of `size` bytes. */
ALWAYS_INLINE bool copy_answers(void *answers, size_t size, size_t width, const int32_t *numbers,
                                int64_t count, kd_poll *poll) {
    for (int64_t i = count - 1; answers && i >= 0 && numbers[i] != i; i--) {
        char *to = (char *)answers + (size_t)i * width * size;
        const char *from = (char *)answers + (size_t)numbers[i] * width * size;
        if (width == 1) /* a copy of constant size needs no call */
            memcpy(to, from, size);
        else
            memcpy(to, from, width * size);
        if (interrupted_after(poll, (int64_t)width * 8)) return false;
    }
    return true;
}

/* Answers the `count` queries from `start`, which `numbers` finds in `set`. */
static kd_status answer_distinct(const kd_tree *tree, kd_question question, const kd_distinct *set,
                                 const int32_t *numbers, int64_t start, int64_t count,
                                 kd_poll *poll) {
    const size_t k = (size_t)question.k;
    if (question.counts) question.counts += start;
    if (question.draft.starts) question.draft.starts += start;
    if (question.indices) question.indices += start * question.k;
    if (question.distances) question.distances += start * question.k;
    if (question.sort_keys) question.sort_keys += start * question.k;
    const kd_points queries = distinct_points(set);
    const kd_status status = kd_tree_search_rows(tree, &question, &queries, 0, set->count, poll);
    if (status == KD_OVERFLOW) {
        int64_t first = 0;
        while (numbers[first] != poll->culprit) first++;
        poll->culprit = start + first;
    }
    if (status != KD_OK) return status;
    const bool copied =
        copy_answers(question.counts, sizeof(intptr_t), 1, numbers, count, poll) &&
        copy_answers(question.draft.starts, sizeof(intptr_t), 1, numbers, count, poll) &&
        copy_answers(question.indices, sizeof(intptr_t), k, numbers, count, poll) &&
        copy_answers(question.distances, sizeof(double), k, numbers, count, poll) &&
        copy_answers(question.sort_keys, sizeof(double), k, numbers, count, poll);
    return copied ? KD_OK : KD_INTERRUPTED;
}

NEVER_INLINE kd_status search_distinct(const kd_tree *tree, const kd_question *question,
                                       const kd_points *queries, int64_t start, int64_t stop,
                                       kd_poll *poll) {
    kd_distinct set;
    int32_t *numbers = malloc((size_t)(stop - start) * sizeof *numbers);
    kd_status status =
        distinct_open(&set, queries->dims, stop - start) && numbers ? KD_OK : KD_NO_MEMORY;
    for (int64_t count; start < stop && status == KD_OK; start += count) {
        if (set.count) distinct_clear(&set);
        for (count = 0; start + count < stop && set.count < set.capacity; count++) {
            numbers[count] = distinct_add(&set, queries->coordinates, queries->dtype,
                                          (start + count) * set.dims, 1);
            if (interrupted_after(poll, set.dims)) status = KD_INTERRUPTED, stop = start;
        }
        if (status == KD_OK)
            status = answer_distinct(tree, *question, &set, numbers, start, count, poll);
    }
    free(set.points);
    free(numbers);
    return status;
}

kd_status kd_tree_search(const kd_tree *tree, const kd_question *question, const kd_points *queries,
                         int64_t start, int64_t stop, kd_poll *poll) {
    if (stop - start < FEWEST_QUERIES)
        return kd_tree_traverse(tree, question, queries, start, stop, poll);
    if (question->offsets || question->own_rows || varies_by_query(question) ||
        !seem_to_repeat(queries, start, stop - start))
        return kd_tree_search_rows(tree, question, queries, start, stop, poll);
    return search_distinct(tree, question, queries, start, stop, poll);
}
