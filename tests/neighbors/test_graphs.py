"""The functions that make and sort graphs, and the transformer by radius."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

import fastkd

pytest.importorskip("scipy.sparse")

X = np.random.default_rng(0).integers(5, size=(60, 2))
DISTANCES = oracle.distances(X, X, 1)


@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("given", [X, fastkd.NearestNeighbors(p=1).fit(X)], ids=["rows", "model"])
def test_the_functions(given, mode, include_self):
    has_self = mode == "connectivity" if include_self == "auto" else include_self
    options = {"mode": mode, "p": 1, "include_self": include_self}
    distances, rows = oracle.nearest(X, X, 4, 1, own_rows=None if has_self else np.arange(60))
    graph = fastkd.kneighbors_graph(given, 4, **options)
    assert_array_equal(graph.indices, rows.ravel())
    assert_array_equal(graph.data, distances.ravel() if mode == "distance" else 1)
    graph = fastkd.radius_neighbors_graph(given, 2, **options).tocoo()
    within = (DISTANCES <= 2) & (has_self | ~np.eye(60, dtype=bool))
    assert_array_equal((graph.row, graph.col), within.nonzero())
    assert_array_equal(graph.data, DISTANCES[within] if mode == "distance" else 1)


def test_a_model_with_another_metric_is_refused():
    with pytest.raises(ValueError, match="Got 2 for p"):
        fastkd.kneighbors_graph(fastkd.NearestNeighbors(p=1).fit(X), 3)


def test_sorting_gives_the_transformers_order():
    expected = fastkd.RadiusNeighborsTransformer(radius=3, p=1).fit_transform(X)
    graph = fastkd.radius_neighbors_graph(X, 3, mode="distance", p=1, include_self=True)
    assert graph.has_canonical_format
    with pytest.warns(UserWarning, match="not sorted"):
        assert fastkd.sort_graph_by_row_values(graph) is graph
    oracle.assert_same((graph.data, graph.indices), (expected.data, expected.indices))
    assert fastkd.sort_graph_by_row_values(graph, copy=True) is graph
    assert_array_equal((graph + graph.T).toarray(), 2 * DISTANCES * (DISTANCES <= 3))
    assert not graph.has_sorted_indices
