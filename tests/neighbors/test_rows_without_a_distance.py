"""Under the metrics that take missing values, a query may have fewer than k neighbours."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastkd

X = np.array([[0, np.nan], [np.nan, 1], [3, np.nan], [np.nan, 2], [np.nan, 4], [np.nan, 5]])
Y = np.array([1, 0, 1, 0, 0, 0])
Q = np.array([[1, np.nan], [np.nan, 0], [np.nan, np.nan]])
ROWS = [[0, 2, 6], [1, 3, 4], [6, 6, 6]]

pytestmark = pytest.mark.parametrize("metric", ["nan_euclidean", "gower"])


@pytest.mark.parametrize("weights", ["uniform", "distance", np.exp])
def test_votes_use_what_there_is(metric, weights):
    for estimator in fastkd.KNeighborsClassifier, fastkd.KNeighborsRegressor:
        model = estimator(3, metric=metric, weights=weights).fit(X, Y)
        assert model.kneighbors(Q)[1].tolist() == ROWS
        assert model.predict(Q[:2]).tolist() == [1, 0]
        with pytest.raises(ValueError, match="Query 2 has no neighbour"):
            model.predict(Q)


def test_graphs_leave_the_entries_out(metric):
    pytest.importorskip("scipy")
    graph = fastkd.KNeighborsTransformer(n_neighbors=2, metric=metric).fit(X).transform(Q)
    assert (graph.indptr.tolist(), graph.indices.tolist()) == ([0, 2, 5, 5], [0, 2, 1, 3, 4])


def test_what_needs_every_neighbour_refuses(metric):
    for model in (
        fastkd.KNeighborsClassifierCV([2], metric=metric),
        fastkd.KNeighborsRegressorCV([2], cv=2, metric=metric),
        fastkd.EditedNearestNeighbors(2, metric=metric),
    ):
        with pytest.raises(ValueError, match="needs 2 neighbours for every row"):
            model.fit(X, Y)


def test_shards_pad_alike(metric):
    da = pytest.importorskip("dask.array")
    sharded = pytest.importorskip("fastkd.dask").ShardedKNeighborsClassifier(3, metric=metric)
    sharded.fit(da.from_array(X, (2, 2)), Y)
    whole = fastkd.KNeighborsClassifier(3, metric=metric).fit(X, Y)
    assert_array_equal(sharded.kneighbors(Q), whole.kneighbors(Q))
    assert sharded.predict(Q[:2]).tolist() == [1, 0]
