"""Dask gives the single-machine answers exactly, on threads and on a cluster of processes."""

import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import fastkd

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

from fastkd.dask import (  # noqa: E402
    ShardedKNeighborsClassifier,
    ShardedNearestNeighbors,
    predict,
    predict_proba,
)

# More blocks than one merge takes: uneven, some smaller than k, one empty.
BLOCKS = (700, 3, 1, 0, 250, 6, 500, 2, 38, 400, 100)
rng = np.random.default_rng(0)
# Tenths are inexact, so distances tie after the root whose squares differ before it.
X = rng.integers(6, size=(sum(BLOCKS), 3)) * 0.1
Q = rng.integers(12, size=(300, 3)) * 0.05
LABELS = rng.choice(["ash", "birch", "cedar"], len(X), p=[0.6, 0.3, 0.1])


def sharded(points=X):
    return da.from_array(points, (BLOCKS, 2))


def queries(points=Q):
    return da.from_array(points, ((120, 1, 0, 179), 2))


@pytest.fixture(scope="module")
def cluster():
    # Stop calling a dead worker soon, and wait for its replacement however slow the machine is.
    timeouts = {
        "distributed.comm.timeouts.connect": "5s",
        "distributed.deploy.lost-worker-timeout": "1h",
    }
    with (
        dask.config.set(timeouts),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health checks' port
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    with cluster.as_current(), dask.config.set(scheduler="distributed"):
        yield cluster


def test_shards_on_a_cluster_equal_a_loop_over_the_axes(client):
    squares = sum((Q[:, None, axis] - X[:, axis]) ** 2 for axis in range(3))
    expected = squares.argsort(axis=1, kind="stable")[:, :40]
    assert (np.sqrt(squares).argsort(axis=1, kind="stable")[:, :40] != expected).any()
    model = ShardedNearestNeighbors(40).fit(sharded())
    distances, indices = dask.compute(*model.kneighbors(queries()))
    assert indices.dtype == np.intp
    assert_array_equal(indices, expected)
    assert_array_equal(distances, np.sqrt(np.take_along_axis(squares, expected, axis=1)))


def test_a_sharded_classifier_on_a_cluster(client):
    options = {"weights": lambda d: 1 / (1 + d), "standardize": True, "class_weight": "balanced"}
    weights = np.arange(len(X)) % 3
    single = fastkd.KNeighborsClassifier(9, **options).fit(X, LABELS, weights)
    model = ShardedKNeighborsClassifier(9, **options)
    model.fit(sharded(), da.from_array(LABELS, 333), da.from_array(weights, 500))
    lazy = model.predict(queries()), predict_proba(model, queries())
    assert_equal(dask.compute(*lazy), (single.predict(Q), single.predict_proba(Q)))


def test_each_worker_builds_the_index_once(client, tmp_path):
    class Logged(fastkd.KNeighborsClassifier):
        def __setstate__(self, state):
            super().__setstate__(state)
            with open(tmp_path / str(os.getpid()), "a") as log:
                log.write("x")

    model = Logged().fit(X, LABELS)
    lazy = predict(model, da.from_array(Q, (5, 3)))
    assert_array_equal(lazy.compute(), model.predict(Q))
    logs = {int(log.name): log.read_text() for log in tmp_path.iterdir()}
    assert set(logs) <= set(client.run(os.getpid).values())
    assert set(logs.values()) == {"x"}


def test_workers_are_lost_in_mid_job(client, tmp_path):
    doomed = set(client.run(os.getpid).values())

    def fatal(distances):
        """Ends each of the first workers at its third vote, with its shards and its answers."""
        with open(tmp_path / str(os.getpid()), "a") as votes:
            votes.write("x")
            if os.getpid() in doomed and votes.tell() >= 3:
                os._exit(1)
        return np.ones_like(distances)

    whole = fastkd.KNeighborsClassifier(7, weights=fatal).fit(X, LABELS)
    split = ShardedKNeighborsClassifier(7, weights=fatal).fit(sharded(), LABELS)
    lazy = da.from_array(Q, (50, 3))
    answers = dask.compute(predict_proba(whole, lazy), split.predict_proba(lazy))
    expected = fastkd.KNeighborsClassifier(7).fit(X, LABELS).predict_proba(Q)
    assert_equal(answers, (expected, expected))
    client.wait_for_workers(2, timeout=300)
    assert doomed - set(client.run(os.getpid).values())


@pytest.mark.parametrize(
    "options",
    [
        *({"metric": name} for name in ("sqeuclidean", "manhattan", "chebyshev", "hamming")),
        *({"metric": name} for name in ("seuclidean", "mahalanobis", "cosine", "correlation")),
        {"metric": "haversine"},
        {"p": 3, "metric_params": {"w": [1, 2, 3]}},
        {"standardize": True, "algorithm": "brute"},
        {"algorithm": "kd_tree", "n_jobs": 2},
    ],
    ids=str,
)
def test_every_metric_is_learned_and_merged_globally(options):
    d = 2 if options.get("metric") == "haversine" else 3
    points = X[np.argsort(X[:, 0], kind="stable"), :d]  # no block resembles the whole
    single = fastkd.NearestNeighbors(n_neighbors=12, **options).fit(points)
    model = ShardedNearestNeighbors(12, **options).fit(sharded(points))
    assert_equal(model.kneighbors(Q[:, :d]), single.kneighbors(Q[:, :d]))


def test_statistics_of_many_slices_equal_those_in_memory():
    points = np.random.default_rng(1).standard_normal((9000, 50), np.float32) + 100
    model = ShardedNearestNeighbors(metric="seuclidean").fit(da.from_array(points, (4001, 50)))
    single = fastkd.NearestNeighbors(metric="seuclidean").fit(points)
    assert_equal(model.kneighbors(points[:20] + 1), single.kneighbors(points[:20] + 1))


@pytest.mark.parametrize("scale", [1e-170, 1e160])
def test_keys_compare_at_any_scale(scale):
    points = X * scale
    points[704:954] = 1  # one block needs no wide arithmetic
    model = ShardedNearestNeighbors(12).fit(sharded(points))
    single = fastkd.NearestNeighbors(n_neighbors=12).fit(points)
    assert_equal(model.kneighbors(Q * scale), single.kneighbors(Q * scale))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan"])
def test_blocks_of_no_data_markers_cost_the_other_rows_nothing(metric):
    points = X.copy()
    points[702:954] = np.finfo(float).max
    model = ShardedNearestNeighbors(12, metric=metric).fit(sharded(points))
    single = fastkd.NearestNeighbors(n_neighbors=12, metric=metric).fit(points)
    assert_equal(model.kneighbors(Q), single.kneighbors(Q))
    for lazy in model.kneighbors(da.from_array(Q[:1]), len(X)):
        with pytest.raises(ValueError, match=r"query row 0 .* overflow"):
            lazy.compute()


def test_training_rows_leave_themselves_out():
    options = {"weights": "distance", "class_k": "proportional"}
    single = fastkd.KNeighborsClassifier(**options).fit(X, LABELS)
    model = ShardedKNeighborsClassifier(**options).fit(da.from_array(X, (900, 3)), LABELS)
    assert_equal(dask.compute(*model.kneighbors()), single.kneighbors())
    assert_array_equal(model.predict(None).compute(), single.predict(None))
    assert model.score(queries(), LABELS[: len(Q)]) == single.score(Q, LABELS[: len(Q)])


TWO_OUTPUTS = np.column_stack([np.arange(len(X)) % 2, np.arange(len(X)) % 5])


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (fastkd.KNeighborsClassifier(), TWO_OUTPUTS),
        (fastkd.KNeighborsRegressor(), TWO_OUTPUTS),
        (fastkd.KNeighborsRegressor(), X[:, 0]),
        (fastkd.KNeighborsClassifierCV([1, 3]), LABELS.astype(object)),
        (fastkd.RadiusNeighborsClassifier(0.06, outlier_label="most_frequent"), LABELS),
        (ShardedKNeighborsClassifier(), TWO_OUTPUTS),
    ],
)
def test_lazy_arrays_have_the_shape_and_dtype_of_their_answers(model, y):
    model.fit(X, y)
    single = model
    if isinstance(model, ShardedKNeighborsClassifier):
        single = fastkd.KNeighborsClassifier().fit(X, y)
    for function in [predict, predict_proba][: 1 + hasattr(model, "predict_proba")]:
        lazy, expected = function(model, queries()), getattr(single, function.__name__)(Q)
        pairs = zip(lazy, expected, strict=True) if type(expected) is list else [(lazy, expected)]
        for array, answer in pairs:
            assert (array.shape, array.dtype) == (answer.shape, answer.dtype)
            assert_array_equal(array.compute(), answer, strict=True)


def test_a_pipeline_predicts():
    pipeline = pytest.importorskip("sklearn.pipeline")
    scaler = pytest.importorskip("sklearn.preprocessing").MinMaxScaler()
    model = pipeline.make_pipeline(scaler, fastkd.KNeighborsClassifier()).fit(X, LABELS)
    assert_array_equal(predict(model, queries()).compute(), model.predict(Q))


@pytest.mark.parametrize("kind", [fastkd.KNeighborsClassifier, ShardedKNeighborsClassifier])
def test_nothing_is_read_before_compute_and_a_later_fit_changes_nothing(kind):
    read = []
    watched = da.from_array(Q, (100, 3)).map_blocks(lambda block: read.append(1) or block, meta=Q)
    model = kind().fit(X, LABELS)
    expected, lazy = model.predict(Q), predict(model, watched)
    model.fit(X, LABELS[::-1])
    assert not read
    assert_array_equal(lazy.compute(), expected)
    assert len(read) == 3


def test_blocks_of_unknown_length():
    kept, asked = X[:, 0] > 0, Q[:, 1] > 0.2
    single = fastkd.KNeighborsClassifier().fit(X[kept], LABELS[kept])
    points, lazy = da.from_array(X, (600, 3)), da.from_array(Q, (100, 3))
    model = ShardedKNeighborsClassifier().fit(points[points[:, 0] > 0], LABELS[kept])
    for estimator in (single, model):
        labels = predict(estimator, lazy[lazy[:, 1] > 0.2]).compute()
        assert_array_equal(labels, single.predict(Q[asked]))


def test_a_pickle_holds_the_rows_and_outlives_the_cluster(client):
    model = ShardedKNeighborsClassifier(metric="seuclidean")
    model.fit(sharded(), LABELS, np.arange(len(X)) % 2)
    saved, expected = pickle.dumps(model), model.predict_proba(Q)
    assert b"distributed" not in saved
    with dask.config.set(scheduler="sync"):
        assert_array_equal(pickle.loads(saved).predict_proba(Q), expected)


def test_bad_input_is_named_and_loses_nothing():
    model = ShardedKNeighborsClassifier().fit(sharded(), LABELS)
    single = fastkd.KNeighborsClassifier().fit(X, LABELS)
    bad_points, bad_queries = X.copy(), Q.copy()
    bad_points[1234, 1] = bad_queries[200, 0] = np.nan
    with pytest.raises(ValueError, match="row 1234"):
        model.fit(sharded(bad_points), LABELS)
    with pytest.raises(ValueError, match="row 1234"):
        ShardedNearestNeighbors(standardize=True).fit(sharded(bad_points))
    with pytest.raises(ValueError, match="row 200"):
        model.predict(queries(bad_queries)).compute()
    with pytest.raises(ValueError, match=r"(?s)row 79.*starts at 121"):
        predict(single, queries(bad_queries)).compute()
    for estimator in (model, single):
        with pytest.raises(ValueError, match="2 features"):
            predict(estimator, queries()[:, :2])
        with pytest.raises(ValueError, match="not fitted"):
            predict(type(estimator)(), queries())
    with pytest.raises(ValueError, match="n_neighbors <= n_samples_fit"):
        model.kneighbors(Q, len(X) + 1)
    with pytest.raises(ValueError, match="precomputed"):
        ShardedNearestNeighbors(metric="precomputed").fit(sharded())
    with pytest.raises(TypeError, match="predict_proba method"):
        predict_proba(fastkd.KNeighborsRegressor().fit(X, X[:, 0]), queries())
    assert_array_equal(model.predict(Q), single.predict(Q))
