"""With scikit-learn's metadata routing on, our estimators ask for what theirs do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastkd

sklearn = pytest.importorskip("sklearn")
theirs = pytest.importorskip("sklearn.neighbors")
model_selection = pytest.importorskip("sklearn.model_selection")

rng = np.random.default_rng(0)
X, weights = rng.random((90, 2)), rng.random(90)
y = rng.integers(2, size=90)


@pytest.fixture(autouse=True)
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("KNeighborsClassifier", {"n_neighbors": [1, 5]}),
        ("KNeighborsRegressor", {"n_neighbors": [1, 5]}),
        ("RadiusNeighborsClassifier", {"radius": [0.4, 0.5]}),
        ("RadiusNeighborsRegressor", {"radius": [0.4, 0.5]}),
    ],
)
def test_weights_may_go_to_the_score_alone(name, grid):
    def scores(library):
        model = getattr(library, name)().set_score_request(sample_weight=True)
        search = model_selection.GridSearchCV(model, grid, cv=3, error_score="raise")
        return search.fit(X, y, sample_weight=weights).cv_results_["mean_test_score"]

    assert_allclose(scores(fastkd), scores(theirs))


def test_fit_gets_them_on_request():
    model = fastkd.KNeighborsRegressor().set_fit_request(sample_weight=True)
    model.set_score_request(sample_weight=False)
    search = model_selection.GridSearchCV(model, {"n_neighbors": [5]}, cv=3)
    expected = fastkd.KNeighborsRegressor().fit(X, y, weights).predict(X)
    assert_allclose(search.fit(X, y, sample_weight=weights).predict(X), expected)
