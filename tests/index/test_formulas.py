"""Canberra, Bray-Curtis, weighted Hamming, p < 1, nan_euclidean and Gower on arrays."""

import pickle
from functools import partial

import definitions
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same

from fastkd import KDTree, NearestNeighbors
from fastkd._index.engines import tree

VALUES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "float32": lambda rng, shape: rng.random(shape, np.float32),
    "lattice": lambda rng, shape: rng.integers(-1, 3, shape) * 1.0,
    "half zeros": lambda rng, shape: rng.random(shape) * rng.integers(2, size=shape),
    "offset": lambda rng, shape: 1.7e9 + rng.integers(9, size=shape) / 10,
    "uneven": lambda rng, shape: rng.random(shape) * 10 ** rng.uniform(-30, 30, (shape[0], 1)),
}
NAMES = ["canberra", "braycurtis", "hamming", "p=0.5", "p=0.3", "nan_euclidean", "gower"]


def setting(name, w):
    """An estimator's parameters, the definition, and the error that its powers allow."""
    if name.startswith("p="):
        p = float(name[2:])
        return {"p": p, "metric_params": {"w": w}}, partial(definitions.minkowski, p=p, w=w), 1e-13
    params = {"hamming": {"w": w}, "gower": {"categorical": np.flatnonzero(w > 2)}}.get(name, {})
    return (
        {"metric": name, "metric_params": params},
        partial(getattr(definitions, name), **params),
        0,
    )


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**32),
    values=st.sampled_from(sorted(VALUES)),
    n_rows=st.sampled_from([1, 33, 300, 1300]),
    dims=st.sampled_from([1, 2, 3, 17]),
    algorithm=st.sampled_from(["kd_tree", "brute"]),
)
def test_answers_equal_the_definition(isa, name, seed, values, n_rows, dims, algorithm):
    rng = np.random.default_rng(seed)
    both = VALUES[values](rng, (n_rows + 6, dims))
    both[rng.integers(n_rows)], both[-1], both[-2], both[-3] = 0, 0, both[0], -both[0]
    if name in ("nan_euclidean", "gower"):
        both[rng.random(both.shape) < rng.choice([0, 0.1, 0.7])] = np.nan
        both[[rng.integers(n_rows), -4]] = np.nan
    w = rng.integers(4, size=dims) + 0.1 * (np.arange(dims) == 0)
    parameters, definition, rtol = setting(name, w)
    X, Q = both[:n_rows], both[n_rows:]
    model = pickle.loads(pickle.dumps(NearestNeighbors(algorithm=algorithm, **parameters).fit(X)))
    keys = definitions.nan_squares(X, Q) if name == "nan_euclidean" else None
    definitions.check_model(model, Q, definition(X, Q), rtol=rtol, keys=keys)


def test_the_definitions_are_scipys_and_scikit_learns():
    cdist = pytest.importorskip("scipy.spatial.distance").cdist
    pairwise = pytest.importorskip("sklearn.metrics.pairwise")
    rng = np.random.default_rng(0)
    X, w = rng.integers(-2, 5, (40, 7)) / 3, rng.random(7)
    for name, params in ("canberra", {}), ("hamming", {"w": w}), ("minkowski", {"p": 0.3, "w": w}):
        ours = getattr(definitions, name)(X, X, **params)
        np.testing.assert_allclose(ours, cdist(X, X, name, **params), 1e-13)
    np.testing.assert_allclose(definitions.braycurtis(X, X), cdist(X, X, "braycurtis"), 1e-13)
    X[rng.random(X.shape) < 0.5] = np.nan
    theirs = np.nan_to_num(pairwise.nan_euclidean_distances(X, X.copy()), nan=np.inf)
    np.testing.assert_allclose(definitions.nan_euclidean(X, X), theirs, 1e-9, 1e-7)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**-530, 2.0**510, 2.0**1016])
@pytest.mark.parametrize("name", ["canberra", "braycurtis", "nan_euclidean", "gower"])
def test_any_uniform_scale(isa, name, scale, algorithm):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 30, (150, 12)) * (8.0 if name in ("canberra", "braycurtis") else 1.0)
    if name in ("nan_euclidean", "gower"):
        X[rng.random(X.shape) < 0.2] = np.nan
    model = NearestNeighbors(metric=name, algorithm=algorithm)
    distances, rows = model.fit(X).kneighbors(X[:9])
    expected = distances * scale if name == "nan_euclidean" else distances
    assert_same(model.fit(X * scale).kneighbors(X[:9] * scale), (expected, rows))


@pytest.mark.parametrize(
    "parameters", [{"metric": n} for n in NAMES[:2] + NAMES[5:6]] + [{"p": 0.5}]
)
@pytest.mark.parametrize("marker", [1e-200, -1.7976931348623157e308])
def test_one_extreme_row_changes_no_other_answer(parameters, marker):
    X = np.random.default_rng(0).uniform(5, 6, (100, 3))
    expected = NearestNeighbors(**parameters).fit(X).kneighbors(X)
    assert_same(NearestNeighbors(**parameters).fit([*X, [marker] * 3]).kneighbors(X), expected)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("k", [1, 5, 70])
def test_squares_that_overflow_only_on_the_way_to_their_mean(isa, k, algorithm):
    rng = np.random.default_rng(0)
    X, Q, scale = rng.uniform(0.3, 0.4, (200, 6)), np.zeros((1, 6)), 2.0**512
    X[rng.random(X.shape) < 0.1] = np.nan
    keys = definitions.nan_squares(X, Q)[0]
    rows = keys.argsort(kind="stable")[:k]
    distances = np.sqrt(keys[rows]) * scale
    model = NearestNeighbors(metric="nan_euclidean", algorithm=algorithm).fit(X * scale)
    assert_same(model.kneighbors(Q, k), (distances[None], rows[None]))
    assert sorted(model.radius_neighbors(Q, distances[-1])[1][0]) == sorted(rows)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("name", ["gower", "p=0.5", "p=0.3"])
def test_gaps_that_overflow_although_their_terms_do_not(isa, name, algorithm):
    rng = np.random.default_rng(0)
    X, Q, scale = rng.uniform(-1.5, 0, (200, 3)), rng.uniform(1, 1.9, (9, 3)), 2.0**1023
    X[:, 1:], Q[:, 1:] = X[:, 1:] / 4, Q[:, 1:] / 4
    parameters, definition, _ = setting(name, np.array([0.01, 0.1, 0.1]))
    matrix = definition(X, Q)
    model = NearestNeighbors(n_neighbors=20, algorithm=algorithm, **parameters).fit(X * scale)
    distances, rows = model.kneighbors(Q * scale)
    np.testing.assert_array_equal(rows, matrix.argsort(axis=1)[:, :20])
    expected = np.sort(matrix, axis=1)[:, :20] * (1 if name == "gower" else scale)
    np.testing.assert_allclose(distances, expected, 1e-12)


def test_without_gaps_nan_euclidean_is_euclidean_to_the_bit():
    X = np.random.default_rng(0).random((200, 7)) + 1.7e9
    answers = [
        NearestNeighbors(metric=name).fit(X).kneighbors() for name in ("nan_euclidean", "l2")
    ]
    assert_same(*answers)


def test_a_small_power_takes_standardized_columns():
    X = np.random.default_rng(0).random((80, 3)) * [1, 1e3, 1e-3]
    model = NearestNeighbors(p=0.7, standardize=True).fit(X)
    scaled = X / X.std(axis=0)
    definitions.check_model(
        model, X[:5], definitions.minkowski(scaled, scaled[:5], 0.7), rtol=1e-11
    )
    assert (model.effective_metric_, model.effective_metric_params_["p"]) == ("minkowski", 0.7)


@pytest.mark.parametrize("name", NAMES)
def test_bad_values_are_refused_with_their_row(name):
    model = NearestNeighbors(n_neighbors=1, **setting(name, np.ones(2))[0])
    takes_missing = name in ("nan_euclidean", "gower")
    for bad in [np.inf] if takes_missing else [np.inf, np.nan]:
        message = r"infinity.*row 1" + ("" if takes_missing else r".*'nan_euclidean' or 'gower'")
        with pytest.raises(ValueError, match=message):
            model.fit([[0, 1], [1, bad]])
        with pytest.raises(ValueError, match=message):
            model.fit([[0, 1], [1, 2]]).kneighbors([[0, 1], [1, bad]])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"p": 0}, "greater than 0"),
        ({"metric": "hamming", "metric_params": {"w": [0, 0]}}, "positive entry"),
        ({"metric": "hamming", "metric_params": {"w": [1, -1]}}, "negative"),
        ({"metric": "hamming", "metric_params": {"w": [1, 1], "packed": True}}, "no w for packed"),
        ({"metric": "weighted hamming"}, "not valid"),
        ({"metric": "canberra", "standardize": True}, "standardize"),
        ({"metric": "gower", "metric_params": {"categorical": [2]}}, "not a column"),
        ({"metric": "gower"}, "range of column 1 of X overflows"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        NearestNeighbors(**parameters).fit([[0, 1e308], [1, -1e308]])


def test_the_tree_still_refuses_a_small_power():
    with pytest.raises(ValueError, match="at least 1"):
        KDTree([[0]]).query([0], p=0.5)


@pytest.mark.parametrize("name", ["nan_euclidean", "gower"])
def test_boxes_in_which_no_row_has_some_columns(isa, name):
    """Such a box shares fewer columns with a query, or none, which raises its bound."""
    rng = np.random.default_rng(0)
    both = rng.integers(50, size=(5020, 4)) / 7
    both[rng.choice(np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 1], [1] * 4], bool), 5020)] = (
        np.nan
    )
    X, Q = both[:5000], np.vstack([both[5000:], rng.random((5, 4))])
    model = NearestNeighbors(algorithm="kd_tree", metric=name).fit(X)
    keys = definitions.nan_squares(X, Q) if name == "nan_euclidean" else None
    definitions.check_model(model, Q, getattr(definitions, name)(X, Q), rtol=0, keys=keys)


@pytest.mark.parametrize("name", NAMES)
def test_a_large_batch_is_taken_in_another_order_to_the_same_answer(monkeypatch, name):
    rng = np.random.default_rng(0)
    X, Q, groups = rng.random((1500, 3)), rng.random((40_000, 3)), rng.integers(9, size=1500)
    if name in ("nan_euclidean", "gower"):
        Q[rng.random(Q.shape) < 0.1] = np.nan
    model = NearestNeighbors(**setting(name, np.array([1, 2, 3]))[0]).fit(X, groups=groups)
    shunned = np.arange(len(Q)) % 9
    expected = model.kneighbors(Q[::50], 2, not_in_group=shunned[::50])
    monkeypatch.setattr(tree, "_CACHED_VALUES", 0)
    assert_same([part[::50] for part in model.kneighbors(Q, 2, not_in_group=shunned)], expected)
    Q[77, 1] = np.inf
    with pytest.raises(ValueError, match="row 77"):
        model.kneighbors(Q)
