"""A lazy prediction is what the model would have answered when it was asked."""

import os
import subprocess
import sys

import numpy as np
import pytest
from containers import frame_of_rows
from numpy.testing import assert_allclose, assert_array_equal

import fastkd

da = pytest.importorskip("dask.array")

from fastkd.dask import (  # noqa: E402
    ShardedKNeighborsClassifier,
    ShardedNearestNeighbors,
    predict,
    predict_proba,
)

rng = np.random.default_rng(0)
X, Q = rng.random((2, 120, 3))
y = (X[:, 0] > 0.5).astype(int)


def blocks(points, size=50):
    return da.from_array(points, (size, -1))


def scaled_classifier(*first_steps):
    pipeline = pytest.importorskip("sklearn.pipeline")
    scaler = pytest.importorskip("sklearn.preprocessing").StandardScaler()
    return pipeline.make_pipeline(*first_steps, scaler, fastkd.KNeighborsClassifier())


def nested_classifier():
    pipeline = pytest.importorskip("sklearn.pipeline")
    return pipeline.make_pipeline(scaled_classifier()[:1], fastkd.KNeighborsClassifier())


@pytest.mark.parametrize(
    "make", [fastkd.KNeighborsClassifier, scaled_classifier, nested_classifier]
)
def test_a_later_fit_changes_no_lazy_answer(make):
    model = make().fit(X, y)
    expected = model.predict(Q), model.predict_proba(Q)
    lazy = predict(model, blocks(Q)), predict_proba(model, blocks(Q))
    model.fit(X * [9, 1, 1] + 3, 1 - y)
    for found, answer in zip(da.compute(*lazy), expected):
        assert_array_equal(found, answer)


def test_nor_does_a_later_change_of_parameters():
    model = scaled_classifier().fit(X, y)
    expected, lazy = model.predict_proba(Q), predict_proba(model, blocks(Q))
    model.set_params(kneighborsclassifier__n_neighbors=1)
    assert_array_equal(lazy.compute(), expected)


@pytest.fixture(params=["pandas", "dask"])
def as_given(request):
    """Leaves a pandas frame as it is, or splits it into a Dask frame."""
    if request.param == "pandas":
        return lambda frame: frame
    pytest.importorskip("pyarrow")
    return lambda frame: pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)


@pytest.mark.filterwarnings("error:X does not have valid feature names")
@pytest.mark.parametrize("make", [fastkd.KNeighborsClassifier, scaled_classifier])
def test_a_frame_keeps_its_names(make, as_given):
    model, queries = make().fit(frame_of_rows("pandas", X), y), frame_of_rows("pandas", Q)
    assert_array_equal(predict(model, as_given(queries)).compute(), model.predict(queries))
    shares = predict_proba(model, as_given(queries)).compute()
    assert_array_equal(shares, model.predict_proba(queries))
    with pytest.raises(ValueError, match="same order"):
        predict(model, as_given(queries[["x1", "x0", "x2"]])).compute()


def test_a_pipeline_may_pick_columns_by_name(as_given):
    compose = pytest.importorskip("sklearn.compose")
    model = scaled_classifier(compose.make_column_transformer(("passthrough", ["x0", "x2"])))
    model.fit(frame_of_rows("pandas", X).assign(town="York"), y)
    queries = frame_of_rows("pandas", Q).assign(town="Leeds")[["town", "x2", "x1", "x0"]]
    assert_array_equal(predict(model, as_given(queries)).compute(), model.predict(queries))


def test_a_sharded_fit_takes_a_frame_or_asks_for_a_dask_array(as_given):
    given = as_given(frame_of_rows("pandas", X))
    try:
        model = ShardedKNeighborsClassifier().fit(given, y)
    except (TypeError, ValueError) as refusal:
        assert "Dask array" in str(refusal)
    else:
        expected = fastkd.KNeighborsClassifier().fit(X, y).predict(Q)
        assert_array_equal(np.asarray(model.predict(frame_of_rows("pandas", Q))), expected)


@pytest.mark.parametrize("method", ["predict", "predict_proba", "kneighbors"])
def test_unknown_chunk_sizes_are_answered_or_explained(method):
    ask = getattr(fastkd.KNeighborsClassifier().fit(X, y), method)
    queries = blocks(Q)
    try:
        found = ask(queries[queries[:, 0] > 0.5])
    except ValueError as refusal:
        assert "compute_chunk_sizes" in str(refusal) or "fastkd.dask" in str(refusal)
    else:
        assert_array_equal(found, ask(Q[Q[:, 0] > 0.5]))


def relative(distances):
    return np.exp(-distances / distances.mean())


@pytest.mark.parametrize("size", [7, len(Q)])
def test_a_weights_function_sees_each_row_alone(size):
    model = fastkd.KNeighborsClassifier(weights=relative).fit(X, y)
    expected = np.concatenate([model.predict_proba(query[None]) for query in Q])
    assert_allclose(predict_proba(model, blocks(Q, size)).compute(), expected, 1e-12)
    sharded = ShardedKNeighborsClassifier(weights=relative).fit(blocks(X), y)
    assert_allclose(sharded.predict_proba(blocks(Q, size)).compute(), expected, 1e-12)
    model = fastkd.KNeighborsRegressor(weights=relative).fit(X, y)
    assert_allclose(predict(model, blocks(Q, size)).compute(), expected[:, 1], 1e-12)


@pytest.mark.parametrize(
    "parameters",
    [{"standardize": True}, {"metric": "seuclidean"}, {"metric": "mahalanobis"}],
    ids=str,
)
def test_shards_estimate_nothing_from_a_row_of_weight_zero(parameters):
    expected = fastkd.KNeighborsClassifier(**parameters).fit(X, y).predict_proba(Q)
    model = ShardedKNeighborsClassifier(**parameters)
    model.fit(blocks(np.r_[X, [[-9999, 0, 0]]]), np.r_[y, 0], np.r_[np.ones(len(X)), 0])
    assert_array_equal(model.predict_proba(Q), expected)


def test_shards_refuse_integers_that_rounding_would_merge():
    stamps = 1_700_000_000_000_000_000 + np.arange(10)[:, None]
    with pytest.raises(ValueError, match="column 0"):
        ShardedNearestNeighbors().fit(blocks(stamps, 5)).kneighbors(stamps)


WITH_QUERY_PLANNING = """
import dask.array as da, numpy as np, fastkd.dask
X = np.random.default_rng(0).random((60, 2))
y = (X[:, 0] > 0.5).astype(int)
blocks = da.from_array(X, (25, 2))
model = fastkd.KNeighborsClassifier().fit(X, y)
assert (fastkd.dask.predict(model, blocks).compute() == model.predict(X)).all()
assert (fastkd.dask.predict_proba(model, blocks).compute() == model.predict_proba(X)).all()
sharded = fastkd.dask.ShardedKNeighborsClassifier().fit(blocks, y)
assert (sharded.predict(blocks).compute() == model.predict(X)).all()
assert (sharded.kneighbors()[1].compute() == model.kneighbors()[1]).all()
stamps = 2**60 + 1024 * np.arange(9)[:, None]
sharded = fastkd.dask.ShardedNearestNeighbors(1).fit(da.from_array(stamps, 4))
assert sharded.kneighbors(stamps)[1].ravel().tolist() == list(range(9))
"""


def test_with_query_planning():
    pytest.importorskip("dask", minversion="2025.2")  # with it, 2025.1 fails at its own import
    # Dask reads this setting once, when its arrays are imported.
    env = {**os.environ, "DASK_ARRAY__QUERY_PLANNING": "True"}
    subprocess.run([sys.executable, "-c", WITH_QUERY_PLANNING], env=env, check=True)


def test_an_outlier_detector_is_refused_clearly():
    with pytest.raises(TypeError, match="classifies or regresses"):
        predict(fastkd.LocalOutlierFactor(novelty=True).fit(X), blocks(Q))
