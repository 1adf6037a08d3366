"""scikit-learn's estimators give their own answers under ``fastkd.accel``, and from fresh data."""

import copy
import gc
import warnings

import numpy as np
import pytest
from likeness import assert_alike

import fastkd.accel

neighbors = pytest.importorskip("sklearn.neighbors")
sparse = pytest.importorskip("scipy.sparse")

rng = np.random.default_rng(0)
X, Q, y = rng.normal(size=(200, 6)), rng.normal(size=(40, 6)), rng.integers(3, size=200)
ORIGINAL = "the original code"


def searches(model, queries, radius):
    return [
        (
            model.kneighbors(x),
            model.kneighbors(x, 1, False),
            model.kneighbors_graph(x, mode="distance"),
            model.radius_neighbors(x, radius, sort_results=True),
            model.radius_neighbors_graph(x, radius),
        )
        for x in (queries, None)
    ]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("algorithm", ["auto", "brute"])
@pytest.mark.parametrize(
    ("radius", "options"),
    [
        (2, {}),
        (2, {"n_jobs": 2}),
        (4, {"p": 1}),
        (2, {"p": 3, "metric_params": {"w": np.arange(1.0, 7)}}),
        (0.2, {"metric": "cosine"}),
        (4, {"metric": "sqeuclidean"}),
        (1, {"metric": "seuclidean", "metric_params": {"V": np.arange(1.0, 7)}}),
        (2, {"metric": "mahalanobis", "metric_params": {"VI": np.eye(6) + 0.5}}),
        (3, {"metric": "canberra"}),
        (2, {"metric": "nan_euclidean"}),
    ],
)
def test_searches_are_the_originals(both, radius, options, algorithm, dtype):
    def job():
        model = neighbors.NearestNeighbors(algorithm=algorithm, **options).fit(X.astype(dtype))
        return searches(model, Q.astype(dtype), radius)

    assert_alike(*both(job), rtol=1e-9 if dtype is np.float64 else 1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("algorithm", ["auto", "brute"])
@pytest.mark.parametrize("metric", neighbors.VALID_METRICS["brute"])
def test_every_metric_keeps_its_definition_or_its_error(metric, algorithm):
    columns = slice(2 if metric == "haversine" else None)
    rows, queries = (np.where(x > 1, 0, x)[:, columns] for x in (X, Q))

    def job():
        try:
            model = neighbors.NearestNeighbors(metric=metric, algorithm=algorithm).fit(rows)
            return model.kneighbors(queries)[0]
        except (ValueError, TypeError) as error:
            return repr(error)

    expected = job()
    fastkd.accel.install()
    assert_alike(job(), expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_sparse_rows(both, metric):
    def job():
        model = neighbors.NearestNeighbors(metric=metric).fit(sparse.csr_matrix(X))
        return searches(model, sparse.csr_matrix(Q), 0.9)

    assert_alike(*both(job))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("p", [1, 2])
def test_votes(both, p, algorithm, weights):
    def job():
        model = neighbors.KNeighborsClassifier(4, algorithm=algorithm, weights=weights, p=p)
        model.fit(X, y)
        return model.predict(Q), model.predict_proba(Q), model.predict(None)

    assert_alike(*both(job))


def test_a_row_is_not_its_own_neighbour_among_its_duplicates(both):
    rows = np.repeat(X[:20], np.arange(20) % 8 + 1, axis=0)
    (distances, indices), (expected, _) = both(neighbors.NearestNeighbors().fit(rows).kneighbors)
    assert_alike(distances, expected)
    assert_alike(np.linalg.norm(rows[indices] - rows[:, None], axis=2), expected)
    assert all(len(set(found) - {row}) == 5 for row, found in enumerate(indices))


def write_in_place(model):
    model._fit_X[7] = Q[0]


CHANGES = {
    "refit": lambda model: model.fit(X[::-1], y),
    "set_params": lambda model: model.set_params(p=1, n_neighbors=3),
    "set_params and refit": lambda model: model.set_params(p=1).fit(model._fit_X, y),
    "other rows": lambda model: setattr(model, "_fit_X", X[::-1].copy()),
    "other metric": lambda model: setattr(model, "effective_metric_", "chebyshev"),
    "other tree": lambda model: setattr(model, "_tree", neighbors.BallTree(-X)),
    "refit of a copy": lambda model: copy.copy(model).fit(-X, y).kneighbors(Q),
}


@pytest.mark.parametrize(
    ("algorithm", "change"),
    [
        *((algorithm, change) for algorithm in ("kd_tree", "brute") for change in CHANGES),
        ("brute", "in place"),
    ],
)
def test_no_answer_comes_from_a_stale_index(algorithm, change):
    def job():
        model = neighbors.KNeighborsClassifier(algorithm=algorithm).fit(X.copy(), y)
        model.kneighbors(Q)
        CHANGES.get(change, write_in_place)(model)
        return model.kneighbors(Q), model.kneighbors(), model.predict_proba(Q)

    expected = job()
    fastkd.accel.install()
    assert_alike(job(), expected)


def test_sparse_rows_that_change_in_place(both):
    def job():
        model = neighbors.NearestNeighbors().fit(sparse.csr_matrix(X))
        model.kneighbors(sparse.csr_matrix(Q))
        model._fit_X.data[:6] = Q[0] + 0.01
        return model.kneighbors(sparse.csr_matrix(Q))

    assert_alike(*both(job))


def test_an_index_is_reused_and_leaves_with_its_estimator():
    from fastkd.accel._brute import _entries

    fastkd.accel.install()
    model = neighbors.NearestNeighbors(metric="cosine").fit(X)
    attributes = set(vars(model))
    model.kneighbors(Q)
    (entry,) = _entries.values()
    model.kneighbors()
    assert _entries[id(model)] is entry
    assert set(vars(model)) == attributes
    del model
    gc.collect()
    assert not _entries


@pytest.mark.parametrize(
    "job",
    [
        lambda: neighbors.NearestNeighbors(metric=lambda a, b: abs(a - b).sum()).fit(Q),
        lambda: neighbors.NearestNeighbors(metric="precomputed").fit(abs(Q @ Q.T)),
        lambda: neighbors.NearestNeighbors(metric="haversine").fit(100 * Q[:, :2]),
    ],
)
def test_what_fastkd_refuses_runs_on_the_original(both, job):
    assert_alike(*both(lambda: job().kneighbors(), ORIGINAL))


def test_a_few_queries_do_not_pay_for_an_index(both):
    model = neighbors.NearestNeighbors().fit(np.tile(X, 20))
    assert_alike(*both(lambda: model.kneighbors(np.tile(Q[:2], 20)), ORIGINAL))


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.kneighbors(Q, 201),
        lambda model: model.kneighbors(None, 200),
        lambda model: model.kneighbors(Q, 2.0),
        lambda model: model.kneighbors(Q[:, :2]),
        lambda model: model.kneighbors(Q * np.nan),
        lambda model: model.kneighbors(Q, k=2),
        lambda model: model.radius_neighbors(Q, 1, False, True),
        lambda model: type(model)().kneighbors(Q),
    ],
)
def test_errors_are_the_originals(call, algorithm):
    def job():
        with pytest.raises((ValueError, TypeError)) as caught:
            call(neighbors.NearestNeighbors(algorithm=algorithm).fit(X))
        return repr(caught.value), caught.value.__context__

    expected = job()
    fastkd.accel.install()
    assert job() == expected


def test_a_warning_about_column_names_is_kept(both):
    frame = pytest.importorskip("pandas").DataFrame(X, columns=list("abcdef"))

    def job():
        with warnings.catch_warnings(record=True, action="always") as caught:
            neighbors.NearestNeighbors().fit(frame).kneighbors(Q)
        return [str(warning.message) for warning in caught]

    found, expected = both(job)
    assert found == expected != []


def test_estimators_that_are_built_on_the_searches(both):
    from sklearn.cluster import DBSCAN
    from sklearn.feature_selection import mutual_info_regression

    def job():
        return (
            neighbors.LocalOutlierFactor().fit(X).negative_outlier_factor_,
            DBSCAN(0.25).fit_predict(X[:, :2]),
            mutual_info_regression(X[:, :2], X[:, 0] + X[:, 2], random_state=0),
        )

    assert_alike(*both(job))
