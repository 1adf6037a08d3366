"""A subclass's own attributes survive pickling and copying."""

import copy
import pickle

import numpy as np
import oracle
import pytest

import fastkd

X = np.random.default_rng(0).random((30, 2)).astype(np.float32)
every_way = pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))],
    ids=["copy", "deepcopy", "pickle"],
)


class NamedTree(fastkd.KDTree):
    def __init__(self, data, names):
        super().__init__(data, boxsize=1)
        self.names, self._notes = names, {"unit": "m"}


class SlottedTree(fastkd.KDTree):
    __slots__ = ("names",)


class NotedSearch(fastkd.NearestNeighbors):
    def fit(self, X, y=None):
        self.source_, self._notes = "survey", {"unit": "m"}
        return super().fit(X)


@every_way
def test_of_a_tree(duplicate):
    tree = duplicate(NamedTree(X, ["a", "b"]))
    assert (type(tree), tree.names, tree._notes) == (NamedTree, ["a", "b"], {"unit": "m"})
    oracle.assert_same(tree.query(X, 3), oracle.nearest(X, X, 3, boxsize=1))


@every_way
def test_in_slots(duplicate):
    tree = SlottedTree(X)
    tree.names = ["a", "b"]
    assert duplicate(tree).names == ["a", "b"]


@every_way
def test_of_an_estimator(duplicate):
    model = duplicate(NotedSearch().fit(X))
    assert (type(model), model.source_, model._notes) == (NotedSearch, "survey", {"unit": "m"})
    oracle.assert_same(model.kneighbors(X), oracle.nearest(X, X, 5))


def test_a_tree_s_pickle_holds_float32_points_once():
    points = np.random.default_rng(0).random((5000, 3), np.float32)
    tree = NamedTree(points, [])
    assert tree.data.shape == points.shape  # which makes the tree keep a float64 copy
    assert len(pickle.dumps(tree)) < 1.1 * points.nbytes
