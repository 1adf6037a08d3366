/* A tree joined with itself. Parameters: those of kernels.h.
 *
 * Each point is a query that looks only at the points stored after it. That is half the work of a
 * radius search, and as no query has its own place in the output, no count needs to come first. */

typedef struct {
    searcher search;
    kd_pairs *pairs;
    const int32_t *home_rows;
    int home_lane;
} joiner;

KERNEL void accept_paired(kd_collector *c, const double *values, uint32_t mask,
                          const int32_t *rows) {
    (void)values;
    const joiner *j = (const joiner *)((char *)c - offsetof(joiner, search.collector));
    if (rows == j->home_rows) mask &= ~1u << j->home_lane;
    kd_pairs *pairs = j->pairs;
    int64_t next = pairs->count;
    pairs->count += count_bits(mask);
    if (pairs->count > pairs->capacity) return;
    for (int32_t own = j->home_rows[j->home_lane]; mask; mask &= mask - 1) {
        int32_t other = rows[lowest_bit(mask)];
        pairs->items[next++] = (kd_pair){MIN(own, other), MAX(own, other)};
    }
}

KERNEL void traverse_euclidean(searcher *s, kd_probe probe, int64_t home) {
    traverse(s, (kd_probe){.norm = KD_L2, .dims = probe.dims, .query = probe.query}, home);
}

KERNEL kd_status join(const kd_tree *tree, const kd_metric *metric, double radius, kd_pairs *pairs,
                      kd_poll *poll) {
    double total, *query = malloc((size_t)tree->dims * sizeof *query);
    kd_question question = {
        .goal = KD_COUNT, .metric = *metric, .radii = &radius, .n_radii = 1, .totals = &total};
    joiner j = {
        {.tree = tree, .shrink = 1, .poll = poll, .later_leaves_only = true}, pairs, NULL, 0};
    kd_collector *c = &j.search.collector;
    if (collector_open(c, &question, tree->n_rows) && query) {
        /* For a count, the radius alone decides whether squares leave their range. */
        collector_begin(c, 0, metric->norm);
        if (!collector_finish(c, tree->has_tiny)) collector_begin(c, 0, KD_L2_WIDE);
        c->offer = accept_paired;
    } else {
        c->status = KD_NO_MEMORY;
    }
    const kd_probe probe = probe_for(metric, c->norm, tree->dims, query, 0);
    for (int64_t position = 0; position < tree->n_rows && c->status == KD_OK; position++) {
        int64_t home = position / BLOCK;
        j.home_rows = tree->rows + home * BLOCK;
        j.home_lane = (int)(position % BLOCK);
        const stored *point =
            (const stored *)tree->leaves + home * BLOCK * tree->dims + j.home_lane;
        for (int64_t axis = 0; axis < tree->dims; axis++) query[axis] = point[axis * BLOCK];
        if (probe.norm == KD_L2 && !probe.period)
            traverse_euclidean(&j.search, probe, home);
        else
            traverse_any(&j.search, probe, home);
    }
    free(query);
    return collector_close(c, poll);
}
