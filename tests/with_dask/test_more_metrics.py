"""The metrics with engines of their own give the same answers in Dask as without it."""

import combinations
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastkd

da = pytest.importorskip("dask.array")
lazy = pytest.importorskip("fastkd.dask")

NAMES = ["jaccard", "hamming on bits", "packed dice", "canberra", "braycurtis", "weighted hamming"]
NAMES += ["p=0.4", "nan_euclidean", "gower", "a function"]


@pytest.mark.parametrize("name", NAMES)
def test_shards_and_lazy_predictions(name):
    metric, rng = combinations.METRICS[name], np.random.default_rng(0)
    both = metric.prepare(rng.integers(30, size=(70, metric.widths[-1])) / 10)
    X, Q, y, weights = both[:60], both[60:], np.arange(60) % 3, np.arange(60) % 5
    whole = fastkd.KNeighborsClassifier(**metric.parameters).fit(X, y, weights)
    sharded = lazy.ShardedKNeighborsClassifier(**metric.parameters)
    sharded.fit(da.from_array(X, ((1, 29, 30), -1)), y, weights)
    assert_array_equal(sharded.kneighbors(Q), whole.kneighbors(Q))
    assert_array_equal(da.compute(*sharded.kneighbors()), whole.kneighbors())
    assert_array_equal(lazy.predict(whole, da.from_array(Q, (4, -1))), whole.predict(Q))


def test_gower_predicts_lazily_from_text_but_shards_refuse_it():
    pd, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    X = pd.DataFrame({"town": list("abcab") * 4, "age": [1, None, 3, 4] * 5})
    y = np.arange(20) % 3
    model = fastkd.KNeighborsClassifier(metric="gower").fit(X, y)
    for queries in X, dd.from_pandas(X, 3):
        assert_array_equal(lazy.predict(model, queries).compute(), model.predict(X))
        with pytest.raises(ValueError, match="takes only numbers"):
            lazy.ShardedKNeighborsClassifier(metric="gower").fit(queries, y)
