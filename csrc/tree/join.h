/* A tree joined with itself. Parameters: those of kernels.h.
 *
 * Each point is a query that looks only at the points stored after it. That is half the work of a
 * radius search, and as no query has its own place in the output, no count needs to come first.
 * A walker's task is the position of its point in the tree. */

typedef struct {
    kd_question question;
    const int32_t *rows;
    kd_pairs *pairs;
} pairing;

KERNEL void accept_paired(kd_collector *c, const double *values, uint32_t mask,
                          const int32_t *rows) {
    (void)values;
    const pairing *job = (const pairing *)c->question;
    const walker *w = (const walker *)c;
    if (w->box == w->task / BLOCK) mask &= ~1u << w->task % BLOCK;
    kd_pairs *pairs = job->pairs;
    int64_t next = pairs->count;
    pairs->count += count_bits(mask);
    if (pairs->count > pairs->capacity) return;
    for (int32_t own = job->rows[w->task]; mask; mask &= mask - 1) {
        int32_t other = rows[lowest_bit(mask)];
        pairs->items[next++] = (kd_pair){MIN(own, other), MAX(own, other)};
    }
}

KERNEL void begin_points(team *t, const roster *walkers) {
    const int64_t dims = t->tree->dims;
    for (size_t i = 0; i < walkers->count; i++) {
        walker *w = walkers->members[i];
        w->box = w->task / BLOCK;
        const stored *point =
            (const stored *)t->tree->leaves + w->box * dims * BLOCK + w->task % BLOCK;
        for (int64_t axis = 0; axis < dims; axis++) w->query[axis] = point[axis * BLOCK];
    }
}

KERNEL kd_status join(const kd_tree *tree, const kd_metric *metric, double radius, kd_pairs *pairs,
                      kd_poll *poll) {
    double total;
    pairing job = {
        {.goal = KD_COUNT, .metric = *metric, .radii = &radius, .n_radii = 1, .totals = &total},
        tree->rows,
        pairs};
    team t = {.begin = begin_points,
              .tree = tree,
              .question = &job.question,
              .norm = metric->norm,
              .later_leaves_only = true,
              .poll = poll};
    team_open(&t, TEAM_SIZE);
    for (size_t i = 0; i < t.size && t.status == KD_OK; i++) {
        kd_collector *c = &t.walkers[i].collector;
        /* For a count, the radius alone decides whether squares leave their range. */
        collector_begin(c, 0, metric->norm);
        if (!collector_finish(c, tree->has_tiny)) collector_begin(c, 0, t.norm = KD_L2_WIDE);
        c->offer = accept_paired;
    }
    walk(&t, (int32_t)tree->n_rows);
    return team_close(&t);
}
