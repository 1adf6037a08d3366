/* Finding a tree's piles by hashing its points, and building a tree of them. */
#include "tree/piles.h"

#include "tree/distinct.h"

#define SAMPLED_LEAVES 32
#define MAX_DISTINCT_SHARE 0.4
#define MAX_ROWS (1 << 22) /* which take 8 bytes each while the piles are found */

/* Estimates the number of piles, as a share of the rows, from the copies that some rows have in
 * their own leaves. That is too high if anything, as a pile may span several leaves. */
static double distinct_share(const kd_tree *tree) {
    const int64_t samples = MIN(SAMPLED_LEAVES, tree->n_leaves - 1);
    double sum = 0;
    for (int64_t i = 0; i < samples; i++) {
        const int64_t first = i * (tree->n_leaves - 1) / samples * BLOCK * tree->dims;
        const int64_t sampled_lane = i * 13 % BLOCK; /* a different one in each leaf */
        uint32_t copies = UINT32_MAX;
        for (int64_t at = first; at < first + BLOCK * tree->dims && copies & (copies - 1);
             at += BLOCK) {
            const double own = coordinate_at(tree->leaves, tree->dtype, at + sampled_lane);
            for (int lane = 0; lane < BLOCK; lane++)
                copies &= ~((uint32_t)(coordinate_at(tree->leaves, tree->dtype, at + lane) != own)
                            << lane);
        }
        sum += 1.0 / MAX(count_bits(copies), 1);
    }
    return samples > 0 ? sum / (double)samples : 1;
}

/* Fills pile_of_row with numbers in `set`, unless that becomes full. */
static kd_status number_rows(const kd_tree *tree, kd_distinct *set, int32_t *pile_of_row,
                             kd_poll *poll) {
    for (int64_t position = 0; position < tree->n_rows && set->count < set->capacity; position++) {
        const int64_t first = first_coordinate(position, tree->dims);
        pile_of_row[tree->rows[position]] =
            distinct_add(set, tree->leaves, tree->dtype, first, BLOCK);
        if (interrupted_after(poll, 8 * tree->dims)) return KD_INTERRUPTED;
    }
    return KD_OK;
}

/* Numbers the piles by their lowest rows, lists their rows, and copies their points in that order.
 * Returns their count, which is below the set's only if a damaged tree lists a row twice. */
static int32_t list_rows(kd_piles *p, kd_distinct *set, int32_t *pile_of_row, int64_t n_rows,
                         double *points) {
    int32_t *renumbered = set->slots, count = 0;
    distinct_clear(set);
    for (int64_t row = 0; row < n_rows; row++) {
        const int32_t old = pile_of_row[row];
        if (renumbered[old] < 0) {
            memcpy(points + count * set->dims, set->points + old * set->dims,
                   (size_t)set->dims * sizeof *points);
            p->starts[count] = 0;
            renumbered[old] = count++;
        }
        p->starts[pile_of_row[row] = renumbered[old]]++;
    }
    for (int32_t pile = 1; pile < count; pile++) p->starts[pile] += p->starts[pile - 1];
    p->starts[count] = (int32_t)n_rows;
    for (int32_t row = (int32_t)n_rows - 1; row >= 0; row--)
        p->rows[--p->starts[pile_of_row[row]]] = row;
    return count;
}

static kd_status build_piles(kd_piles *p, kd_distinct *set, int32_t *pile_of_row, int64_t n_rows,
                             kd_poll *poll) {
    kd_points points = distinct_points(set);
    const size_t size = kd_tree_plan(&p->tree, &points);
    const size_t n_coordinates = (size_t)(points.count * points.dims);
    double *ordered = malloc(n_coordinates * sizeof *ordered +
                             (size_t)kd_tree_scratch_size(&p->tree, KD_ROOT) * sizeof(int32_t));
    p->memory = malloc((size_t)(points.count + 1 + n_rows) * sizeof(int32_t) + size);
    kd_status status = KD_NO_MEMORY;
    if (ordered && p->memory) {
        int has_tiny = false;
        p->starts = p->memory;
        p->rows = p->starts + points.count + 1;
        points.count = list_rows(p, set, pile_of_row, n_rows, ordered);
        points.coordinates = ordered;
        kd_tree_plan(&p->tree, &points);
        kd_tree_place(&p->tree, p->rows + n_rows);
        status = kd_tree_grow(&p->tree, &points, KD_ROOT, p->tree.depth + 1,
                              (int32_t *)(ordered + n_coordinates), &has_tiny, poll);
        if (status == KD_OK) kd_tree_finish(&p->tree, has_tiny);
    }
    free(ordered);
    return status;
}

kd_status kd_find_piles(kd_piles *p, const kd_tree *tree, kd_poll *poll) {
    p->memory = NULL;
    const double share = tree->n_rows <= MAX_ROWS ? distinct_share(tree) : 1;
    if (share > MAX_DISTINCT_SHARE) return KD_OK;
    kd_distinct set;
    int32_t *pile_of_row = calloc((size_t)tree->n_rows, sizeof *pile_of_row);
    const int64_t most = (int64_t)((double)tree->n_rows * MIN(4 * share, 0.5));
    kd_status status = distinct_open(&set, tree->dims, most) && pile_of_row
                           ? number_rows(tree, &set, pile_of_row, poll)
                           : KD_NO_MEMORY;
    if (status == KD_OK && set.count < set.capacity)
        status = build_piles(p, &set, pile_of_row, tree->n_rows, poll);
    free(set.points);
    free(pile_of_row);
    return status;
}
