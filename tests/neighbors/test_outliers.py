"""Local outlier factors equal their definition."""

import densities
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import LocalOutlierFactor

rng = np.random.default_rng(0)
X, Q = rng.standard_t(3, (200, 3)), rng.standard_t(3, (40, 3))


@pytest.mark.parametrize("rows", [X, X.round()], ids=["distinct", "repeated"])
def test_the_definition(isa, rows):
    training = oracle.nearest(rows, rows, 7, own_rows=np.arange(len(rows)))
    model = LocalOutlierFactor(7, novelty=True, contamination=0.1).fit(rows)
    expected = densities.outlier_factors(training, training)
    assert_allclose(-model.negative_outlier_factor_, expected, 1e-13)
    assert model.offset_ == pytest.approx(np.quantile(-expected, 0.1))
    expected = densities.outlier_factors(training, oracle.nearest(rows, Q, 7))
    assert_allclose(-model.score_samples(Q), expected, 1e-13)
    assert_array_equal(model.predict(Q), np.where(-expected < model.offset_, -1, 1))


@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e200])
def test_any_scale(scale):
    expected = LocalOutlierFactor().fit(X).negative_outlier_factor_
    assert_allclose(LocalOutlierFactor().fit(X * scale).negative_outlier_factor_, expected, 1e-4)


def test_a_marker_row_is_an_outlier_and_changes_no_other_factor():
    model = LocalOutlierFactor(contamination=0.001)
    assert model.fit_predict(np.r_[X / 100, [[1e308, 0, 0]]]).tolist() == [1] * 200 + [-1]
    expected = LocalOutlierFactor().fit(X / 100).negative_outlier_factor_
    assert_array_equal(model.negative_outlier_factor_[:-1], expected)


def test_one_answer():
    model, many = LocalOutlierFactor(novelty=True).fit(X), np.tile(Q, (500, 1))
    expected = np.concatenate([model.score_samples([query]) for query in Q])
    assert_array_equal(model.set_params(n_jobs=2).score_samples(many), np.tile(expected, 500))
    assert_array_equal(model.score_samples(None), model.negative_outlier_factor_)


def test_float32_only_rounds_the_result():
    narrow = X.astype(np.float32)
    found, wide = (LocalOutlierFactor().fit(rows) for rows in (narrow, narrow.astype(float)))
    expected = wide.negative_outlier_factor_.astype(np.float32)
    assert_array_equal(found.negative_outlier_factor_, expected, strict=True)


@pytest.mark.parametrize("contamination", [0, 0.6, np.nan])
def test_a_bad_contamination(contamination):
    with pytest.raises(ValueError, match="contamination"):
        LocalOutlierFactor(contamination=contamination).fit(X)
