"""The inner product against a NumPy loop, to the last bit, on rows that could mislead a screen."""

import pickle

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scan_jobs import gaussian, jobs
from searching import Index

import fastkd
from fastkd import _core
from fastkd._index.engines import screen_choice
from fastkd._index.request import Filter

LENGTHS = {
    "even": lambda rng, n: np.ones(n),
    "uneven": lambda rng, n: rng.lognormal(0, 0.3, n),
    "wild": lambda rng, n: 10.0 ** rng.uniform(-60, 60, n),
    "some zero": lambda rng, n: rng.random(n) < 0.7,
    "nearly all zero": lambda rng, n: rng.random(n) < 0.003,
    "some denormal": lambda rng, n: np.where((rng.random(n) < 0.9) & (np.arange(n) > 0), 1e-320, 1),
}


def values(points, queries):
    total = np.zeros((len(queries), len(points)))
    for ours, theirs in zip(queries.T.astype(float), points.T.astype(float)):
        total -= np.outer(ours, theirs)
    return total


def assert_exact(index, points, queries, k, hidden=None):
    matrix = values(points, queries)
    if hidden is not None:
        matrix[:, hidden] = np.inf
    order = matrix.argsort(axis=1, kind="stable")
    ranked = np.take_along_axis(matrix, order, axis=1)
    k, rule = min(k, np.isfinite(matrix[0]).sum()), Filter(hidden)
    oracle.assert_same(index.nearest(queries, k, filter=rule), (ranked[:, :k], order[:, :k]))
    for radii in ranked[:, k - 1], np.nextafter(ranked[:, k - 1], -np.inf):
        inside = ranked <= radii[:, None]
        hits = index.within(queries, radii, filter=rule)
        oracle.assert_same(hits[1:], (order[inside], ranked[inside]))


def force(monkeypatch, screen, d):
    monkeypatch.setattr(screen_choice, "worth_encoding", lambda *_: screen != "none")
    monkeypatch.setattr(screen_choice, "worth_refining", lambda *_: screen == "fine" and d >= 8)
    monkeypatch.setattr(
        screen_choice, "worth_projecting", lambda *_: screen == "projected" and d >= 8
    )
    basis = screen_choice.Projection(np.eye(d, 8, dtype=np.float32), np.inf)
    monkeypatch.setattr(screen_choice, "find_projection", lambda *_: basis)


@given(
    jobs(),
    st.sampled_from(list(LENGTHS)),
    st.sampled_from([1, 5, 40]),
    st.sampled_from(["none", "bytes", "bytes", "fine", "projected"]),
    st.booleans(),
)
def test_any_rows_and_lengths(isa, monkeypatch, job, lengths, k, screen, hide):
    points, queries, rng = job
    force(monkeypatch, screen, points.shape[1])
    if lengths != "even":
        points[0] += 1  # the longest row is never so short that the query is refused
        points = points * LENGTHS[lengths](rng, len(points))[:, None].astype(float)
    queries = queries * rng.choice([1, 1, -1, 0], (len(queries), 1)).astype(queries.dtype)
    hidden = (rng.random(len(points)) < 0.5) & (np.arange(len(points)) > 0) if hide else None
    assert_exact(Index(points, "inner_product"), points, queries, k, hidden)


@pytest.mark.parametrize("sign", [1, -1])
def test_rows_whose_products_differ_only_by_rounding(isa, monkeypatch, sign):
    """All rows point one way and have one length, so the margin alone lets them through."""
    force(monkeypatch, "bytes", 50)
    rng = np.random.default_rng(0)
    direction = gaussian(rng, 1, 50)
    points = direction * (1 + 1e-16 * rng.integers(-4, 4, (2000, 50)))
    assert_exact(Index(points, "inner_product"), points, sign * direction * rng.random((9, 1)), 5)


def test_a_query_whose_length_overflows_finds_rows_that_point_away(isa, monkeypatch):
    force(monkeypatch, "fine", 32)  # bytes would clamp the queries to somewhere near the rows
    rng = np.random.default_rng(0)
    points, queries = rng.random((5000, 32)) * 2.0**-40, rng.uniform(-1, -0.5, (9, 32)) * 2.0**1023
    assert_exact(Index(points, "inner_product"), points, queries, 3)


def test_short_rows_are_never_visited(monkeypatch):
    force(monkeypatch, "bytes", 32)
    rng = np.random.default_rng(0)
    points, queries = (
        gaussian(rng, 30_000, 32) * rng.lognormal(0, 1, (30_000, 1)),
        gaussian(rng, 24, 32),
    )
    index = Index(points, "inner_product")
    assert_exact(index, points, queries, 5)
    scan = index.engine
    screen = scan.screens._built[fastkd._core.L2].plain
    assert (
        screen_choice.work(scan._rows, screen, queries, 5, index.metric.kernel)
        < 0.012 * 24 * points.size
    )


@pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "ball_tree", "brute"])
@pytest.mark.parametrize(("dtype", "d"), [("int8", 40), ("float16", 40), ("float64", 2)])
def test_the_estimators_report_minus_the_product(algorithm, dtype, d):
    X = np.random.default_rng(0).integers(-2, 3, (300, d)).astype(dtype)
    matrix = values(X, X)
    model = fastkd.NearestNeighbors(radius=-3.0, metric="inner_product", algorithm=algorithm).fit(X)
    model = pickle.loads(pickle.dumps(model))
    for found, row in zip(model.radius_neighbors(X[:9])[1], matrix):
        np.testing.assert_array_equal(np.sort(found), np.flatnonzero(row <= -3))
    np.fill_diagonal(matrix, np.inf)
    distances, indices = model.kneighbors()
    np.testing.assert_array_equal(indices, matrix.argsort(axis=1, kind="stable")[:, :5])
    np.testing.assert_array_equal(distances, np.sort(matrix, axis=1)[:, :5])


@pytest.mark.parametrize("d", [3, 20])
def test_standardizing_moves_no_origin(d):
    X = gaussian(np.random.default_rng(0), 300, d) * np.arange(1, d + 1) + 1e6
    model = fastkd.NearestNeighbors(metric="inner_product", standardize=True).fit(X)
    scaled = X / X.std(axis=0)
    expected = np.sort(values(scaled, scaled[:40]), axis=1)[:, :5]
    np.testing.assert_allclose(model.kneighbors(X[:40])[0], expected, rtol=1e-9)


@pytest.mark.parametrize("weights", ["distance", "distance_squared"])
@pytest.mark.parametrize(
    "estimator",
    [fastkd.KNeighborsClassifier, fastkd.RadiusNeighborsRegressor, fastkd.KNeighborsRegressorCV],
)
def test_distance_weights_are_refused(estimator, weights):
    X, y = gaussian(np.random.default_rng(0), 60, 4), np.arange(60) % 2
    with pytest.raises(ValueError, match="negative"):
        estimator(metric="inner_product", weights=weights).fit(X, y)
    if estimator is not fastkd.KNeighborsRegressorCV:
        model = estimator(metric="inner_product").fit(X, y).set_params(weights=weights)
        with pytest.raises(ValueError, match="negative"):
            model.predict(X)


def test_a_weights_function_sees_the_negative_distances():
    X, y = [[2.0], [1.0], [-1.0]], [10.0, 20.0, 99.0]
    model = fastkd.KNeighborsRegressor(2, metric="inner_product", weights=np.negative).fit(X, y)
    assert model.predict([[3.0]]) == pytest.approx((6 * 10 + 3 * 20) / 9)


def test_only_this_metric_takes_a_negative_radius():
    X, y = [[2.0], [1.0], [-1.0]], [10.0, 20.0, 99.0]
    assert (
        fastkd.RadiusNeighborsRegressor(-0.5, metric="inner_product").fit(X, y).predict([[1]]) == 15
    )
    with pytest.raises(ValueError, match="radius"):
        fastkd.RadiusNeighborsRegressor(-0.5).fit(X, y)


@pytest.mark.parametrize("scale", [1e-170, 1e160])
def test_products_beyond_float64_are_refused(scale):
    X = gaussian(np.random.default_rng(0), 50, 4)
    model = fastkd.NearestNeighbors(metric="inner_product").fit(X * scale)
    assert_exact(Index(X * scale, "inner_product"), X * scale, X / scale, 3)
    with pytest.raises(ValueError, match="query row 2"):
        model.kneighbors(X[:3] * [[0], [1], [scale]])
    with pytest.raises(ValueError, match="NaN"):
        model.kneighbors(X[:3] * [[1], [np.nan], [1]])


@pytest.mark.parametrize("k", [1, 10, 100])
@pytest.mark.parametrize("zeros", ["rows", "queries"])
def test_zero_vectors_are_not_measured(isa, monkeypatch, zeros, k):
    force(monkeypatch, "bytes", 16)
    rng = np.random.default_rng(0)
    points, queries = rng.random((50_000, 16)), -rng.random((4, 16))
    points *= rng.random((len(points), 1)) < (0.02 if zeros == "rows" else 1)
    queries *= zeros == "rows"
    index, work, scan = Index(points, "inner_product"), [], _core.scan
    assert_exact(index, points, queries, k, rng.random(len(points)) < 0.3)
    monkeypatch.setattr(_core, "scan", lambda *arguments: work.append(scan(*arguments)))
    monkeypatch.setattr(screen_choice, "trial_work", lambda *_: 0)
    index.nearest(queries, k)
    assert 0 < sum(work) < len(queries) * points.size / 10
