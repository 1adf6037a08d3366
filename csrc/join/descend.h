/* Descending both trees together. The larger box of a pair is opened, until all the pair's values
 * share a shell or both boxes are leaves. Each call goes down a level, which bounds the stack. */

KERNEL void descend(kd_joiner *j, kd_node left, kd_node right, kd_tile *tile);

ALWAYS_INLINE kd_node root_of(const kd_tree *tree) { return (kd_node){tree, tree->n_levels, 0}; }

ALWAYS_INLINE kd_node child_of(kd_node node, int lane) {
    return (kd_node){node.tree, node.level - 1, node.box * KD_FANOUT + lane};
}

ALWAYS_INLINE int count_children(kd_node node) {
    return (int)MIN(node.tree->level_size[node.level - 1] - node.box * KD_FANOUT, KD_FANOUT);
}

KERNEL uint32_t measure_children(const kd_joiner *j, kd_node whole, kd_node opened,
                                 kd_target target, double *values) {
    return measure_gaps(j, j->probe, extents_of(whole), extents_of(child_of(opened, 0)),
                        KD_FANOUT / VEC_LANES, target, j->bounds[j->n_bounds - 1], values);
}

/* Joins `whole` with the children of `opened`, from `first_child` on. */
KERNEL void open_node(kd_joiner *j, kd_node whole, kd_node opened, bool opened_is_left,
                      int first_child, kd_tile *tile) {
    double near[KD_FANOUT], far[KD_FANOUT];
    uint32_t pending = measure_children(j, whole, opened, NEAREST_CORNERS, near) &
                       ((1u << count_children(opened)) - (1u << first_child));
    uint32_t inside = j->take_boxes ? measure_children(j, whole, opened, FARTHEST_CORNERS, far) : 0;
    for (; pending && j->status == KD_OK; pending &= pending - 1) {
        int lane = lowest_bit(pending);
        kd_node child = child_of(opened, lane);
        kd_node left = opened_is_left ? child : whole, right = opened_is_left ? whole : child;
        tile->inner = shell_among(j, 0, j->n_bounds - 1, near[lane]);
        tile->outer =
            inside >> lane & 1 ? shell_among(j, 0, j->n_bounds - 1, far[lane]) : j->n_bounds;
        if (tile->inner == tile->outer)
            j->take_boxes(j, left, right, tile->inner);
        else
            descend(j, left, right, tile);
    }
    if (interrupted(j->poll, KD_FANOUT * j->probe.dims)) j->status = KD_INTERRUPTED;
}

/* Joins the children of a node with each other, each pair of them once. */
KERNEL void open_twins(kd_joiner *j, kd_node node, kd_tile *tile) {
    for (int lane = 0; lane < count_children(node) && j->status == KD_OK; lane++)
        open_node(j, child_of(node, lane), node, false, lane, tile);
}

KERNEL void descend(kd_joiner *j, kd_node left, kd_node right, kd_tile *tile) {
    if (left.level == 0) {
        /* A left leaf may be far sparser than the right tree, so its points prune, not its box. */
        if (reach(j, left, right, tile)) {
            if (right.level > 0)
                open_node(j, left, right, false, 0, tile);
            else
                j->take_tile(j, tile);
        }
        if (interrupted(j->poll, BLOCK * BLOCK * j->probe.dims)) j->status = KD_INTERRUPTED;
    } else if (j->mirrored && left.level == right.level && left.box == right.box) {
        open_twins(j, left, tile);
    } else if (left.level >= right.level) {
        open_node(j, right, left, true, 0, tile);
    } else {
        open_node(j, left, right, false, 0, tile);
    }
}

KERNEL kd_status join_all(kd_joiner *j) {
    kd_tile tile;
    kd_node left = root_of(j->left);
    if (j->mirrored) open_twins(j, left, &tile);
    for (int lane = 0; !j->mirrored && lane < count_children(left); lane++)
        open_node(j, child_of(left, lane), root_of(j->right), false, 0, &tile);
    return j->status;
}
