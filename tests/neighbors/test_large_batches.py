"""A large batch is classified with few searches, and gives the very bits of many small ones."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fastkd import KNeighborsClassifier
from fastkd._index.index import Index

N_QUERIES = 10_003
SMALL_BATCH = 3000

pytestmark = pytest.mark.usefixtures("always_settling")


@pytest.fixture
def searched(monkeypatch):
    """The number of queries in each search that any index has been asked for."""
    counts, search = [], Index.search

    def counting(self, request):
        counts.append(request.queries.shape[0])
        return search(self, request)

    monkeypatch.setattr(Index, "search", counting)
    return counts


@pytest.fixture
def check(searched):
    """Compare both methods with searching, and require each to settle a share of the queries."""

    def check(model, queries, at_least):
        for method in (model.predict, model.predict_proba):
            searched.clear()
            parts = [method(part) for part in np.array_split(queries, len(queries) // SMALL_BATCH)]
            assert sum(searched) == len(queries)
            searched.clear()
            found = method(queries)
            assert sum(searched) <= (1 - at_least) * len(queries)
            if isinstance(found, list):
                found, parts = np.hstack(found), [np.hstack(part) for part in parts]
            np.testing.assert_array_equal(found, np.concatenate(parts), strict=True)

    return check


def regions(seed, n_columns=2, n_rows=1500, n_queries=N_QUERIES, n_classes=4, noise=0.01):
    """Rows whose class is that of the nearest of a few sites, but for some strays; and queries."""
    rng = np.random.default_rng(seed)
    sites, X, queries = (rng.random((n, n_columns)) for n in (n_classes, n_rows, n_queries))
    y = np.linalg.norm(X[:, None] - sites, axis=2).argmin(axis=1)
    return X, np.where(rng.random(n_rows) < noise, rng.integers(0, n_classes, n_rows), y), queries


def raster(n_lines, n_columns, low=0.0, high=1.0):
    axes = np.linspace(low, high, n_lines), np.linspace(low, high, n_columns)
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)


@pytest.mark.parametrize("always_settling", ["no"])
def test_the_defaults_settle_clean_classes(check, always_settling):
    X, y, queries = regions(0, 3, n_queries=30_000)
    check(KNeighborsClassifier().fit(X, y), queries, 0.8)


@pytest.mark.parametrize("noise", [0.05, 1])
def test_votes_are_those_of_brute_force(isa, searched, noise):
    X, y, queries = regions(0, n_rows=100, noise=noise)
    squares = sum((queries[:, [axis]] - X[:, axis]) ** 2 for axis in range(2))
    votes = (y[squares.argpartition(6)[:, :6], None] == np.arange(4)).sum(axis=1)
    model = KNeighborsClassifier(6).fit(X, y)
    np.testing.assert_array_equal(model.predict(queries), votes.argmax(axis=1))
    np.testing.assert_array_equal(model.predict_proba(queries), votes / 6)
    assert sum(searched) < 0.2 * len(queries)


@pytest.mark.parametrize(
    ("n_columns", "k"), [(1, 3), (2, 1), (2, 2), (2, 64), (3, 4), (3, 5), (3, 10), (4, 7), (7, 5)]
)
def test_any_columns_and_k(isa, check, n_columns, k):
    X, y, queries = regions(k, n_columns, n_rows=700 if n_columns < 5 else 100, noise=0.05 / k)
    dtype = np.float32 if k % 2 else np.float64
    model = KNeighborsClassifier(k, algorithm="kd_tree").fit(X.astype(dtype), y)
    check(model, queries.astype(dtype), 0.5)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("k", [3, 4])
def test_lattices_where_rows_tie(isa, check, metric, k):
    rng = np.random.default_rng(k)
    X = rng.integers(0, 40, (1500, 2)) * 4
    y = (X.sum(axis=1) > 160) + 2 * (X[:, 0] > 100)
    queries = rng.permutation(raster(101, 101, 30, 130))
    check(KNeighborsClassifier(k, metric=metric).fit(X, y), queries, 0.6)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_runs_of_ordered_queries(isa, check, metric):
    X, y, _ = regions(1, n_rows=400, n_classes=12, noise=0.05)
    model = KNeighborsClassifier(4, metric=metric).fit(X, y)
    check(model, raster(31, 501, -0.1, 1.1), 0.7)


def test_one_stray_label_keeps_its_own_surroundings(isa, check):
    X, _, queries = regions(2, n_rows=300)
    model = KNeighborsClassifier(1).fit(X, np.where(np.arange(300) == 7, "stray", "usual"))
    for batch in (queries, raster(40, 400)):
        check(model, batch, 0.9)
        assert "stray" in model.predict(batch)


def mirrored(rng, places, size, n_pairs):
    """Pairs of rows of two classes on either side of the line x = 0, near each of some places."""
    offsets = size * rng.uniform(0.1, 1, (len(places), n_pairs, 2))
    X = np.concatenate([offsets, offsets * [-1, 1]], axis=1)
    X[..., 1] += places[:, None]
    return X.reshape(-1, 2), X[..., 0].ravel() > 0


@pytest.mark.parametrize("size", [1e-6, 1e3])
def test_the_margin_covers_rounding(isa, check, size):
    """Half of the queries are off the boundary by far less than float32 can tell.

    Among tiny clusters the error comes from a packet's width, and in huge ones from the distances.
    """
    rng = np.random.default_rng(3)
    places = np.linspace(0, 1, 600 if size < 1 else 1)
    X, y = mirrored(rng, places, size, 3)
    across = np.where(np.arange(N_QUERIES) % 2, 1e-9 * min(size, 1), 3 * size)
    along = rng.choice(places, N_QUERIES) + min(size, 1) * rng.random(N_QUERIES)
    queries = np.column_stack([across * rng.choice([-1, 1], N_QUERIES), along])
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    check(KNeighborsClassifier(3).fit(X @ turn, y), queries @ turn, 0.3)


@pytest.mark.parametrize(
    "parameters",
    [
        {"weights": "distance"},
        {"weights": "distance_squared", "class_k": "proportional"},
        {"class_weight": "balanced"},
        {"class_weight": {0: 30, 1: 1, 2: 0.1, 3: 1}},
        {"class_k": "proportional"},
        {},
    ],
    ids=str,
)
@pytest.mark.parametrize("sample_weight", [None, "uneven", "some zero"])
def test_weights(check, parameters, sample_weight):
    X, y, queries = regions(4)
    weights = sample_weight and np.random.default_rng(4).lognormal(0, 3, len(X))
    if sample_weight == "some zero":
        weights[(X[:, 0] < 0.1) | (np.arange(len(X)) % 3 == 0)] = 0
    queries[:500] = X[:500]
    check(KNeighborsClassifier(**parameters).fit(X, y, weights), queries, 0.7)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_several_outputs(check, class_weight):
    X, y, queries = regions(5)
    model = KNeighborsClassifier(4, class_weight=class_weight)
    model.fit(X, np.column_stack([y, X[:, 0] > 0.5]))
    check(model, queries, 0.7)
    check(model, raster(30, 500), 0.7)


@pytest.mark.parametrize(
    "parameters",
    [
        {"metric": "sqeuclidean"},
        {"metric": "seuclidean"},
        {"metric": "mahalanobis"},
        {"metric": "cosine"},
        {"metric": "correlation"},
        {"metric": "haversine"},
        {"p": 1, "metric_params": {"w": [1, 2, 3]}},
        {"standardize": True},
    ],
    ids=str,
)
def test_metrics(check, parameters):
    X, _, queries = regions(6, 2 if "haversine" in parameters.values() else 3)
    queries[::1000] = 0
    check(KNeighborsClassifier(**parameters).fit(X, X[:, 0] > X[:, 1]), queries, 0.8)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-250, 0), (1e-30, 0), (1e250, 0), (1e-3, 1e9)])
def test_extreme_scales(isa, check, metric, scale, shift):
    X, y, queries = regions(7)
    model = KNeighborsClassifier(metric=metric).fit(X * scale + shift, y)
    check(model, np.vstack([queries * scale + shift, [1e290, 0]]), 0.7)
    check(model, raster(20, 500) * scale + shift, 0.7)


def test_many_classes_and_a_marker(check):
    X, _, queries = regions(8, n_rows=3000)
    y = (X * 18).astype(int) @ [18, 1]
    X[0] = 1e38
    check(KNeighborsClassifier(3).fit(X, y), queries, 0.9)


@pytest.mark.parametrize("n_values", [5, 30])
def test_repeated_queries(check, n_values):
    X, y, _ = regions(9, 3)
    pixels = np.random.default_rng(9).integers(0, n_values, (80_000, 3), np.uint8)
    check(KNeighborsClassifier(class_weight="balanced").fit(X * n_values, y), pixels, 0.85)


def test_what_has_no_proof_is_still_right(check):
    X, y, queries = regions(10, 3)
    check(KNeighborsClassifier(p=3).fit(X, y), queries, 0)
    check(KNeighborsClassifier(weights=lambda d: d**8).fit(X, y), queries, 0)
    X[:5] = 0
    check(KNeighborsClassifier(metric="cosine").fit(X, y), -queries, 0)


def test_no_row_is_its_own_neighbour():
    X, y, _ = regions(11, n_rows=N_QUERIES)
    model = KNeighborsClassifier(1).fit(X, y)
    np.testing.assert_array_equal(model.predict(None), y[model.kneighbors()[1][:, 0]])


@pytest.mark.parametrize("layout", ["shuffled", "ordered", "repeated"])
@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "overflow")]
)
def test_an_error_names_the_bad_row(isa, layout, value, message):
    X, y, shuffled = regions(12)
    ordered, repeated = raster(20, 500), np.tile(shuffled[:9000], (8, 1))
    queries = {"shuffled": shuffled, "ordered": ordered, "repeated": repeated}[layout]
    queries[9501, 1] = value
    model = KNeighborsClassifier(metric="sqeuclidean", weights="distance").fit(X, y)
    with pytest.raises(ValueError, match=f"{message}.*row 9501|row 9501.*{message}"):
        model.predict(queries)


def test_an_overflow_beyond_the_majority_is_an_error():
    model = KNeighborsClassifier(3, p=1).fit([[0, 0], [1, 1], [1e308, 1e308]], [0, 0, 1])
    with pytest.raises(ValueError, match="overflow"):
        model.predict(raster(100, 100))


def test_a_class_without_weight_is_an_error():
    X, y, queries = regions(13)
    model = KNeighborsClassifier(class_weight={0: 0, 1: 1, 2: 1, 3: 1}).fit(X, y)
    with pytest.raises(ValueError, match="zero weights"):
        model.predict(queries)


def test_changes_to_the_model_take_effect(check):
    X, y, queries = regions(14, noise=0.05)
    model = KNeighborsClassifier().fit(X, y)
    check(model, queries, 0.7)
    check(model.set_params(n_neighbors=2), queries, 0.7)
    check(model.set_params(weights="distance"), queries, 0.7)
    check(pickle.loads(pickle.dumps(model.fit(X[::-1], y))), queries, 0.3)


@pytest.mark.parametrize("n_rows", [1500, 12_000])
def test_threads_and_memory_maps(check, tmp_path, n_rows):
    X, y, queries = regions(15, n_rows=n_rows, n_queries=30_000)
    np.save(tmp_path / "queries.npy", queries)
    mapped = np.load(tmp_path / "queries.npy", mmap_mode="r")
    model = KNeighborsClassifier(n_jobs=3).fit(X, y)
    check(model, mapped, 0.8)
    with ThreadPoolExecutor(3) as pool:
        for labels in pool.map(model.predict, [mapped] * 3):
            np.testing.assert_array_equal(labels, model.predict(queries))


def test_dask_blocks(searched):
    array, lazily = pytest.importorskip("dask.array"), pytest.importorskip("fastkd.dask")
    X, y, queries = regions(16, n_queries=2 * N_QUERIES)
    model = KNeighborsClassifier().fit(X, y)
    found = lazily.predict(model, array.from_array(queries, (N_QUERIES, 2))).compute()
    assert sum(searched) < 0.1 * len(queries)
    np.testing.assert_array_equal(
        found, model.set_params(algorithm="brute").fit(X, y).predict(queries)
    )
