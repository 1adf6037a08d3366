"""Values are read in blocks as they would be all at once."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastkd

da = pytest.importorskip("dask.array")

from fastkd.dask import ShardedNearestNeighbors, predict  # noqa: E402

BIG = 1_700_000_000_000_000_000  # float64 is spaced 256 apart here
SECONDS = np.array([[0], [1000], [10**6], [10**7]], "datetime64[s]")


def dask_frame(columns):
    whole = pytest.importorskip("pandas").DataFrame(columns)
    return whole, pytest.importorskip("dask.dataframe").from_pandas(whole, 2)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, "datetime64[ns]", object])
def test_values_that_rounding_would_merge_are_refused_across_shards(dtype):
    X = np.array([[1, BIG], [2, 0], [3, BIG + 1], [4, 5]]).astype(dtype)
    with pytest.raises(ValueError, match=r"column 1.*cannot tell apart"):
        ShardedNearestNeighbors().fit(da.from_array(X, 2))
    harmless = ShardedNearestNeighbors(1).fit(da.from_array(X[:2], 1))
    assert_array_equal(harmless.kneighbors(X[:2])[1], [[0], [1]])


def test_and_among_the_floats_of_a_frame():
    _, X = dask_frame({"x": 0.5, "id": [BIG, 0, BIG + 1, 5]})
    with pytest.raises(ValueError, match=r"column 'id'.*cannot tell apart"):
        ShardedNearestNeighbors().fit(X)


@pytest.mark.parametrize("parameters", [{}, {"standardize": True}, {"metric": "mahalanobis"}])
def test_shards_take_times(parameters):
    expected = fastkd.NearestNeighbors(n_neighbors=2, **parameters).fit(SECONDS).kneighbors(SECONDS)
    model = ShardedNearestNeighbors(2, **parameters).fit(da.from_array(SECONDS, 2))
    assert_array_equal(model.kneighbors(SECONDS), expected)


def test_a_frame_s_unit_of_time_is_checked():
    whole, X = dask_frame({"t": SECONDS[:, 0]})
    with pytest.raises(ValueError, match=r"holds datetime64\[ms\]"):
        ShardedNearestNeighbors(1).fit(X).kneighbors(whole.astype("datetime64[ms]"))
    with pytest.raises(ValueError, match=r"holds datetime64\[ms\]"):
        ShardedNearestNeighbors(1).fit(whole).kneighbors(X.astype("datetime64[ms]"))


def test_shards_take_a_frame_s_missing_values():
    whole, X = dask_frame({"a": pytest.importorskip("pandas").array([1, None, 3, 9]), "b": 1.5})
    expected = fastkd.NearestNeighbors(metric="nan_euclidean").fit(whole).kneighbors(whole, 3)
    model = ShardedNearestNeighbors(3, metric="nan_euclidean").fit(X)
    assert_array_equal(da.compute(*model.kneighbors(X)), expected)


def test_an_error_names_its_row_and_column_in_the_whole_frame():
    _, X = dask_frame({"a": [1.0, 2, 3, np.inf], "b": True})
    with pytest.raises(ValueError, match=r"row 3.*column 'a'"):
        ShardedNearestNeighbors(1).fit(X)


@pytest.mark.parametrize("X", [BIG + np.arange(3)[:, None], np.array([["a"], ["b"], ["c"]])])
def test_a_pipeline_gets_an_array_s_own_values(X):
    encoder = pytest.importorskip("sklearn.preprocessing").OneHotEncoder(handle_unknown="ignore")
    model = pytest.importorskip("sklearn.pipeline").make_pipeline(
        encoder, fastkd.KNeighborsClassifier(1)
    )
    assert_array_equal(predict(model.fit(X, [0, 1, 2]), X).compute(), [0, 1, 2])


def test_gower_gets_a_list_s_text():
    X = [["a", 1.0], ["b", 2.0], ["c", 1.0]]
    model = fastkd.KNeighborsClassifier(1, metric="gower", metric_params={"categorical": [0]})
    assert_array_equal(predict(model.fit(X, [0, 1, 2]), X).compute(), [0, 1, 2])


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 60, reason="a long double is a double here")
def test_long_doubles_that_rounding_would_merge_are_refused_across_shards():
    X = np.array([[1, 1], [2, 0], [3, 1], [4, 5]], np.longdouble)
    X[2, 1] += 2.0**-60
    with pytest.raises(ValueError, match=r"column 1.*cannot tell apart"):
        ShardedNearestNeighbors().fit(da.from_array(X, 2))
