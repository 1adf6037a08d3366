"""``KDTree``'s interface: shapes, conventions, accepted input and refusals."""

import copy
import pickle

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

from fastkd import KDTree, cKDTree
from fastkd._storage import pickles

DATA = np.random.default_rng(0).integers(0, 100, (200, 3)).astype(np.float64)
QUERIES = DATA[:24] + 1


@pytest.fixture(scope="module")
def tree():
    return KDTree(DATA)


@pytest.mark.parametrize("batch", [(), (1,), (0,), (24,), (2, 3, 4), (2, 0)])
@pytest.mark.parametrize(
    ("k", "tail"), [(1, ()), (3, (3,)), (2.0, (2,)), ([1], (1,)), (300, (300,))]
)
def test_query_shapes(tree, batch, k, tail):
    distances, indices = tree.query(np.ones((*batch, 3)), k)
    assert np.shape(distances) == np.shape(indices) == batch + tail
    assert (np.asarray(distances).dtype, np.asarray(indices).dtype) == (np.float64, np.intp)


def test_one_point_and_one_neighbour_give_scalars(tree):
    distance, index = tree.query(DATA[7])
    assert isinstance(distance, float)
    assert isinstance(index, np.intp)
    assert (distance, index) == (0, 7)
    assert KDTree([[0], [1]]).query(0.75) == (0.25, 1)


def test_ranks_come_in_any_order_and_may_pass_the_last_row(tree):
    expected = [part[:, [4, 0, 4, 200]] for part in oracle.nearest(DATA, QUERIES, 201)]
    oracle.assert_same(tree.query(QUERIES, [5, 1, 5, 10**12]), expected)


def test_ball_shapes(tree):
    assert tree.query_ball_point(DATA[7], 0) == [7]
    assert tree.query_ball_point(DATA[7], 0, return_length=True) == 1
    lists = tree.query_ball_point(DATA[:6].reshape(2, 3, 3), [[0], [-1]])
    assert (lists.shape, lists.dtype) == ((2, 3), object)
    assert lists.tolist() == [[[0], [1], [2]], [[], [], []]]
    assert tree.query_ball_point(np.empty((0, 3)), 1).shape == (0,)
    assert tree.query_within(DATA[7], np.inf).indptr.tolist() == [0, 200]


def test_attributes():
    tree = cKDTree(DATA.astype(np.float32), 16, boxsize=[50, 0, 200])
    wrapped = oracle.wrap(DATA, [50, 0, 200])
    assert (tree.n, tree.m, tree.leafsize, tree.boxsize.tolist()) == (200, 3, 16, [50, 0, 200])
    assert_array_equal(tree.data, wrapped)
    oracle.assert_same((tree.mins, tree.maxes), (wrapped.min(axis=0), wrapped.max(axis=0)))
    assert not tree.data.flags.writeable
    assert KDTree(DATA.astype(np.float32), boxsize=100).data.dtype == np.float64


@pytest.mark.parametrize("kind", ["dok_matrix", "coo_matrix", "dok_array", "coo_array"])
def test_sparse_matrices_store_zero_distances(tree, kind):
    sparse = pytest.importorskip("scipy.sparse")
    matrix = KDTree(DATA[:30]).sparse_distance_matrix(tree, 20, output_type=kind)
    every = oracle.distances(DATA, DATA[:30])
    assert type(matrix) is getattr(sparse, kind)
    assert matrix.nnz == (every <= 20).sum()
    assert_array_equal(matrix.toarray(), np.where(every <= 20, every, 0))


def test_a_dok_matrix_is_filled_where_scipy_ignores_merging(tree, monkeypatch):
    sparse = pytest.importorskip("scipy.sparse")
    monkeypatch.setattr(sparse.dok_matrix, "__ior__", lambda matrix, entries: matrix)
    assert tree.sparse_distance_matrix(tree, 9).nnz == tree.count_neighbors(tree, 9)


@pytest.mark.parametrize("point", [[1, 2.5, True], (np.float64(7), np.float32(0.1), 2**70)])
def test_a_point_may_be_a_sequence_of_any_numbers(tree, point):
    expected = oracle.nearest(DATA, [point], 3)
    oracle.assert_same(tree.query(point, np.int8(3)), [part[0] for part in expected])


def test_a_long_point_as_a_list():
    assert KDTree(np.eye(50)).query(np.eye(50)[44].tolist()) == (0, 44)


def test_distances_as_a_dict():
    found = KDTree([[0], [3]]).sparse_distance_matrix(KDTree([[0], [2]]), 2, output_type="dict")
    assert found == {(0, 0): 0, (0, 1): 2, (1, 1): 1}


def test_count_types(tree):
    assert type(tree.count_neighbors(tree, 0)) is int
    assert tree.count_neighbors(tree, np.inf, weights=np.full(200, 0.5)) == 100.0**2
    assert tree.count_neighbors(tree, []).shape == (0,)


def test_counts_add_up_over_chunks(tree):
    radii = np.linspace(0, 180, 12_000)
    expected = np.searchsorted(np.sort(oracle.distances(DATA, DATA), None), radii, "right")
    assert_array_equal(tree.count_neighbors(tree, radii), expected)


def test_a_mask_of_zeros_and_ones(tree):
    assert tree.query(DATA[0], mask=(np.arange(200) != 9).astype(np.uint8))[1] == 9


REFUSALS = [
    (lambda tree: KDTree([1, 2, 3]), "Expected 2D array"),
    (lambda tree: KDTree(np.empty((3, 0))), "0 feature"),
    (lambda tree: KDTree(DATA, leafsize=0), "leafsize"),
    (lambda tree: KDTree(DATA, boxsize=-1), "boxsize"),
    (lambda tree: KDTree(DATA, boxsize=np.nan), "boxsize"),
    (lambda tree: KDTree(DATA, boxsize=[1, 2]), "boxsize"),
    (lambda tree: KDTree([[0, 0], [np.inf, 0]], boxsize=1), "row 1"),
    (lambda tree: tree.query([1, 2]), "length 3"),
    (lambda tree: tree.query([1, 2, 10**400]), "not a real number"),
    (lambda tree: tree.query([1, 2, np.inf]), "finite"),
    (lambda tree: tree.query([1, 2, None]), "NaN"),
    (lambda tree: tree.query_ball_point(DATA[0], 10**400), "not a real number"),
    (lambda tree: tree.query(DATA.ravel()), "length 3"),
    (lambda tree: tree.query(DATA[0], 0), "k must"),
    (lambda tree: tree.query(DATA[0], [1, 0]), "k must"),
    (lambda tree: tree.query(DATA[0], []), "k must"),
    (lambda tree: tree.query(DATA[0], 1.5), "k must"),
    (lambda tree: tree.query(DATA[0], 10**30), "k must"),
    (lambda tree: tree.query(DATA[0], p=0.5), "p must"),
    (lambda tree: tree.query(DATA[0], p=np.nan), "p must"),
    (lambda tree: tree.query(DATA[0], eps=-1), "eps"),
    (lambda tree: tree.query(DATA[0], distance_upper_bound=np.nan), "distance_upper_bound"),
    (lambda tree: tree.query(DATA[0], workers=0), "workers"),
    (lambda tree: tree.query(DATA[0], mask=[True]), "mask"),
    (lambda tree: tree.query(DATA[0], mask=np.arange(200)), "mask must be boolean"),
    (lambda tree: tree.query_self([1, 2]), "k must"),
    (lambda tree: tree.query_within(DATA, np.nan), "r must"),
    (lambda tree: tree.query_within(DATA, [1, 2]), "one for each query"),
    (lambda tree: tree.query_pairs([1, 2]), "one number"),
    (lambda tree: tree.query_pairs(1, output_type="list"), "'set', 'ndarray'"),
    (lambda tree: tree.query_ball_tree(DATA, 1), "fastkd.KDTree"),
    (lambda tree: tree.query_ball_tree(KDTree([[0]]), 1), "dimensionality"),
    (lambda tree: tree.count_neighbors(tree, [[1]]), "r must"),
    (lambda tree: tree.count_neighbors(tree, [2, 1], cumulative=False), "non-decreasing"),
    (lambda tree: tree.count_neighbors(KDTree(DATA), 1, weights=np.ones(200)), "tuple"),
    (lambda tree: tree.count_neighbors(tree, 1, weights=np.ones(3)), "each of 200"),
    (lambda tree: tree.count_neighbors(tree, 1, weights=np.full(200, np.nan)), "NaN"),
    (lambda tree: tree.sparse_distance_matrix(tree, 1, output_type="csr"), "dok_matrix"),
]


@pytest.mark.parametrize(("call", "message"), REFUSALS)
def test_a_refusal_names_its_cause_and_changes_nothing(tree, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(tree)
    oracle.assert_same(tree.query(QUERIES, 2), oracle.nearest(DATA, QUERIES, 2))


@pytest.mark.parametrize("boxsize", [None, [50, 0, 70]])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda tree: pickle.loads(pickle.dumps(tree))])
def test_a_copy_gives_the_same_answers(boxsize, clone):
    tree = KDTree(DATA.astype(np.float32), 7, boxsize=boxsize)
    loaded = clone(tree)
    oracle.assert_same(loaded.query_within(QUERIES, 30), tree.query_within(QUERIES, 30))
    assert (loaded.leafsize, loaded.data.dtype) == (7, tree.data.dtype)


def test_a_pickle_holds_the_points_once_and_no_layout():
    tree = KDTree(np.random.default_rng(0).random((5000, 3), np.float32))
    assert len(pickle.dumps(tree)) < tree.data.nbytes / 2 + 500
    assert len(pickle.dumps(tree)) < tree.data.nbytes / 2 + 500, "the cached copy was pickled too"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda state: state | {"fastkd_format": pickles.FORMAT_VERSION + 1}, "format version 3"),
        (lambda state: tuple(state.values()), "damaged"),
        (lambda state: {"fastkd_format": 2, "leafsize": 1}, "damaged.*data"),
        (lambda state: state | {"data": DATA.ravel()}, "2D"),
        (lambda state: state | {"data": DATA * np.nan}, "NaN"),
        (lambda state: state | {"boxsize": np.ones(2)}, "boxsize"),
    ],
)
def test_a_damaged_state_is_refused_and_changes_nothing(damage, message):
    tree = KDTree(DATA)
    with pytest.raises(ValueError, match=message):
        tree.__setstate__(damage(tree.__getstate__()))
    oracle.assert_same(tree.query(QUERIES, 2), oracle.nearest(DATA, QUERIES, 2))
