"""``KDTree``'s groups, masks, ``nan_policy`` and ``query_box``, against brute force."""

import pickle

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

from fastkd import KDTree


def _flat(inside):
    return np.append(0, inside.sum(axis=1).cumsum()), inside.nonzero()[1]


def _inside(data, lower, upper):
    return ((lower[:, None] <= data) & (data <= upper[:, None])).all(axis=2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_groups", [1, 3, 40, 900])
def test_every_search_takes_every_filter(isa, dtype, n_groups):
    rng = np.random.default_rng(n_groups)
    data = rng.integers(0, 12, (1100, 2 + n_groups % 2)).astype(dtype)
    x = rng.integers(0, 12, (80, data.shape[1])) + 0.5
    names = np.array([f"patient {i}" for i in range(n_groups + 1)])
    groups, mask = names[rng.integers(n_groups, size=1100)], rng.random(1100) < 0.3
    tree = pickle.loads(pickle.dumps(KDTree(data, groups=groups)))
    distances, each = oracle.distances(data, x), rng.choice(names, 80)
    for filters, allowed in [
        ({"mask": mask}, ~mask),
        ({"in_group": each}, groups == each[:, None]),
        ({"in_group": "patient 0"}, groups == "patient 0"),
        ({"in_group": "nobody"}, False),
        ({"not_in_group": "nobody"}, True),
        ({"not_in_group": each.tolist(), "mask": mask}, (groups != each[:, None]) & ~mask),
        (
            {"in_group": each, "not_in_group": names[0]},
            (groups == each[:, None]) & (groups != names[0]),
        ),
    ]:
        allowed = np.broadcast_to(allowed, distances.shape)
        expected = oracle.first_allowed(distances, allowed, 7)
        oracle.assert_same(tree.query(x, 7, **filters), expected)
        oracle.assert_same(tree.query(x, [2, 7], **filters), (e[:, [1, 6]] for e in expected))
        near = allowed & (distances <= 3)
        lists = [np.flatnonzero(row).tolist() for row in near]
        assert tree.query_ball_point(x, 3, **filters).tolist() == lists
        assert_array_equal(tree.query_ball_point(x, 3, return_length=True, **filters), near.sum(1))
        ranked = oracle.first_allowed(distances, near, 1100)[1]
        assert_array_equal(tree.query_within(x, 3, **filters).indices, ranked[ranked < 1100])
        in_box = allowed & _inside(data, x - 2.5, x + 3)
        oracle.assert_same(tree.query_box(x - 2.5, x + 3, **filters), _flat(in_box))


@pytest.mark.parametrize("n_groups", [2, 50, 30_000])
def test_a_large_tree_in_order_of_group(n_groups):
    rng = np.random.default_rng(0)
    data, groups = rng.random((100_000, 3)), rng.zipf(1.3, 100_000) % n_groups
    found = KDTree(data, groups=groups).query_self(3, workers=2, in_group=groups)
    rows = rng.choice(len(data), 40)
    allowed = (groups == groups[rows, None]) & (np.arange(len(data)) != rows[:, None])
    expected = oracle.first_allowed(oracle.distances(data, data[rows]), allowed, 3)
    oracle.assert_same((array[rows] for array in found), expected)


@pytest.mark.parametrize(
    "hold", [np.asarray, list, lambda mask: mask * np.uint8(7), lambda mask: mask.repeat(2)[::2]]
)
def test_one_point_with_a_mask_in_any_form(hold):
    data = np.random.default_rng(0).random((3000, 2))
    mask, tree = data[:, 0] < 0.9, KDTree(data)
    distances, rows = oracle.nearest(data, data[:1] / 9, 3, mask=mask)
    oracle.assert_same(tree.query(data[0] / 9, 3, mask=hold(mask)), (distances[0], rows[0]))
    assert tree.query(data[0], mask=hold(mask | True)) == (np.inf, 3000)


@pytest.mark.parametrize("labels", [{1, 2}, iter([1])])
def test_a_collection_is_not_taken_for_one_label(labels):
    with pytest.raises(TypeError, match="sequence of labels"):
        KDTree([[0]], groups=[1]).query([0], in_group=labels)


def test_labels_follow_the_shape_of_the_batch():
    tree = KDTree([[0], [1], [2]], groups=[7, "7", 2**70])
    assert tree.query([0], in_group="7") == (1, 1)
    assert tree.query([0], in_group=np.float32(7)) == (0, 0)
    chosen = [[2**70, 7], ["7", 8]]
    assert tree.query(np.zeros((2, 2, 1)), in_group=chosen)[1].tolist() == [[2, 0], [1, 3]]
    assert tree.query(np.zeros((0, 1)), in_group=[])[1].shape == (0,)
    assert KDTree(np.zeros((0, 1)), groups=[]).query([[0], [1]], in_group=[1, 2])[1].tolist() == [
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("groups", "filters", "message"),
    [
        ([1, 2], {}, "a label for each of 3 rows"),
        (["a", None, "b"], {}, "groups contains .* no label, first in row 1"),
        (["a", "b", np.nan], {}, "first in row 2"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), {}, "masked"),
        (None, {"in_group": 1}, "pass groups"),
        ([1, 2, 3], {"not_in_group": [1, 2, 3]}, "one for each query"),
        ([1, 2, 3], {"in_group": [1, np.nan]}, "in_group contains NaN"),
        ([1, 2, 3], {"mask": [0, 2, 1]}, "boolean"),
    ],
)
def test_bad_groups_are_refused(groups, filters, message):
    with pytest.raises(ValueError, match=message):
        KDTree([[0], [1], [2]], groups=groups).query([[0], [1]], **filters)


def test_boxes_are_closed_and_may_be_infinite(isa):
    rng, largest = np.random.default_rng(0), np.finfo(float).max
    values = np.array([-largest, -1, -5e-324, 0, 5e-324, 0.1, 1, largest])
    data, edges = rng.choice(values, (3000, 3)), np.append(values, [-np.inf, np.inf])
    lower, upper = np.sort(rng.choice(edges, (2, 300, 3)), axis=0)
    lower[:20], upper[:20] = upper[:20].copy(), lower[:20].copy()
    tree = KDTree(data)
    oracle.assert_same(tree.query_box(lower, upper, 2), _flat(_inside(data, lower, upper)))
    assert tree.query_box([-np.inf] * 3, [np.inf] * 3).indptr.tolist() == [0, 3000]
    oracle.assert_same(tree.query_box(lower[0], upper), _flat(_inside(data, lower[:1], upper)))


def test_a_float32_row_is_compared_with_the_exact_edge():
    tree = KDTree(np.array([[0.1]], np.float32))
    assert tree.query_box([[0], [0.1]], [[0.1], [1]]).indptr.tolist() == [0, 0, 1]


def test_bad_boxes_are_refused():
    tree = KDTree([[1, 1], [11, 2]], boxsize=[10, 0])
    assert tree.query_box([0, -5], [1, 50]).indices.tolist() == [0, 1]
    for lower, upper, message in [
        ([-1, 0], [1, 1], "periodic"),
        ([9, 0], [1, 1], "periodic"),
        ([[0, 0], [0, np.nan]], [1, 1], "box 1 is NaN"),
        ([0, 0], [1], "upper must consist of vectors of length 2"),
        (np.zeros((2, 2)), np.ones((3, 2)), "matching shapes"),
    ]:
        with pytest.raises(ValueError, match=message):
            tree.query_box(lower, upper)


@pytest.mark.parametrize("share", [0, 0.1, 1])
def test_rows_and_queries_with_nan_are_omitted(share):
    rng = np.random.default_rng(0)
    data, x = rng.integers(0, 9, (200, 2)).astype(float), rng.random((30, 2)) * 9
    data[rng.random(200) < share, 1], x[::7, 0] = np.nan, np.nan
    groups = rng.integers(3, size=200)
    tree = pickle.loads(pickle.dumps(KDTree(data, groups=groups, nan_policy="omit")))
    assert tree.n == 200
    assert_array_equal(tree.data, data)
    assert not np.isnan([tree.mins, tree.maxes]).any()

    distances, own = oracle.distances(data, x), oracle.distances(data, data)
    oracle.assert_same(tree.query(x, 3), oracle.first_allowed(distances, distances >= 0, 3))
    assert tree.query(x[0]) == (np.inf, 200)
    allowed = (own >= 0) & (groups == groups[:, None]) & ~np.eye(200, dtype=bool)
    oracle.assert_same(tree.query_self(3, in_group=groups), oracle.first_allowed(own, allowed, 3))
    assert_array_equal(tree.query_within(x, np.inf).indptr, _flat(distances >= 0)[0])
    assert tree.query_ball_point(x[1], 2) == np.flatnonzero(distances[1] <= 2).tolist()
    oracle.assert_same(tree.query_box(x - 2, x + 2), _flat(_inside(data, x - 2, x + 2)))

    other, near, weights = KDTree(x, nan_policy="omit"), distances.T <= 2, rng.integers(9, size=200)
    pairs = np.argwhere(np.triu(own <= 1, 1))
    assert_array_equal(tree.query_pairs(1, output_type="ndarray"), pairs)
    assert tree.query_pairs(1) == set(map(tuple, pairs.tolist()))
    assert tree.query_ball_tree(other, 2) == [np.flatnonzero(row).tolist() for row in near]
    assert tree.count_neighbors(other, 2, weights=(weights, None)) == (weights @ near).sum()
    entries = {(i, j): distances[j, i] for i, j in np.argwhere(near).tolist()}
    assert tree.sparse_distance_matrix(other, 2, output_type="dict") == entries
    pytest.importorskip("scipy")
    for kind in "dok_matrix", "coo_array":
        matrix = tree.sparse_distance_matrix(other, 2, output_type=kind)
        assert_array_equal(matrix.toarray(), np.where(near, distances.T, 0))


def test_infinity_is_not_omitted():
    with pytest.raises(ValueError, match=r"data .* row 1"):
        KDTree([[np.nan], [np.inf]], nan_policy="omit")
    with pytest.raises(ValueError, match=r"x .* row 1"):
        KDTree([[0]], nan_policy="omit").query([[np.nan], [np.inf]])
    with pytest.raises(ValueError, match="nan_policy"):
        KDTree([[0]], nan_policy="propagate")


@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_integer_labels_that_no_row_has_are_empty_groups(dtype):
    tree = KDTree([[0], [1], [2]], groups=[2, 0, 3])
    extremes = np.iinfo(dtype)
    labels = np.array([extremes.min, -2, -1, 0, 1, 2, 3, 4, 5, extremes.max], dtype)
    rows = tree.query(np.zeros((10, 1)), in_group=labels)[1]
    assert rows.tolist() == [3, 3, 3, 1, 3, 0, 2, 3, 3, 3]


def test_a_few_masked_queries_do_not_copy_a_wide_tree_that_prunes_well(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 40))[rng.integers(200, size=20_000)]
    X += 0.001 * rng.normal(size=X.shape)
    mask, queries = np.arange(len(X)) % 3 > 0, X[:80] + 0.001
    expected = KDTree(X[~mask]).query(queries, 2)[0]
    monkeypatch.delattr("fastkd._index.engines.tree.Tree.subsets")
    np.testing.assert_array_equal(KDTree(X).query(queries, 2, mask=mask)[0], expected)
