"""``DynamicKDTree``'s own promises. ``test_histories.py`` compares its answers with the oracle."""

import pickle

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

import fastkd
from fastkd._index import forest

X = np.random.default_rng(0).random((3000, 3))


def in_parts(points=X):
    tree = fastkd.DynamicKDTree(points[:2400])
    for some in np.split(points[2400:], [480, 590]):
        tree.add(some)
    assert len(tree._forest.parts) > 3
    return tree


def assert_holds(tree, points, mask=None):
    assert tree.n == len(points)
    oracle.assert_same(tree.query(X[:9], 4), oracle.nearest(points, X[:9], 4, mask=mask))


def test_ids_have_the_shape_of_the_batch():
    tree = fastkd.DynamicKDTree(np.empty((0, 2)))
    assert tree.query([0, 0]) == (np.inf, 0)
    ones = [tree.add(point) for point in ([1, 2], np.array([3, 4]), np.float32([5, 6]))]
    assert [(type(one), one) for one in ones] == [(np.intp, i) for i in range(3)]
    assert tree.add(np.ones((2, 2, 2))).tolist() == [[3, 4], [5, 6]]
    assert tree.add(np.empty((0, 2))).shape == (0,)
    assert tree.points([[2], [0]]).tolist() == [[[5, 6]], [[1, 2]]]
    assert tree.points(1).tolist() == [3, 4]


def test_it_owns_its_points():
    points = X.copy()
    tree = in_parts(points)
    points[:] = 0
    assert_holds(tree, X)


@pytest.mark.parametrize(
    ("ids", "error", "message"),
    [
        ([1, 3000], ValueError, "3000, which has not been issued"),
        ([-1, 1], ValueError, "-1, which has not been issued"),
        ([1, 5, 2999], ValueError, "5, which was removed"),
        ([2**70], ValueError, "beyond 64 bits"),
        ([1.0], TypeError, "must be integers"),
        ([True, False], TypeError, "must be integers"),
    ],
)
def test_a_bad_id_removes_nothing(ids, error, message):
    (tree := in_parts()).remove([5, 5])
    for method in (tree.remove, tree.points):
        with pytest.raises(error, match=message):
            method(ids)
    assert_array_equal(tree.ids, np.delete(np.arange(3000), 5))


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[0, 0, 0], [0, np.nan, 0]], "NaN or infinity, first in row 1"),
        (np.array([np.inf, 0, 0]), "NaN or infinity"),
        ([1, 2], "length 3"),
        ([[2**53, 0, 0], [2**53 + 1, 0, 0]], "float64"),
    ],
)
def test_a_bad_point_adds_nothing(points, message):
    tree = in_parts()
    with pytest.raises(ValueError, match=message):
        tree.add(points)
    assert_holds(tree, X)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_update_that_fails_while_building_loses_nothing(error, monkeypatch):
    def fail(*arguments):
        raise error

    (tree := in_parts()).remove(np.arange(10))
    with monkeypatch.context() as patch:
        patch.setattr(forest.TreeForest, "_build", fail)
        for update in (lambda: tree.add(X), lambda: tree.remove(np.arange(10, 1900))):
            with pytest.raises(error):
                update()
            assert_holds(tree, X, np.arange(3000) < 10)
    tree.remove(10)
    assert_holds(tree, X, np.arange(3000) < 11)


def test_a_huge_point_in_a_small_part_changes_no_other_answer():
    tree = fastkd.DynamicKDTree(np.full((200, 1), 1e308))
    tree.add([[-1e308], [-0.5e308]])
    assert tree.query([-1e308], 2)[1].tolist() == [200, 201]
    with pytest.raises(ValueError, match=r"query row 1 .* would overflow"):
        tree.query([[0], [-1e308]], 3)


def test_sums_that_share_a_root_keep_their_order_across_parts():
    points = np.vstack([[1, 2.0**-26], np.full((99, 2), 9), [1, 0]])
    (tree := fastkd.DynamicKDTree(points[:100])).add(points[100])
    for workers in (1, 2):
        found = tree.query([0, 0], 2, workers=workers)
        assert (found[0].tolist(), found[1].tolist()) == ([1, 1], [100, 0])


def test_an_approximate_answer_keeps_its_bound():
    exact, found = (in_parts().query(X + 0.01, 5, eps=eps)[0] for eps in (0, 1.0))
    assert (exact <= found).all()
    assert (found <= 2 * exact).all()


def test_single_queries_amid_removed_points():
    """They come to skip the empty boxes, by a summary that later removals leave incomplete."""
    tree, gone = in_parts(), np.zeros(3000, bool)
    for edge in (0.2, 0.3, 0.45):
        tree.remove(np.flatnonzero(~gone & (X[:, 0] < edge)))
        gone = X[:, 0] < edge
        queries = X[gone][:100]
        found = map(np.array, zip(*(tree.query(query, 3) for query in queries)))
        oracle.assert_same(found, oracle.nearest(X, queries, 3, mask=gone))
        lengths = tree.query_ball_point(queries, 0.4, return_length=True)
        assert_array_equal(lengths, np.diff(oracle.within(X, queries, 0.4, mask=gone)[0]))


def test_storage_follows_the_live_points():
    tree = fastkd.DynamicKDTree(X[:500].astype(np.float32))
    for step in range(400):
        tree.remove(tree.add(X[step : step + 50].astype(np.float32)) - 500)
        parts = tree._forest.parts
        assert len(parts) < 7
        assert sum(part.n_rows for part in parts) <= 1000
    assert {part.tree.dtype for part in parts} == {np.float32}


def test_ids_may_exceed_32_bits():
    state = fastkd.DynamicKDTree([[0], [5]]).__getstate__() | {"ids": [7, 2**40], "n": 2**41}
    (tree := object.__new__(fastkd.DynamicKDTree)).__setstate__(state)
    assert tree.add([1]) == 2**41
    tree = pickle.loads(pickle.dumps(tree))
    assert tree.query([4], 4)[1].tolist() == [2**40, 2**41, 7, 2**41 + 1]
    assert tree.query_ball_point([[4]], 3, workers=2).tolist() == [[2**40, 2**41]]


def test_a_tree_that_began_empty_keeps_the_unit_of_its_first_times():
    tree, days = fastkd.DynamicKDTree(np.empty((0, 1))), np.array([[5]], "datetime64[D]")
    tree.add(days)
    for method in (tree.add, tree.query, pickle.loads(pickle.dumps(tree)).add):
        with pytest.raises(ValueError, match=r"built on datetime64\[D\]"):
            method(days.astype("datetime64[s]"))
    assert len(tree) == 1
