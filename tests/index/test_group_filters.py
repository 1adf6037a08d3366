"""Every engine applies masks and groups as a brute force does, and a tree prunes by them."""

import numpy as np
import oracle
import pytest
from searching import Index, Tree

from fastkd import KDTree, _core
from fastkd._index.engines.engine import Engine
from fastkd._index.groups import NO_GROUP, Groups
from fastkd._index.request import NEAREST, Answer, Filter, Request

N_ROWS, N_QUERIES = 1500, 70


def _filters(rng, data):
    """Filters of every kind, each with the (queries, rows) matrix of what it allows."""
    for numbers in (
        rng.choice(3, N_ROWS, p=[0.04, 0.92, 0.04]),
        rng.integers(0, 400, N_ROWS),
        np.argsort(np.argsort(data[:, 0], kind="stable")) // 300,
    ):
        groups = Groups(numbers, regroup=numbers.max() != 4)
        each = rng.integers(NO_GROUP, numbers.max() + 2, (2, N_QUERIES)).astype(np.int32)
        for hidden in (None, rng.random(N_ROWS) < 0.3, data[:, 1] > 0, rng.random(N_ROWS) < 0.99):
            for chosen in (
                (None, None),
                (1, None),
                (None, 1),
                (each[0], None),
                (None, each[1]),
                (each[0], each[1]),
            ):
                own_rows = rng.integers(0, N_ROWS, N_QUERIES) if rng.random() < 0.3 else None
                allowed = np.ones((N_QUERIES, N_ROWS), bool)
                if hidden is not None:
                    allowed &= ~hidden
                if own_rows is not None:
                    allowed[np.arange(N_QUERIES), own_rows] = False
                for choice, test in zip(chosen, (np.equal, np.not_equal)):
                    if choice is not None:
                        allowed &= test(numbers, np.reshape(choice, (-1, 1)))
                in_use = groups if any(choice is not None for choice in chosen) else None
                yield Filter(hidden, own_rows, in_use, *chosen), allowed


@pytest.mark.parametrize("engine", ["kd_tree", "brute", "sparse", "precomputed", "weight 0"])
def test_filters_against_brute_force(isa, engine, monkeypatch):
    monkeypatch.setattr(Engine, "batch_time", lambda self, request: 0)
    _check_filters(engine)


@pytest.mark.parametrize("engine", ["kd_tree", "brute", "sparse", "weight 0"])
def test_searching_a_copy_of_the_visible_rows(engine, monkeypatch):
    monkeypatch.setattr(Engine, "batch_time", lambda self, request: request.queries.shape[0] * 1e5)
    _check_filters(engine)


def _check_filters(engine):
    rng = np.random.default_rng(0)
    # Few distinct values give piles, repeated queries and ties, and make every sum exact.
    data = rng.integers(-3, 4, (N_ROWS, 3)).astype(float)
    queries = rng.integers(-3, 4, (N_QUERIES // 2, 3)).astype(float).repeat(2, axis=0)
    distances = oracle.distances(data, queries)
    weightless = np.zeros(N_ROWS, bool)
    if engine == "sparse":
        index = Index(pytest.importorskip("scipy.sparse").csr_array(data))
    elif engine == "precomputed":
        index, queries = Index(np.zeros((N_ROWS, N_ROWS)), "precomputed"), distances
    elif engine == "weight 0":
        weightless = rng.random(N_ROWS) < 0.2
        index = Index(data, algorithm="kd_tree", hidden=weightless)
    else:
        index = Index(data, algorithm=engine)

    order = np.argsort(distances, axis=1, kind="stable")
    for rule, allowed in _filters(rng, data):
        k, allowed = rng.choice([1, 5, 40]), allowed & ~weightless
        found = index.nearest(queries, k, filter=rule)
        oracle.assert_same(found, oracle.first_allowed(distances, allowed, k, order))
        inside = allowed & (distances <= 2)
        hits = index.within(queries, 2, filter=rule, by_row=True)
        np.testing.assert_array_equal(np.diff(hits.indptr), inside.sum(axis=1))
        np.testing.assert_array_equal(hits.indices, inside.nonzero()[1])


def test_boxes_know_the_range_of_their_groups():
    data = np.arange(1000.0)[::-1, None].copy()
    leaves, boxes = Tree(data).summary(Groups(data[:, 0] // 100))
    lowest, highest = boxes.reshape(-1, 2, 8).transpose(1, 0, 2).reshape(2, -1)
    firsts = np.arange(0, 1000, 32)
    np.testing.assert_array_equal(np.sort(leaves[:992]), np.arange(992) // 100)
    np.testing.assert_array_equal(lowest[:32], firsts // 100)
    np.testing.assert_array_equal(highest[:32], np.minimum(firsts + 31, 999) // 100)
    assert (lowest[32:36].tolist(), highest[32:36].tolist()) == ([0, 2, 5, 7], [2, 5, 7, 9])
    assert (lowest[36:] > highest[36:]).all()


@pytest.mark.parametrize("kind", ["hidden", "in_group", "not_in_group"])
def test_a_tree_does_not_visit_what_is_filtered_out(kind):
    rng = np.random.default_rng(0)
    data, queries = rng.random((50_000, 2)), rng.random((500, 2)) / 2
    tree, left = Tree(data), data[:, 0] < 0.7
    rule = Filter(left)
    if kind != "hidden":
        groups = Groups(left)
        rule = Filter(groups=groups, tree_groups=tree.summary(groups))
        rule = rule._replace(**{kind: int(kind == "not_in_group")})
    answer = Answer(np.empty((500, 1), np.intp))
    question = _core.Question(Request(NEAREST, queries, filter=rule), answer)
    rows_visited = tree.core.search(question, queries, 0, 500, None) / 2
    assert not left[answer.indices].any()
    assert rows_visited / 500 < 1000


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize(("scale", "boxsize"), [(1, None), (1, 1), (2.0**600, None)])
def test_boxes_shrunk_to_the_visible_rows(isa, p, scale, boxsize, monkeypatch):
    monkeypatch.setattr(Engine, "batch_time", lambda self, request: 0)
    rng = np.random.default_rng(0)
    data, queries = rng.random((5000, 2)), rng.random((40, 2))
    mask = (np.abs(data - 0.4).max(axis=1) > 0.15) | (rng.random(5000) < 0.1)
    _, rows = KDTree(data * scale, boxsize=boxsize).query(queries * scale, 5, p=p, mask=mask)
    np.testing.assert_array_equal(
        rows, oracle.nearest(data, queries, 5, p, boxsize=boxsize, mask=mask)[1]
    )


def test_an_error_in_one_group_names_the_query_in_the_whole_batch(monkeypatch):
    monkeypatch.setattr(Engine, "batch_time", lambda self, request: 1e9)
    index = Index([[0.0], [1.0], [1e308], [2.0]], algorithm="brute")
    rule = Filter(groups=Groups([0, 1, 2, 1]), in_group=np.array([1, 0, 1, 2, 0], np.int32))
    with pytest.raises(ValueError, match="query row 3"):
        index.nearest(np.full((5, 1), -1e308), 1, filter=rule)
