"""What a weights function is shown, which matters if it mixes the rows of its argument."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastkd

rng = np.random.default_rng(0)
X = rng.random((40, 2))
y = rng.integers(3, size=len(X))
# The later queries lie farther out, so that each part of the batch has its own mean distance.
Q = rng.random((20_000, 2)) * np.linspace(1, 4, 20_000)[:, None]


def relative(distances):
    return np.exp(-distances / distances.mean())


def shares(weights, rows):
    votes = np.stack([(weights * (y[rows] == label)).sum(axis=-1) for label in range(3)], axis=-1)
    return votes / votes.sum(axis=-1, keepdims=True)


@pytest.fixture(scope="module")
def neighbors():
    distances = oracle.distances(X, Q)
    rows = distances.argsort(axis=1)[:, :30]
    return np.take_along_axis(distances, rows, axis=1), rows


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("k", [5, 30])
def test_a_k_nearest_call_shows_it_the_whole_batch(neighbors, n_jobs, k):
    distances, rows = (part[:, :k] for part in neighbors)
    weights = relative(distances)
    classifier = fastkd.KNeighborsClassifier(k, weights=relative, n_jobs=n_jobs).fit(X, y)
    assert_allclose(classifier.predict_proba(Q), shares(weights, rows), 1e-10)
    assert_array_equal(classifier.predict(Q), shares(weights, rows).argmax(axis=1))
    regressor = fastkd.KNeighborsRegressor(k, weights=relative, n_jobs=n_jobs).fit(X, y)
    assert_allclose(regressor.predict(Q), np.average(y[rows], 1, weights), 1e-10)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_radius_estimators_show_it_one_row_at_a_time(n_jobs):
    queries = rng.random((300, 2))
    indptr, rows, distances = oracle.within(X, queries, 0.5)
    pieces = zip(np.split(distances, indptr[1:-1]), np.split(rows, indptr[1:-1]))
    expected = np.array([shares(relative(distances), rows) for distances, rows in pieces])
    parameters = {"radius": 0.5, "weights": relative, "n_jobs": n_jobs}
    classifier = fastkd.RadiusNeighborsClassifier(**parameters).fit(X, y)
    assert_allclose(classifier.predict_proba(queries), expected, 1e-10)
    regressor = fastkd.RadiusNeighborsRegressor(**parameters).fit(X, y)
    assert_allclose(regressor.predict(queries), expected @ np.arange(3), 1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
@pytest.mark.parametrize(
    "estimator", [fastkd.KNeighborsClassifier, fastkd.RadiusNeighborsRegressor]
)
def test_sample_weights_in_place_of_weights_get_a_clear_error(estimator, metric):
    with pytest.raises(ValueError, match="weights must be one of"):
        estimator(weights=np.ones(len(X)), metric=metric).fit(X, y)


@pytest.mark.parametrize("weights", [lambda d: 2 - d / d.max(), lambda d: 1 + d - d.min()])
def test_the_ends_of_a_batch_do_not_hide_that_it_mixes_rows(weights):
    queries = [0, 0.25, 1]
    model = fastkd.RadiusNeighborsRegressor(2, weights=weights).fit([[0], [1]], [0, 1])
    alone = [model.predict([[query]]).item() for query in queries]
    assert_array_equal(model.predict(np.c_[queries]), alone)
