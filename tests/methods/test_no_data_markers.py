"""One rule tells no-data markers from measurements, wherever a scale is estimated.

A marker has a magnitude of at least 1e9, and lies more than 1e7 typical gaps from its column's
median. It is left out of the estimate, with a warning.
"""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastkd

rng = np.random.default_rng(0)
X, Q = rng.normal(size=(2, 400, 3))
y = (X[:, 0] > 0).astype(int)

# Each estimator, with what shows its estimate and how far one more row may move that.
ESTIMATES = {
    "mahalanobis": (
        lambda: fastkd.NearestNeighbors(metric="mahalanobis"),
        lambda model: model.kneighbors(Q)[0],
        1e-9,
    ),
    "ReliefF": (fastkd.ReliefF, lambda model: model.feature_importances_, 0.01),
    "DANN": (
        fastkd.DANNClassifier,
        lambda model: np.mean(model.predict(Q) == (Q[:, 0] > 0)),
        0.01,
    ),
    "DANNSubspace": (
        lambda: fastkd.DANNSubspace(1),
        lambda model: np.abs(model.components_ / np.linalg.norm(model.components_)),
        0.03,
    ),
}
every_estimate = pytest.mark.parametrize(
    ("estimator", "estimate", "tolerance"), ESTIMATES.values(), ids=ESTIMATES
)


@every_estimate
@pytest.mark.parametrize("marker", [1e9, -2147483648, 1e10, 1e20, 1e30, -3.4e38])
@pytest.mark.parametrize("columns", [[1, 0, 0], [1, 1, 1]], ids=["one column", "whole row"])
def test_a_marker_is_left_out_with_a_warning(estimator, estimate, tolerance, marker, columns):
    expected = estimate(estimator().fit(X, y))
    with pytest.warns(RuntimeWarning, match="marker"):
        model = estimator().fit(np.r_[X, marker * np.array([columns])], [*y, 0])
    assert_allclose(estimate(model), expected, atol=tolerance)


@every_estimate
@pytest.mark.parametrize(
    "rows",
    [X * 1e25, X + 1e12, np.r_[X[1:], [[9e8, 9e8, 0]]], np.r_[X[1:], [[1e6, 1e6, 0]]] * 1e6],
    ids=["large scale", "large offset", "far but small", "large but not far"],
)
def test_other_values_are_measurements(estimator, estimate, tolerance, rows):
    with warnings.catch_warnings(action="error"):
        assert np.isfinite(estimate(estimator().fit(rows, y))).all()
