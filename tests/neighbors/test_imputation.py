"""``KNNImputer`` against its definition. scikit-learn's own tests of it run in ``peers/``."""

import pickle

import definitions
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import KNNImputer
from fastkd.neighbors import _donors

WEIGHTS = {
    "uniform": np.ones_like,
    "distance": lambda distances: 1 / distances if distances.all() else 1.0 * (distances == 0),
    np.exp2: np.exp2,
}


def imputed(X, Q, k, weights):
    filled, squares = Q.copy(), definitions.nan_squares(X, Q)
    distances = np.sqrt(squares)
    for query, column in zip(*np.nonzero(np.isnan(Q))):
        order = squares[query].argsort(kind="stable")
        donors = order[~np.isnan(X[order, column]) & np.isfinite(distances[query, order])][:k]
        if len(donors):
            shares = WEIGHTS[weights](distances[query, donors])
            filled[query, column] = np.average(X[donors, column], weights=shares)
        else:
            present = X[~np.isnan(X[:, column]), column]
            filled[query, column] = present.mean() if len(present) else 0
    return filled


def with_gaps(rng, n_rows, n_columns):
    rows = rng.integers(4, size=(n_rows, n_columns)) + rng.choice([0, 1]) * rng.random((n_rows, 1))
    return np.where(
        rng.random(rows.shape) < rng.choice([0, 0.1, 0.6, 0.95, 1], n_columns), np.nan, rows
    )


@given(
    seed=st.integers(0, 2**32),
    n_rows=st.sampled_from([1, 12, 300, 1100]),
    k=st.sampled_from([1, 5, 20]),
    weights=st.sampled_from(list(WEIGHTS)),
)
def test_values_equal_the_definition(monkeypatch, seed, n_rows, k, weights):
    monkeypatch.setattr(_donors, "_NEIGHBOURS_PER_CHUNK", 1000)
    both = with_gaps(np.random.default_rng(seed), n_rows + 25, 6)
    X, Q = both[:n_rows], both[n_rows:]
    model = KNNImputer(n_neighbors=k, weights=weights, keep_empty_features=True).fit(X)
    assert_allclose(
        pickle.loads(pickle.dumps(model)).transform(Q), imputed(X, Q, k, weights), 1e-12
    )


@pytest.mark.parametrize("marker", [np.nan, 0, -1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_results_are_scikit_learns(marker, dtype):
    impute = pytest.importorskip("sklearn.impute")
    rng = np.random.default_rng(0)
    X = np.where(rng.random((150, 6)) < [0, 0, 0.2, 1, 0.2, 0.9], marker, rng.random((150, 6)) + 1)
    parameters = {"missing_values": marker, "weights": "distance", "add_indicator": True}
    ours, theirs = (
        kind(**parameters).fit(X.astype(dtype)) for kind in (KNNImputer, impute.KNNImputer)
    )
    found, expected = (model.transform(X.astype(dtype)) for model in (ours, theirs))
    assert found.dtype == expected.dtype
    assert_allclose(found, expected, 1e-4 if dtype is np.float32 else 1e-9)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert_array_equal(ours.indicator_.features_, theirs.indicator_.features_)


def test_the_input_changes_only_without_copy():
    X = np.array([[0, 1], [1, np.nan], [9, 5]])
    model = KNNImputer(n_neighbors=1).fit(X)
    assert model.transform(X)[1, 1] == 1
    assert np.isnan(X[1, 1])
    assert model.set_params(copy=False).transform(X) is X
    assert X[1, 1] == 1
    X[0, 1] = 7
    assert model.transform([[0, np.nan]])[0, 1] == 1


@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({"n_neighbors": 0}, [[1]], "n_neighbors"),
        ({"metric": "euclidean"}, [[1]], "metric"),
        ({"weights": "far"}, [[1]], "weights"),
        ({"missing_values": "?"}, [[1]], "missing_values"),
        ({"missing_values": 0}, [[0], [np.nan]], "NaN.*row 1"),
        ({}, [[1], [np.inf]], "infinity.*row 1"),
    ],
)
def test_refusals(parameters, X, message):
    with pytest.raises(ValueError, match=message):
        KNNImputer(**parameters).fit(X)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_common_checks():
    pytest.importorskip("sklearn.utils.estimator_checks").check_estimator(KNNImputer())


def test_a_gap_whose_donors_weigh_nothing_is_reported_by_its_row():
    X = [[0, 1, 1], [1, None, None], [2, 3, 3], [3, 3, 3], [4, 4, 4], [100, None, 1]]
    with pytest.raises(ValueError, match=r"zero weights.*row 5"):
        KNNImputer(n_neighbors=1, weights=lambda d: d < 5).fit_transform(X)
