"""Kernel densities equal their definition, at any scale and however they are asked for."""

import densities
import numpy as np
import oracle
import pytest
from combinations import METRICS
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import KernelDensity, _core
from fastkd._index.engines import tree

KERNELS = list(densities.LOG_KERNELS)
rng = np.random.default_rng(0)
X = np.r_[rng.normal(size=(2000, 3)), rng.normal(4, 0.05, (300, 3))]
Q = np.r_[X[:5], rng.normal(size=(20, 3)) * 2, X[-5:] + 0.01]
WEIGHTS = rng.integers(4, size=len(X)) * 1.5
SQUARED = "sqeuclidean"  # in place of a p. It is no norm, so it is not summed in a tree.


def metric_of(p):
    return {"metric": p} if p == SQUARED else {"metric": "minkowski", "metric_params": {"p": p}}


def distances_of(X, Q, p):
    return oracle.keys(X, Q) if p == SQUARED else oracle.distances(X, Q, p)


def check(X, Q, kernel, bandwidth, weights=None, p=2, distances=None, tolerance=1e-12, **options):
    options = options or metric_of(p)
    model = KernelDensity(kernel=kernel, bandwidth=bandwidth, **options).fit(X, None, weights)
    distances = distances_of(X, Q, p) if distances is None else distances
    expected = densities.log_densities(distances, X.shape[1], kernel, bandwidth, weights)
    assert_allclose(model.score_samples(Q), expected, rtol=1e-14, atol=tolerance)
    return expected


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("p", [1, 2, np.inf, 3, 1.2, 25, SQUARED])
def test_the_definition(isa, kernel, p):
    check(X, Q, kernel, 0.3, p=p)
    check(X.astype(np.float32), Q, kernel, 3, WEIGHTS, p)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shape", [(1, 1), (31, 2), (33, 4), (257, 40)])
def test_any_shape(kernel, shape):
    rows = np.random.default_rng(1).random(shape)
    check(rows, rows[:9] + 0.01, kernel, 0.4 * shape[1] ** 0.5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_density_integrates_to_one(kernel):
    grid = np.stack(np.meshgrid(*[np.linspace(-4, 4, 201)] * 2), -1).reshape(-1, 2)
    model = KernelDensity(kernel=kernel, bandwidth=0.3 if kernel in KERNELS[:2] else 2.5)
    total = np.exp(model.fit(X[:3, :2] / 3).score_samples(grid)).sum() * 0.04**2
    assert total == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bandwidth", [0.05, 1.2, 4])
def test_on_the_sphere(isa, kernel, bandwidth):
    rows = np.random.default_rng(2).uniform([-1.5, -3], [1.5, 3], (500, 2))
    distances = METRICS["haversine"].distances(rows, rows[:20] + 0.02, None)
    options = {"distances": distances, "tolerance": 1e-11, "metric": "haversine"}
    check(rows, rows[:20] + 0.02, kernel, bandwidth, **options)


@pytest.mark.parametrize("kernel", KERNELS[:2])
@pytest.mark.parametrize("p", [2, 3, SQUARED])
def test_far_from_the_rows(isa, kernel, p):
    assert (np.exp(check(X, Q + 300, kernel, 0.01, WEIGHTS, p)) == 0).all()
    check(X, Q, kernel, 1e-4, WEIGHTS, p, tolerance=1e-9)


def test_where_squares_overflow():
    found = KernelDensity(kernel="exponential").fit([[0.0], [1]]).score_samples([[1e200], [0.5]])
    assert_allclose(found, [-1e200, -0.5 - np.log(2)])
    assert KernelDensity().fit([[0.0]]).score_samples([[1e200]])[0] == -np.inf


@pytest.mark.parametrize("p", [2, 3, SQUARED])
def test_a_distant_heavy_row_outweighs_a_near_light_one(isa, p):
    rows, weights = np.arange(400.0)[:, None], np.full(400, 1e-300)
    weights[[0, 399]] = 1
    check(rows, rows[::7] + 0.3, "gaussian", 2, weights, p)
    check(rows, rows[::7] + 0.3, "exponential", 0.1, weights * 1e300, p)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_any_scale(kernel, scale):
    check(X * scale, Q * scale, kernel, scale, distances=oracle.distances(X, Q) * scale)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_marker_row_only_takes_its_share(kernel):
    model = KernelDensity(kernel=kernel)
    expected = model.fit(X[:99]).score_samples(Q) + np.log(0.99)
    assert_allclose(model.fit(np.r_[X[:99], [[1e308, -1e308, 0]]]).score_samples(Q), expected)


@pytest.mark.parametrize("p", [1, 2, np.inf, 3])
def test_a_row_at_the_bandwidth_is_outside(isa, p):
    lattice = np.indices((20, 20)).reshape(2, -1).T / 10
    for bandwidth in (
        np.unique(oracle.distances(lattice, lattice[:1], p))[1:30:4] if p != 3 else [1]
    ):
        rows = lattice if p != 3 else lattice[:20]
        check(rows, rows[:1], "tophat", bandwidth, p=p)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("atol", "rtol"), [(0, 1e-6), (0, 0.3), (1e-3, 0), (1e-5, 1e-2)])
@pytest.mark.parametrize("p", [2, 3, SQUARED])
def test_tolerances_hold(kernel, atol, rtol, p):
    options = {**metric_of(p), "atol": atol, "rtol": rtol}
    model = KernelDensity(kernel=kernel, bandwidth=0.7, **options).fit(X, None, WEIGHTS)
    expected = densities.log_densities(distances_of(X, Q, p), 3, kernel, 0.7, WEIGHTS)
    assert_allclose(np.exp(model.score_samples(Q)), np.exp(expected), rtol + 1e-12, atol)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("rtol", [0, 0.01])
def test_one_answer(isa, kernel, rtol):
    model = KernelDensity(kernel=kernel, bandwidth=0.2, rtol=rtol).fit(X, None, WEIGHTS)
    whole = model.score_samples(X[::4])
    assert_array_equal(np.concatenate([model.score_samples([q]) for q in X[:80:4]]), whole[:20])
    assert_array_equal(
        model.set_params(n_jobs=3).fit(X, None, WEIGHTS).score_samples(X[::4]), whole
    )
    _core.use_isa("portable")
    assert_array_equal(model.fit(X, None, WEIGHTS).score_samples(X[::4]), whole)


@pytest.mark.parametrize(("kernel", "variance"), [("gaussian", 1), ("tophat", 1 / 5)])
@pytest.mark.parametrize("source", [int, np.random.RandomState, np.random.default_rng])
def test_samples_follow_the_density(kernel, variance, source):
    model = KernelDensity(kernel=kernel, bandwidth=2).fit(100 * np.eye(3), None, [0, 1, 3])
    drawn = model.sample(20_000, source(0))
    assert_array_equal(drawn, model.sample(20_000, source(0)))
    rows = drawn.argmax(axis=1)
    assert_allclose(np.bincount(rows) / len(rows), [0, 0.25, 0.75], rtol=0.05)
    assert_allclose((drawn - 100 * np.eye(3)[rows]).var(axis=0), 4 * variance, rtol=0.05)


@pytest.mark.parametrize(
    "parameters",
    [
        {"bandwidth": 0},
        {"bandwidth": np.inf},
        {"bandwidth": np.nan},
        {"bandwidth": "wide"},
        {"kernel": "box"},
        {"atol": -1},
        {"rtol": np.nan},
        {"algorithm": "brute"},
        {"metric": "precomputed"},
        {"metric": "inner_product"},
    ],
)
def test_a_bad_parameter_loses_nothing(parameters):
    model = KernelDensity().fit(X)
    before = model.score_samples(Q)
    with pytest.raises(ValueError, match=f"{next(iter(parameters))}|inner_product"):
        model.set_params(**parameters).fit(Q[:3])
    assert_array_equal(model.set_params(**KernelDensity().get_params()).score_samples(Q), before)


def test_a_bad_query_is_named():
    queries = np.zeros((3000, 3))
    queries[2500, 1] = np.nan
    with pytest.raises(ValueError, match="row 2500"):
        KernelDensity().fit(X[:9]).score_samples(queries)


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_a_rule_for_the_bandwidth_counts_rows_of_any_weight(rule):
    reference = pytest.importorskip("sklearn.neighbors").KernelDensity(bandwidth=rule)
    rows, weights = np.arange(60.0).reshape(20, 3), np.arange(20) % 2
    model = KernelDensity(bandwidth=rule).fit(rows, sample_weight=weights)
    assert model.bandwidth_ == pytest.approx(reference.fit(rows, sample_weight=weights).bandwidth_)


@pytest.mark.parametrize("metric", ["euclidean", "seuclidean"])
@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "linear"])
def test_a_large_batch_is_taken_in_another_order_to_the_same_bits(monkeypatch, kernel, metric):
    model = KernelDensity(kernel=kernel, metric=metric, bandwidth=0.3, rtol=1e-3).fit(X)
    queries = np.r_[X[::3] + 0.01, [[1e200, 0, 0]]]
    expected = model.score_samples(queries)
    monkeypatch.setattr(tree, "_CACHED_VALUES", 0)
    assert_array_equal(model.score_samples(queries), expected)
