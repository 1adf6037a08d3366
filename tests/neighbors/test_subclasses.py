"""A subclass's own search is used by the methods that build on it, as in scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastkd

rng = np.random.default_rng(0)
X, Q = rng.random((200, 2)), rng.random((3000, 2))
y = (X[:, 0] > 0.5).astype(int)


def mirrored(base):
    """A subclass that looks for neighbours on the other side of the unit square."""

    def kneighbors(self, X=None, n_neighbors=None, return_distance=True):
        return base.kneighbors(self, 1 - X, n_neighbors, return_distance)

    def radius_neighbors(self, X=None, radius=None, return_distance=True, sort_results=False):
        return base.radius_neighbors(self, 1 - X, radius, return_distance, sort_results)

    searches = {f.__name__: f for f in (kneighbors, radius_neighbors) if hasattr(base, f.__name__)}
    return type("Mirrored", (base,), searches)


@pytest.mark.parametrize("n_queries", [1, len(Q)])
@pytest.mark.parametrize("weights", ["uniform", "distance", np.exp])
@pytest.mark.parametrize(
    ("base", "size", "method"),
    [
        (fastkd.KNeighborsClassifier, 5, "predict"),
        (fastkd.KNeighborsClassifier, 5, "predict_proba"),
        (fastkd.KNeighborsRegressor, 5, "predict"),
        (fastkd.KNeighborsClassifierCV, [5], "predict"),
        (fastkd.RadiusNeighborsClassifier, 0.25, "predict"),
        (fastkd.RadiusNeighborsClassifier, 0.25, "predict_proba"),
        (fastkd.RadiusNeighborsRegressor, 0.25, "predict"),
    ],
)
def test_votes_use_the_override(base, size, method, weights, n_queries):
    plain, subclass = (cls(size, weights=weights).fit(X, y) for cls in (base, mirrored(base)))
    queries = Q[:n_queries]
    assert_allclose(getattr(subclass, method)(queries), getattr(plain, method)(1 - queries), 1e-12)


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("method", ["kneighbors_graph", "radius_neighbors_graph"])
def test_graphs_use_the_override(method, mode):
    pytest.importorskip("scipy")
    base = fastkd.NearestNeighbors
    found = getattr(mirrored(base)(radius=0.2).fit(X), method)(Q[:50], mode=mode)
    expected = getattr(base(radius=0.2).fit(X), method)(1 - Q[:50], mode=mode)
    assert_array_equal(found.toarray(), expected.toarray())


def test_transform_uses_the_override():
    pytest.importorskip("scipy")
    base = fastkd.KNeighborsTransformer
    found = mirrored(base)().fit(X).transform(Q[:50])
    assert_array_equal(found.toarray(), base().fit(X).transform(1 - Q[:50]).toarray())


def test_an_override_may_transform_the_columns():
    class FirstColumn(fastkd.KNeighborsRegressor):
        def fit(self, X, y):
            return super().fit(X[:, :1], y)

        def kneighbors(self, X=None, n_neighbors=None, return_distance=True):
            return super().kneighbors(X[:, :1], n_neighbors, return_distance)

    expected = fastkd.KNeighborsRegressor().fit(X[:, :1], y).predict(Q[:, :1])
    assert_allclose(FirstColumn().fit(X, y).predict(Q), expected, 1e-12)
