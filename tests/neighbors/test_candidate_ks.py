"""The values of k that the CV estimators try."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastkd

rng = np.random.default_rng(0)
X = rng.random((100, 2))
y = (X[:, 0] > 0.5).astype(int)
both = pytest.mark.parametrize(
    "estimator", [fastkd.KNeighborsClassifierCV, fastkd.KNeighborsRegressorCV]
)


@both
def test_ks_from_a_generator_serve_a_second_fit(estimator):
    model = estimator(k for k in (5, 1, 3))
    expected = estimator([1, 3, 5]).fit(X, y).cv_scores_
    for _ in range(2):
        assert model.fit(X, y).ks_.tolist() == [1, 3, 5]
        assert_array_equal(model.cv_scores_, expected)


def test_a_best_k_at_the_top_of_the_default_range_is_pointed_out():
    noise = np.random.default_rng(1).normal(size=len(X))
    with pytest.warns(UserWarning, match=r"\bks\b"):
        model = fastkd.KNeighborsRegressorCV().fit(X, noise)
    assert model.n_neighbors_ == model.ks_[-1] == 10

    with warnings.catch_warnings(action="error"):
        assert fastkd.KNeighborsRegressorCV(range(1, 11)).fit(X, noise).n_neighbors_ == 10
        assert fastkd.KNeighborsRegressorCV().fit(X, X[:, 0]).n_neighbors_ < 10
