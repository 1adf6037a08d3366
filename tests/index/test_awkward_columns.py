"""Scaling a column must not cost it its digits, nor hiding rows the others their numbers."""

import pickle

import numpy as np
import oracle
import pytest
from searching import Index

UNIT_SCALES = [
    ("minkowski", {"w": [1, 1]}),
    ("seuclidean", {"V": [1, 1]}),
    ("mahalanobis", {"VI": np.eye(2)}),
]


@pytest.mark.parametrize(("metric", "parameters"), UNIT_SCALES)
@pytest.mark.parametrize("markers", [np.s_[::100], np.s_[::64], np.s_[:20_000]])
def test_no_data_rows_cost_the_others_nothing(metric, parameters, markers):
    rng = np.random.default_rng(0)
    X, Q = rng.random((25_600, 2)), rng.random((20, 2))
    X[markers] = -3.4e38
    distances, indices = Index(X, metric, metric_params=parameters).nearest(Q, 2)
    expected = oracle.nearest(X, Q, 2)
    np.testing.assert_allclose(distances, expected[0], rtol=1e-12)
    np.testing.assert_array_equal(indices, expected[1])


@pytest.mark.parametrize(("metric", "parameters"), UNIT_SCALES)
def test_small_values_keep_their_digits_among_large_ones(metric, parameters):
    X = [[1e-9, 0], [3e-9, 0], *[[1e9, 0]] * 3]
    distances, indices = Index(X, metric, metric_params=parameters).nearest([[2.9e-9, 0]], 1)
    assert (distances.item(), indices.item()) == (pytest.approx(1e-10, rel=1e-9, abs=0), 1)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "seuclidean"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_standardizing_a_timestamp_keeps_its_digits(metric, dtype):
    steps = np.arange(4.0)[:, None]
    X = (dtype(1.7e18) + np.spacing(dtype(1.7e18)) * steps).astype(dtype)
    index = Index(X, metric, standardize=True)
    distances, indices = index.nearest(X[:1], 4)
    np.testing.assert_array_equal(indices, [range(4)])
    np.testing.assert_allclose(distances / distances[0, 1], steps.T)
    np.testing.assert_array_equal(index.data(), X, strict=True)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("share", [0.1, 0.98, 1])
def test_hidden_rows_leave_the_others_their_numbers(algorithm, share):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 5, (200, 3)).astype(np.float32)
    hidden, own = rng.random(len(X)) < share, np.arange(len(X))
    index = pickle.loads(pickle.dumps(Index(X, algorithm=algorithm, hidden=hidden)))
    assert index.algorithm == algorithm
    np.testing.assert_array_equal(index.data(), X, strict=True)
    expected = oracle.nearest(X, X, 7, mask=hidden, own_rows=own)
    oracle.assert_same(index.nearest(X, 7, own_rows=own), expected)
    expected = oracle.within(X, X, 2, mask=hidden, own_rows=own)
    oracle.assert_same(index.within(X, 2, own_rows=own), expected)
    np.testing.assert_array_equal(index.count(X, 2, own_rows=own), np.diff(expected[0]))


def test_a_hidden_row_is_still_checked():
    with pytest.raises(ValueError, match=r"[Rr]ow 1\b"):
        Index([[0], [np.nan], [2]], hidden=[False, True, False])
