"""A row is within a radius exactly when its reported distance is, at the ends of the range too."""

import numpy as np
import pytest
from allocations import peak_bytes
from numpy.testing import assert_array_equal

import fastkd

RADII = [0.0, 5e-324, 1e-320, 2.3e-308, 1e-200, 1e300, np.finfo(float).max, np.inf]
METRICS = [
    *[{"metric": "minkowski", "p": p} for p in (1, 1.5, 2, 3, np.inf)],
    *[{"metric": name} for name in ("sqeuclidean", "seuclidean", "mahalanobis", "hamming")],
    *[{"metric": name} for name in ("cosine", "correlation", "haversine")],
]
every_algorithm = pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])


@every_algorithm
@pytest.mark.parametrize("n_columns", [2, 15, 16, 49, 300])
@pytest.mark.parametrize("radius", [0, 5e-324, 1e-310])
def test_hamming_finds_only_equal_rows_at_radius_zero(algorithm, n_columns, radius):
    X = np.eye(3, n_columns)[[0, 1, 0, 2]]
    model = fastkd.RadiusNeighborsClassifier(radius, metric="hamming", algorithm=algorithm)
    found = model.fit(X, [5, 6, 5, 7]).radius_neighbors(X, return_distance=False)
    assert [rows.tolist() for rows in found] == [[0, 2], [1], [0, 2], [3]]
    assert model.predict(X).tolist() == [5, 6, 5, 7]


@every_algorithm
@pytest.mark.parametrize("parameters", METRICS, ids=str)
@pytest.mark.parametrize("n_columns", [3, 21])
def test_radius_agrees_with_the_ranking(algorithm, parameters, n_columns):
    rng = np.random.default_rng(n_columns)
    width = 2 if parameters["metric"] == "haversine" else n_columns
    X = rng.integers(4, size=(40, width))[rng.integers(40, size=60)] * 0.3
    X[7] = 0
    model = fastkd.NearestNeighbors(algorithm=algorithm, **parameters).fit(X)
    distances, rows = model.kneighbors(X[:10], len(X))
    reported = distances[0, [5, 30, -1]]
    for radius in [*RADII, *reported, *np.nextafter(reported, 0)]:
        found = zip(*model.radius_neighbors(X[:10], radius, sort_results=True))
        for i, (found_distances, found_rows) in enumerate(found):
            inside = distances[i] <= radius
            assert_array_equal(found_rows, rows[i, inside], f"radius {radius}")
            assert_array_equal(found_distances, distances[i, inside])


@every_algorithm
@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_one_zero_row_costs_a_radius_search_no_memory(algorithm, metric):
    X = np.random.default_rng(0).normal(size=(1000, 4))
    with_zero = np.r_[X, np.zeros((1, 4))]
    model = fastkd.NearestNeighbors(radius=1.0, metric=metric, algorithm=algorithm)
    model.fit(X).radius_neighbors(X[:3])  # so that nothing is imported during the measurement
    expected, clean = peak_bytes(lambda: model.radius_neighbors(X))
    model.fit(with_zero)
    found, peak = peak_bytes(lambda: model.radius_neighbors(X))
    # The zero row is at distance exactly 1 from every query, and comes last.
    assert_array_equal(np.concatenate(found[1]), np.concatenate([[*r, 1000] for r in expected[1]]))
    assert_array_equal(np.concatenate(found[0]), np.concatenate([[*d, 1] for d in expected[0]]))
    assert peak < 1.5 * clean
