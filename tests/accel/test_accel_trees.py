"""The trees of SciPy and scikit-learn under ``fastkd.accel``: answers, attributes and classes."""

import copy
import pickle
from abc import ABC
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from likeness import assert_alike

import fastkd.accel

neighbors = pytest.importorskip("sklearn.neighbors")
spatial = pytest.importorskip("scipy.spatial")

COMPILED = spatial.cKDTree
rng = np.random.default_rng(0)
X, Q, MANY = rng.random((500, 3)), rng.random((40, 3)), rng.random((3000, 3))
ORIGINAL = "the original code"

scipy_trees = pytest.mark.parametrize("name", ["KDTree", "cKDTree"])
sklearn_trees = pytest.mark.parametrize("name", ["KDTree", "BallTree"])
all_trees = pytest.mark.parametrize(
    ("module", "name"),
    [(spatial, "KDTree"), (spatial, "cKDTree"), (neighbors, "KDTree"), (neighbors, "BallTree")],
)


def nodes(tree):
    if isinstance(tree, COMPILED):
        return tree.size, tree.indices, tree.tree.split, tree.leafsize
    return np.asarray(tree.idx_array), np.asarray(tree.node_bounds), tree.get_arrays()[1]


@scipy_trees
@pytest.mark.parametrize("boxsize", [None, 1])
def test_scipys_searches(both, name, boxsize):
    def job():
        tree, other = (getattr(spatial, name)(rows, boxsize=boxsize) for rows in (X, Q))
        return (
            tree.query(Q[0]),
            tree.query(Q.reshape(4, 10, 3).tolist(), [1, 3], p=1, distance_upper_bound=0.15),
            tree.query(Q.astype(np.float32), 4, workers=-1),
            tree.query_ball_point(Q, 0.2),
            tree.query_ball_point(Q[0], 0.2, return_length=True),
            tree.query_pairs(0.05),
            [sorted(rows) for rows in tree.query_ball_tree(other, 0.1)],
            tree.count_neighbors(other, 0.1),
            tree.count_neighbors(COMPILED(Q, boxsize=boxsize), [0.1, 0.2], cumulative=False),
            tree.sparse_distance_matrix(other, 0.1),
            (tree.n, tree.m, tree.data, tree.maxes, tree.boxsize, tree.leafsize),
        )

    assert_alike(*both(job))


@scipy_trees
@pytest.mark.parametrize(
    "call",
    [
        lambda tree: tree.query(Q, 3, eps=2),
        lambda tree: tree.query_ball_point(Q, -0.2),
        lambda tree: tree.query_ball_tree(type(tree)(Q, boxsize=1), 0.1),
    ],
)
def test_scipy_answers_what_fastkd_would_answer_otherwise(both, name, call):
    assert_alike(*both(lambda: call(getattr(spatial, name)(X)), ORIGINAL))


@sklearn_trees
@pytest.mark.parametrize("options", [{}, {"metric": "chebyshev"}, {"p": 3}])
def test_scikit_learns_searches(both, name, options):
    def job():
        tree = getattr(neighbors, name)(X, 5, **options)
        return (
            tree.query(Q.tolist(), 3),
            tree.query(Q, return_distance=False, dualtree=True),
            tree.query_radius(Q, Q[:, 0] / 3, return_distance=True, sort_results=True),
            [np.sort(rows) for rows in tree.query_radius(Q, 0.1)],
            tree.query_radius(Q, [0.1], count_only=True),
            np.asarray(tree.data),
        )

    assert_alike(*both(job))


@sklearn_trees
@pytest.mark.parametrize("weights", [None, X[:, 0]])
def test_scikit_learns_sums(both, name, weights):
    def job():
        tree = getattr(neighbors, name)(X, sample_weight=weights)
        return (
            tree.kernel_density(Q, 0.2, rtol=0),
            tree.kernel_density(Q, 0.4, "epanechnikov", return_log=True),
            tree.two_point_correlation(Q, [0.2, 0.1], dualtree=True),
        )

    assert_alike(*both(job), rtol=1e-7)


def test_the_cosine_kernel_keeps_scikit_learns_scale(both):
    model = neighbors.KernelDensity(kernel="cosine")
    assert_alike(*both(lambda: model.fit(X[:, :2]).score_samples(Q[:, :2]), ORIGINAL))


@sklearn_trees
def test_a_tree_that_fastkd_refuses_is_the_original(both, name):
    def job():
        tree = getattr(neighbors, name)(X, sample_weight=X[:, 0] - 0.1)
        return tree.query(Q, dualtree=True), nodes(tree)

    assert_alike(*both(job, ORIGINAL))


@all_trees
def test_nodes_are_built_on_first_use_by_any_thread(module, name):
    expected = nodes(getattr(module, name)(X, 7))
    fastkd.accel.install()
    tree = getattr(module, name)(X, 7)
    tree.query(Q)
    assert tree._fastkd_companion.build_original
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(nodes, [tree] * 4):
            assert_alike(found, expected)


@all_trees
def test_a_tree_outlives_uninstall(module, name):
    original = getattr(module, name)(X)
    fastkd.accel.install()
    tree = getattr(module, name)(X)
    query = tree.query
    fastkd.accel.uninstall()
    assert not vars(tree)
    assert_alike(query(Q), original.query(Q))
    for twin in (tree, type(tree)(X), pickle.loads(pickle.dumps(tree)), copy.deepcopy(tree)):
        assert_alike((nodes(twin), twin.query(Q)), (nodes(original), original.query(Q)))


@all_trees
def test_a_loaded_tree_is_accelerated_once_that_pays(places, module, name):
    original = getattr(module, name)(X)
    stored, expected = pickle.dumps(original), original.query(Q)
    fastkd.accel.install(verbose=True)
    tree = pickle.loads(pickle.dumps(getattr(module, name)(X)) if name == "cKDTree" else stored)
    tree.query(Q[:1])
    assert places() == {ORIGINAL}
    assert_alike(tree.query(Q), expected)
    assert places() == {"fastkd"}


@all_trees
def test_a_tree_that_gets_other_rows_forgets_the_old(both, module, name):
    def job():
        first, second = getattr(module, name)(X), getattr(module, name)(X)
        first.__init__(Q)
        second.__setstate__(getattr(module, name)(-X).__getstate__())
        return first.query(Q + 0.01), second.query(Q)

    assert_alike(*both(job))


@scipy_trees
@pytest.mark.parametrize("boxsize", [None, [1, 0, 2]])
@pytest.mark.parametrize("rows", [X, MANY, MANY.astype(np.float32, order="F")])
def test_a_tree_that_has_no_nodes_yet_is_whole_to_compiled_code(name, rows, boxsize):
    def job():
        tree = getattr(spatial, name)(rows, boxsize=boxsize)
        return (
            COMPILED(Q, boxsize=boxsize).count_neighbors(tree, 0.2),
            COMPILED.query(tree, Q, 2),
            (tree.n, tree.m, tree.mins, tree.maxes, tree.boxsize, tree.data),
            (tree.data.flags.writeable, np.shares_memory(tree.data, rows)),
            nodes(tree),
        )

    expected = job()
    fastkd.accel.install()
    assert_alike(job(), expected)


@pytest.mark.parametrize("rows", [X, MANY])
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "finite"), (-np.inf, "finite"), (1, "greater"), (-1, "Negative")],
)
def test_scipy_checks_the_rows(rows, value, message):
    rows = rows.copy()
    rows[100, 1] = value
    fastkd.accel.install()
    with pytest.raises(ValueError, match=message):
        spatial.KDTree(rows, boxsize=1)


@pytest.mark.parametrize("rows", [X, MANY])
def test_copy_data_protects_the_deferred_nodes(rows):
    expected, rows = nodes(spatial.KDTree(rows)), rows.copy()
    fastkd.accel.install()
    tree = spatial.KDTree(rows, copy_data=True)
    rows[:] = 0
    assert_alike(nodes(tree), expected)


def test_isinstance_holds_between_the_old_classes_and_the_new():
    fastkd.accel.install()

    class Subclass(spatial.cKDTree, ABC):
        pass

    for tree in (COMPILED(Q), spatial.cKDTree(Q), spatial.KDTree(Q), Subclass(Q)):
        assert isinstance(tree, COMPILED)
        assert isinstance(tree, spatial.cKDTree)
    assert not isinstance(COMPILED(Q), Subclass)
    assert not isinstance(Q, spatial.cKDTree)
