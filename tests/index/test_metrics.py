"""Each metric against SciPy or scikit-learn, and the rules that hold for all of them."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_same
from searching import Index

from fastkd._index.metrics import moments, transforms
from fastkd._index.metrics.metric import Metric
from fastkd._index.metrics.table import ALIASES, METRICS
from fastkd._index.request import NEAREST, Request
from fastkd._storage.pickles import reporting_damage

cdist = pytest.importorskip("scipy.spatial.distance").cdist

D = 5
_rng = np.random.default_rng(0)
MIXING = _rng.standard_normal((D, D))
COVARIANCE = MIXING.T @ MIXING
WEIGHTS = np.array([0.5, 2.0, 0.0, 1.0, 7.0])

# Our arguments, and cdist's.
SETTINGS = {
    "euclidean": ({}, {}),
    "sqeuclidean": ({}, {}),
    "cityblock": ({}, {}),
    "chebyshev": ({}, {}),
    "minkowski 3": ({"p": 3}, {"p": 3}),
    "minkowski 1 w": ({"p": 1, "metric_params": {"w": WEIGHTS}}, {"p": 1, "w": WEIGHTS}),
    "minkowski 2.5 w": ({"metric_params": {"p": 2.5, "w": WEIGHTS}}, {"p": 2.5, "w": WEIGHTS}),
    "minkowski inf w": (
        {"p": np.inf, "metric_params": {"w": WEIGHTS}},
        {"p": np.inf, "w": WEIGHTS},
    ),
    "seuclidean V": ({"metric_params": {"V": WEIGHTS + 1}}, {"V": WEIGHTS + 1}),
    "mahalanobis VI": ({"metric_params": {"VI": COVARIANCE}}, {"VI": COVARIANCE}),
    "mahalanobis V": ({"metric_params": {"V": COVARIANCE}}, {"VI": np.linalg.inv(COVARIANCE)}),
    "cosine": ({}, {}),
    "correlation": ({}, {}),
    "hamming": ({}, {}),
}
LEARNED = ["seuclidean", "mahalanobis"]
EVERY = [*SETTINGS, *LEARNED, "haversine"]


def sample(setting, n=300, seed=1):
    rng = np.random.default_rng(seed)
    if setting == "haversine":
        return rng.uniform(-1, 1, (n, 2)) * (np.pi / 2, 2 * np.pi)
    if setting == "hamming":
        return rng.integers(0, 3, (n, D)).astype(float)
    return rng.standard_normal((n, D)) @ MIXING + 1


def index_for(setting, X, **options):
    arguments = SETTINGS[setting][0] if setting in SETTINGS else {}
    return Index(X, setting.split()[0], **arguments, **options)


def reference(setting, X, Q):
    if setting == "haversine":
        return pytest.importorskip("sklearn.metrics.pairwise").haversine_distances(Q, X)
    if setting == "seuclidean":
        return cdist(Q, X, setting, V=X.var(axis=0, ddof=1))
    if setting == "mahalanobis":
        return cdist(Q, X, setting, VI=np.linalg.pinv(np.cov(X.T), 1e-12))
    return cdist(Q, X, setting.split()[0], **SETTINGS[setting][1])


def assert_nearest(answer, matrix, rtol=1e-10, atol=1e-14):
    distances, indices = answer
    expected = np.sort(matrix, axis=1)[:, : indices.shape[1]]
    np.testing.assert_allclose(distances, expected, rtol, atol)
    np.testing.assert_allclose(np.take_along_axis(matrix, indices, axis=1), expected, rtol, atol)


@pytest.mark.parametrize("setting", EVERY)
def test_tree_and_scan_agree_with_the_reference_and_each_other(setting, isa):
    X, Q = sample(setting), sample(setting, 40, seed=2)
    tree = index_for(setting, X, algorithm="kd_tree").nearest(Q, 7)
    assert_nearest(tree, reference(setting, X, Q))
    assert_same(index_for(setting, X, algorithm="brute").nearest(Q, 7), tree)


@pytest.mark.parametrize("d", [7, 8, 21, 35])
def test_mixing_axes_sums_in_axis_order(isa, d):
    X = np.random.default_rng(d).standard_normal((103, d))
    metric = Metric.learn(X, "mahalanobis")
    centre, factors, matrix = metric.affine
    expected = sum(np.outer(*pair) for pair in zip(((X - centre) * factors).T, matrix, strict=True))
    np.testing.assert_array_equal(metric.transform.of_queries(X, 1), expected)


@pytest.mark.parametrize("alias", ALIASES)
def test_aliases(alias):
    X = sample(alias)
    assert_same(Index(X, alias, p=3).nearest(X, 3), Index(X, ALIASES[alias], p=3).nearest(X, 3))


@pytest.mark.parametrize("setting", EVERY)
def test_a_row_is_the_same_in_any_batch_and_dtype(setting, monkeypatch):
    X = sample(setting).astype(np.float32)
    index = index_for(setting, X)
    together = index.nearest(X, 4)
    assert not together[0][:, 0].any()
    for row in (0, 17, 299):
        assert_same(index.nearest(X[row : row + 1], 4), [part[row : row + 1] for part in together])
    monkeypatch.setattr(transforms, "_VALUES_PER_BLOCK", 35)
    assert_same(index_for(setting, X.astype(np.float64), workers=2).nearest(X, 4), together)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("setting", EVERY)
def test_radius_agrees_with_reported_distances(setting, algorithm):
    X, Q = sample(setting, 120), sample(setting, 120, seed=2)
    index = index_for(setting, X, algorithm=algorithm)
    distances, indices = index.nearest(Q, len(X))
    on_a_point = distances.diagonal()
    for radius in (on_a_point, np.nextafter(on_a_point, -1), on_a_point[9], 0.0, 1e300, np.inf):
        inside = distances <= np.reshape(radius, (-1, 1))
        indptr = np.append(0, inside.sum(axis=1).cumsum())
        assert_same(index.within(Q, radius), (indptr, indices[inside], distances[inside]))
        np.testing.assert_array_equal(index.count(Q, radius), inside.sum(axis=1))


@pytest.mark.parametrize("setting", EVERY)
def test_pickles_are_plain_and_the_index_owns_its_rows(setting):
    X, Q = sample(setting), sample(setting, 20, seed=2)
    index = index_for(setting, X, hidden=np.arange(len(X)) % 3 == 0)
    answer, original = index.nearest(Q, 5), X.copy()
    X[:] = 0
    content = pickle.dumps(index)
    assert b"fastkd" not in pickle.dumps(index.state())
    loaded = pickle.loads(content)
    assert_same(loaded.nearest(Q, 5), answer)
    np.testing.assert_array_equal(loaded.data(), original)
    assert (answer[1] % 3).all()


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("setting", [s for s in EVERY if s not in ("hamming", "haversine")])
def test_float32_rows_come_back_unchanged(setting, standardize, algorithm):
    X = sample(setting).astype(np.float32)
    X[::3, 1], X[10], X[11], X[12, 0], X[13, 3], X[14, 4] = 0, 0, 7, 1e-44, 1e-12, -3e38
    data = index_for(setting, X, standardize=standardize, algorithm=algorithm).data()
    assert data.dtype == np.float32
    np.testing.assert_array_equal(data, X)


@pytest.mark.parametrize(
    "damage", [{"matrix": np.eye(2)}, {"name": "x"}, {"centre": np.full(D, np.nan)}]
)
def test_a_damaged_metric_is_refused(damage):
    state = Index(sample(""), "mahalanobis").state()
    state["metric"].update(damage)
    with pytest.raises(ValueError, match=r"damaged|shape|NaN"), reporting_damage():
        Index.from_state(state)


@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1e160, 1e300])
@pytest.mark.parametrize("setting", [s for s in EVERY if s not in ("sqeuclidean", "haversine")])
def test_any_uniform_scale(setting, scale):
    X, Q = sample(setting), sample(setting, 20, seed=2)
    unit = 1 if setting in (*LEARNED, "cosine", "correlation", "hamming") else scale
    distances, indices = index_for(setting, X * scale).nearest(Q * scale, 5)
    assert_nearest((distances / unit, indices), reference(setting, X, Q))


@pytest.mark.parametrize("marker", [3.4e38, -np.finfo(float).max])
@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("setting", [s for s in SETTINGS if s not in ("cosine", "hamming")])
def test_a_no_data_marker_costs_the_other_rows_nothing(setting, algorithm, marker):
    X, Q = sample(setting), sample(setting, 20, seed=2)
    index = index_for(setting, np.vstack([X, np.full(D, marker)]), algorithm=algorithm)
    assert_nearest(index.nearest(Q, 5), reference(setting, X, Q))


def test_a_marker_is_left_out_of_an_estimated_covariance():
    X, Q = sample(""), sample("", 20, seed=2)
    with pytest.warns(RuntimeWarning, match="1 row.*left out of the covariance"):
        index = Index(np.vstack([X, np.full(D, -3.4e38)]), "mahalanobis")
    assert_nearest(index.nearest(Q, 5), reference("mahalanobis", X, Q))


def test_a_row_that_overflows_when_scaled_is_refused_only_where_it_matters():
    X = np.array([[0.0], [1.0], [2.0], [1e308]])
    index = Index(X, "seuclidean", metric_params={"V": [0.01]})
    np.testing.assert_allclose(index.nearest([[0.0]], 3)[0], [[0, 10, 20]])
    with pytest.raises(ValueError, match="training row 3 overflows"):
        index.nearest([[1.0]], 4)
    with pytest.raises(ValueError, match="Row 13 of X is too large"):
        index.nearest(X, 1, first_row=10)


@pytest.mark.parametrize("setting", ["seuclidean V", "minkowski 1 w", "mahalanobis VI", *LEARNED])
def test_a_large_offset_costs_no_digits(setting):
    X, Q = sample("") + 1.7e9, sample("", 20, seed=2) + 1.7e9
    assert_nearest(index_for(setting, X).nearest(Q, 5), reference(setting, X - 1.7e9, Q - 1.7e9))


def test_correlation_ignores_a_large_offset():
    X = sample("") + 1.7e9
    expected = reference("correlation", X - 1.7e9, X - 1.7e9)
    assert_nearest(Index(X, "correlation").nearest(X, 5), expected)


def test_mahalanobis_ignores_the_columns_units():
    X, Q, units = sample(""), sample("", 20, seed=2), np.array([1e-150, 1e-9, 1, 1e9, 1e150])
    answer = Index(X * units, "mahalanobis").nearest(Q * units, 5)
    assert_nearest(answer, reference("mahalanobis", X, Q))


@pytest.mark.parametrize("given_as", [None, "V", "VI"])
@pytest.mark.parametrize("defect", ["constant", "collinear", "few rows"])
def test_a_singular_covariance_acts_as_its_pseudo_inverse(defect, given_as):
    X, Q = sample("", 4 if defect == "few rows" else 100), sample("", 20, seed=2)
    if defect != "few rows":
        X[:, 1] = 0.1 if defect == "constant" else 3 * X[:, 0] - X[:, 4]
    V = np.cov((X - X[0]).T)
    params = {given_as: V if given_as == "V" else np.linalg.pinv(V, 1e-12)} if given_as else None
    answer = Index(X, "mahalanobis", metric_params=params).nearest(Q, 3)
    assert_nearest(answer, reference("mahalanobis", X, Q), rtol=1e-8)


@pytest.mark.parametrize("metric", LEARNED)
def test_nothing_varies(metric):
    for n in (1, 3):
        assert_same(Index(np.ones((n, 2)), metric).nearest([[5, 6]], 1), ([[0.0]], [[0]]))


@pytest.mark.parametrize("scale", [1, 1e-170, 1e160])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "correlation"])
def test_standardize_divides_without_centring(metric, scale):
    X, Q = sample("") * [1, 1e4, 1e-4, 1, 1], sample("", 20, seed=2) * [1, 1e4, 1e-4, 1, 1]
    deviations = X.std(axis=0)
    answer = Index(X * scale, metric, standardize=True).nearest(Q * scale, 5)
    assert_nearest(answer, cdist(Q / deviations, X / deviations, metric))


def test_standardize_leaves_a_constant_column():
    X = np.column_stack([np.full(30, 0.1), np.tile([0, 4], 15)])
    assert Index(X, standardize=True).nearest([[3.1, 12]], 1)[0] == pytest.approx(5)


@pytest.mark.parametrize("metric", ["euclidean", *LEARNED, "cosine"])
def test_shards_that_share_a_metric_merge_to_the_same_answer(metric, monkeypatch):
    monkeypatch.setattr(moments, "_VALUES_PER_BLOCK", 1)
    X, Q, k = sample("", 700).round(), sample("", 30, seed=2).round(), 6
    X[5], Q[3] = 0, 0

    def backwards(function, blocks):
        return [pickle.loads(pickle.dumps(function))(block) for block in blocks[::-1]][::-1]

    learned = Metric.learn(X, metric, standardize=True, map_blocks=backwards)
    learned = pickle.loads(pickle.dumps(learned))
    answers = []
    for start, stop in (0, 2), (2, 2), (2, 400), (400, 700):
        shard = Index(X[start:stop], learned)
        indices, distances, keys, *_ = shard.search(Request(NEAREST, Q, k, sort_keys=True))
        assert np.isinf(distances[:, stop - start :]).all()
        answers.append((keys, distances, indices + start))
    keys, distances, indices = map(np.hstack, zip(*answers, strict=True))
    order = np.lexsort((indices, keys))[:, :k]
    merged = [np.take_along_axis(part, order, axis=1) for part in (distances, indices)]
    assert_same(merged, Index(X, metric, standardize=True).nearest(Q, k))


@pytest.mark.parametrize("metric", LEARNED)
def test_statistics_over_many_blocks(metric, monkeypatch):
    monkeypatch.setattr(moments, "_VALUES_PER_BLOCK", 1)
    X, Q = sample("", 1000), sample("", 20, seed=2)
    assert_nearest(Index(X, metric).nearest(Q, 5), reference(metric, X, Q))
    X[777, 2] = np.nan
    with pytest.raises(ValueError, match="row 777"):
        Metric.learn(X, metric)


@given(st.integers(0, 2**32), st.integers(1, 12), st.sampled_from(["kd_tree", "brute"]))
def test_a_zero_vector_is_at_distance_one_from_everything(seed, k, algorithm):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 14))
    # Along the axes every cosine is exact, so the order of ties can be checked too.
    X = np.eye(3)[rng.integers(0, 3, n)] * rng.choice([-2, 0, 0, 3], (n, 1))
    matrix = 1 - np.sign(X) @ np.sign(X).T
    hidden, own_rows = rng.random(n) < 0.2, np.arange(n) if seed % 2 else None
    matrix[:, hidden] = np.inf
    if own_rows is not None:
        np.fill_diagonal(matrix, np.inf)
    matrix = np.hstack([matrix, np.full((n, k), np.inf)])
    rows = np.argsort(matrix, axis=1, kind="stable")
    distances = np.take_along_axis(matrix, rows, axis=1)
    rows[np.isinf(distances)] = n

    index = Index(X, "cosine", algorithm=algorithm, hidden=hidden)
    assert_same(index.nearest(X, k, own_rows=own_rows), (distances[:, :k], rows[:, :k]))
    radii = rng.choice([0, 0.5, 1, 2], n)
    inside = distances <= radii[:, None]
    indptr = np.append(0, inside.sum(axis=1).cumsum())
    assert_same(
        index.within(X, radii, own_rows=own_rows), (indptr, rows[inside], distances[inside])
    )
    by_row = index.within(X, radii, own_rows=own_rows, by_row=True).indices
    np.testing.assert_array_equal(by_row, np.nonzero(matrix <= radii[:, None])[1])
    np.testing.assert_array_equal(index.count(X, radii, own_rows=own_rows), np.diff(indptr))


def test_a_constant_row_is_at_distance_one_under_correlation():
    X = [[0.1, 0.1, 0.1], [1, 2, 4], [-1.7e308, 0, 1.7e308]]
    distances, indices = Index(X, "correlation").nearest([[0.7] * 3, [3, 2, 1]], 3)
    assert indices.tolist() == [[0, 1, 2], [0, 1, 2]]
    assert distances[0].tolist() == [1, 1, 1]
    assert distances[1, 0] == 1
    assert distances[1, 2] == pytest.approx(2)


def test_multiples_of_a_vector_tie_under_cosine():
    X = np.outer([7, 1, 3, 11], [1, 2, 3])
    assert_same(Index(X, "cosine").nearest([[5, 10, 15]], 4), ([[0.0] * 4], [[0, 1, 2, 3]]))


def test_haversine_takes_radians(monkeypatch):
    poles = np.array([[np.pi / 2, 0], [-np.pi / 2, 3]], np.float32)
    index = Index(poles, "haversine")
    np.testing.assert_allclose(index.nearest(poles, 2)[0], [[0, np.pi]] * 2, rtol=1e-7)
    with pytest.raises(ValueError, match=r"Row 1 .* degrees"):
        Index([[0, 0], [48.9, 2.4]], "haversine")
    monkeypatch.setattr(transforms, "_VALUES_PER_BLOCK", 4)
    with pytest.raises(ValueError, match=r"Row 103 .* degrees"):
        index.nearest([[0, 0]] * 3 + [[-1.58, 0]], 1, first_row=100)


@pytest.mark.parametrize("setting", EVERY)
def test_a_bad_row_is_named(setting):
    X = sample(setting, 50)
    index = index_for(setting, X)
    X[7, 1] = np.inf
    with pytest.raises(ValueError, match=r"infinity.*row 7\b"):
        index_for(setting, X)
    for ask in index.nearest, index.within, index.count:
        with pytest.raises(ValueError, match=r"infinity.*row 107\b"):
            ask(X, 1, first_row=100)
        with pytest.raises(ValueError, match="X has 1 features"):
            ask(X[:, :1], 1)
    assert index.nearest(X[:0], 2)[0].shape == (0, 2)
    assert index.within(X[:0], 2).indptr.tolist() == [0]


def test_an_overflowing_distance_names_the_query():
    with pytest.raises(ValueError, match=r"\b101\b"):
        Index([[1e308], [1e308]]).nearest([[1e308], [-1e308]], 1, first_row=100)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "edit"}, ", ".join(name for name in METRICS if " " not in name)),
        ({"metric": 7}, "one of euclidean"),
        ({"metric": "minkowski", "p": 0}, "greater than 0"),
        ({"metric": "minkowski", "p": None}, "needs p"),
        ({"metric": "cosine", "metric_params": {"w": WEIGHTS}}, "takes nothing"),
        ({"metric": "minkowski", "metric_params": {"w": -WEIGHTS}}, "negative"),
        ({"metric": "minkowski", "metric_params": {"w": [1, 2]}}, "shape"),
        ({"metric": "seuclidean", "metric_params": {"V": WEIGHTS * np.nan}}, "V contains NaN"),
        ({"metric": "mahalanobis", "metric_params": {"VI": -np.eye(D)}}, "semi-definite"),
        ({"metric": "mahalanobis", "metric_params": {"V": 2 - np.eye(D)}}, "semi-definite"),
        ({"metric": "mahalanobis", "metric_params": {"V": np.eye(D), "VI": np.eye(D)}}, "not both"),
        ({"metric": "haversine"}, "2 dimensions"),
        ({"metric": "haversine", "standardize": True}, "standardize"),
        ({"metric": "hamming", "standardize": True}, "standardize"),
        ({"metric": "precomputed", "standardize": True}, "standardize"),
        ({"algorithm": "cover_tree"}, "algorithm"),
    ],
)
def test_bad_parameters(arguments, message):
    with pytest.raises(ValueError, match=message):
        Index(np.eye(D), **arguments)
