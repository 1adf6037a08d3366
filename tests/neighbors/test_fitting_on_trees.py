"""A tree passed to ``fit`` stands for its points, unless that would drop its metric or its box."""

import numpy as np
import oracle
import pytest

import fastkd

X = np.random.default_rng(0).random((50, 2))
ESTIMATORS = [fastkd.NearestNeighbors, fastkd.KNeighborsClassifier, fastkd.RadiusNeighborsRegressor]


def tree(module, name, **parameters):
    return getattr(pytest.importorskip(module), name)(X, **parameters)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("module", "name", "parameters", "cause"),
    [
        ("sklearn.neighbors", "BallTree", {"metric": "manhattan"}, "metric"),
        ("sklearn.neighbors", "BallTree", {"metric": "haversine"}, "metric"),
        ("sklearn.neighbors", "KDTree", {"metric": "chebyshev"}, "metric"),
        ("sklearn.neighbors", "KDTree", {"p": 3}, "metric"),
        ("fastkd.neighbors", "BallTree", {"metric": "haversine"}, "metric"),
        ("fastkd.neighbors", "KDTree", {"p": 3}, "metric"),
        ("scipy.spatial", "KDTree", {"boxsize": 1}, "box"),
        ("scipy.spatial", "cKDTree", {"boxsize": [1, 0]}, "box"),
        ("fastkd", "KDTree", {"boxsize": 1}, "box"),
    ],
)
def test_another_metric_or_a_box_is_refused(estimator, module, name, parameters, cause):
    given = tree(module, name, **parameters)
    with pytest.raises(ValueError, match=cause):
        estimator().fit(given, np.arange(len(X)) % 2)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("sklearn.neighbors", "BallTree"),
        ("sklearn.neighbors", "KDTree"),
        ("fastkd.neighbors", "BallTree"),
        ("fastkd.neighbors", "KDTree"),
        ("scipy.spatial", "KDTree"),
        ("fastkd", "KDTree"),
    ],
)
def test_a_euclidean_tree_stands_for_its_points(module, name):
    model = fastkd.NearestNeighbors().fit(tree(module, name))
    oracle.assert_same(model.kneighbors(X), oracle.nearest(X, X, 5))


@pytest.mark.parametrize(
    "build", [fastkd.KDTree, fastkd.neighbors.BallTree, fastkd.NearestNeighbors().fit]
)
def test_the_unit_of_time_is_kept(build):
    seconds = np.array([[0], [1000], [10**6]], "datetime64[s]")
    model = fastkd.KNeighborsClassifier(1).fit(build(seconds), [0, 1, 2])
    assert model.predict(seconds).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match=r"holds datetime64\[ms\]"):
        model.predict(seconds.astype("datetime64[ms]"))


def test_an_estimator_s_column_names_are_kept():
    rows = pytest.importorskip("pandas").DataFrame(X, columns=["a", "b"])
    model = fastkd.NearestNeighbors().fit(fastkd.NearestNeighbors().fit(rows))
    with pytest.raises(ValueError, match="same order"):
        model.kneighbors(rows[["b", "a"]])
