/* Searching rows that repeat.
 *
 * The tree cuts a pile (piles.h) wherever a median falls, so a search opens many leaves whose rows
 * all tie. A batch that is large enough therefore makes a small tree of its own, with one point for
 * each pile, finds the nearest piles in that, and lists their rows. Nothing of it outlives the
 * call.
 *
 * Piles are numbered in order of their lowest rows, so the small tree ranks them as it would rank
 * those rows. A row of any pile beyond the nearest k comes after the lowest rows of those k, so k
 * piles always hold the answer. Fewer often do, and are tried first. */
#include <stdlib.h>

#include "collect/question.h"
#include "tree/piles.h"
#include "tree/repeats.h"

#define QUERY_SAVING 12         /* what piles save on any query, counted in neighbours */
#define FIRST_PILES 6           /* more than those that k rows fill on average */
#define PILES_AT_ONCE (1 << 18) /* found for all the queries in hand */

/* The rows of a pile that are still to be written. */
typedef struct {
    const int32_t *next, *end;
} remainder_of_pile;

/* Restores the order of a heap by next row, after its top has changed. */
ALWAYS_INLINE void sift_down(remainder_of_pile *heap, int64_t size) {
    const remainder_of_pile moved = heap[0];
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && *heap[child + 1].next < *heap[child].next;
        if (*moved.next < *heap[child].next) break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* Writes the lowest rows of some piles to `to`, up to `end`, and returns where it stopped. The
 * piles come in order of their lowest rows, so they start as a heap. */
ALWAYS_INLINE intptr_t *merge_rows(remainder_of_pile *heap, int64_t size, intptr_t own_row,
                                   intptr_t *to, const intptr_t *end) {
    while (size > 1 && to < end) {
        *to = *heap->next++;
        to += *to != own_row;
        if (heap->next == heap->end) heap[0] = heap[--size];
        sift_down(heap, size);
    }
    for (const int32_t *row = heap->next; row < heap->end && to < end; row++) {
        *to = *row;
        to += *row != own_row;
    }
    return to;
}

/* Writes a query's answer from its nearest piles, which are entry `i` of `found`. Returns false if
 * they are too few to tell: they hold under k rows, or the last of them ties with the k-th row. */
static bool write_rows(const kd_piles *p, const kd_question *found, int64_t i,
                       remainder_of_pile *heap, const kd_question *question, int64_t query) {
    const intptr_t *nearest = found->indices + i * found->k;
    const double *keys = found->sort_keys + i * found->k;
    const intptr_t own_row = question->own_rows ? question->own_rows[query] : -1;
    int64_t at = query * question->k, rank = 0;
    for (const int64_t end = at + question->k; at < end;) {
        if (rank == found->k) return false;
        const int64_t first = rank;
        for (; rank < found->k && keys[rank] == keys[first] && nearest[rank] < p->tree.n_rows;
             rank++)
            heap[rank - first] = (remainder_of_pile){p->rows + p->starts[nearest[rank]],
                                                     p->rows + p->starts[nearest[rank] + 1]};
        int64_t stop = end;
        if (rank > first)
            stop = merge_rows(heap, rank - first, own_row, question->indices + at,
                              question->indices + end) -
                   question->indices;
        else /* no further pile is within the radius */
            for (int64_t j = at; j < end; j++) question->indices[j] = p->starts[p->tree.n_rows];
        for (int64_t j = at; question->distances && j < stop; j++)
            question->distances[j] = found->distances[i * found->k + first];
        for (int64_t j = at; question->sort_keys && j < stop; j++)
            question->sort_keys[j] = keys[first];
        at = stop;
    }
    return rank < found->k;
}

/* Answers the *count queries that `pending` numbers from their nearest `n_piles`, and leaves there
 * those that need more. If so many piles are `enough` for any query, it leaves none. */
static kd_status answer_from_piles(const kd_piles *p, const kd_question *question,
                                   const kd_points *queries, int64_t n_piles, bool enough,
                                   int64_t *pending, int64_t *count, kd_poll *poll) {
    const int64_t dims = queries->dims, total = *count;
    const size_t at_once = (size_t)MIN(total, PILES_AT_ONCE / (n_piles + dims) + 1);
    const size_t n_found = at_once * (size_t)n_piles;
    double *points =
        malloc((at_once * (size_t)dims + 2 * n_found) * sizeof(double) +
               n_found * sizeof(intptr_t) + (size_t)n_piles * sizeof(remainder_of_pile));
    if (!points) return KD_NO_MEMORY;
    kd_question found = *question;
    found.k = n_piles;
    found.own_rows = NULL;
    found.leaf_groups = found.box_groups = NULL; /* they describe the other tree */
    found.sort_keys = points + at_once * (size_t)dims;
    found.distances = question->distances ? found.sort_keys + n_found : NULL;
    found.indices = (intptr_t *)(found.sort_keys + 2 * n_found);
    remainder_of_pile *heap = (remainder_of_pile *)(found.indices + n_found);
    kd_status status = KD_OK;
    *count = 0;
    for (int64_t first = 0; first < total && status == KD_OK; first += (int64_t)at_once) {
        const kd_points some = {points, KD_FLOAT64, MIN((int64_t)at_once, total - first), dims};
        for (int64_t i = 0; i < some.count; i++)
            load_query(queries, dims, pending[first + i], points + i * dims);
        status = kd_tree_traverse(&p->tree, &found, &some, 0, some.count, poll);
        for (int64_t i = 0; i < some.count && status == KD_OK; i++) {
            const int64_t query = pending[*count] = pending[first + i];
            *count += !write_rows(p, &found, i, heap, question, query) && !enough;
            if (interrupted_after(poll, 16 * question->k)) status = KD_INTERRUPTED;
        }
    }
    free(points);
    return status;
}

static kd_status search_piles(const kd_piles *p, const kd_question *question,
                              const kd_points *queries, int64_t start, int64_t stop,
                              kd_poll *poll) {
    int64_t count = stop - start, *pending = malloc((size_t)count * sizeof *pending);
    if (!pending) return KD_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) pending[i] = start + i;
    /* Where there are fewer piles than k, asking for one more ends each list with padding. */
    const int64_t enough = MIN(question->k + (question->own_rows != NULL), p->tree.n_rows + 1);
    const int64_t expected = question->k * p->tree.n_rows / p->starts[p->tree.n_rows];
    kd_status status = KD_OK;
    for (int64_t n_piles = FIRST_PILES + expected; count && status == KD_OK; n_piles *= 4)
        status = answer_from_piles(p, question, queries, MIN(n_piles, enough), n_piles >= enough,
                                   pending, &count, poll);
    free(pending);
    return status;
}

kd_status kd_tree_search_rows(const kd_tree *tree, const kd_question *question,
                              const kd_points *queries, int64_t start, int64_t stop,
                              kd_poll *poll) {
    /* Finding the piles takes about as long for each row as they save for each neighbour. */
    const double saving = (double)(stop - start) * (double)(question->k + QUERY_SAVING);
    if (!is_plain_nearest(question) || saving < (double)tree->n_rows)
        return kd_tree_traverse(tree, question, queries, start, stop, poll);
    kd_piles p;
    kd_status status = kd_find_piles(&p, tree, poll);
    const bool found = p.memory;
    if (found && status == KD_OK) status = search_piles(&p, question, queries, start, stop, poll);
    free(p.memory);
    /* The distance to a pile beyond the answer may overflow although none in the answer does. */
    if (status == KD_OVERFLOW || (status == KD_OK && !found))
        return kd_tree_traverse(tree, question, queries, start, stop, poll);
    return status;
}
