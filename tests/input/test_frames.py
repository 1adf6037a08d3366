"""Frames of every library: their names, their columns of vectors, and what a refusal says."""

import numpy as np
import oracle
import pytest
from allocations import peak_bytes
from containers import FRAME_LIBRARIES, column_of_vectors, frame, frame_of_rows
from numpy.testing import assert_allclose, assert_array_equal

import fastkd

rng = np.random.default_rng(0)
X = rng.random((60, 3))
y = (X[:, 0] > 0.5).astype(int)

every_library = pytest.mark.parametrize("library", FRAME_LIBRARIES)
QUESTIONS = [
    (fastkd.KNeighborsClassifier(1), "predict"),
    (fastkd.KNeighborsClassifier(1), "predict_proba"),
    (fastkd.KNeighborsRegressor(1), "predict"),
    (fastkd.KNeighborsClassifierCV([1, 3]), "predict"),
    (fastkd.RadiusNeighborsClassifier(0.3), "predict"),
    (fastkd.RadiusNeighborsRegressor(0.3), "predict"),
    (fastkd.NearestNeighbors(), "kneighbors"),
    (fastkd.DANNClassifier(), "predict"),
    (fastkd.DANNSubspace(), "transform"),
    (fastkd.WAkNNClassifier(3), "predict"),
    (fastkd.ReliefF(), "transform"),
]


@every_library
@pytest.mark.parametrize(("model", "method"), QUESTIONS, ids=str)
def test_columns_are_matched_by_name(library, model, method):
    expected = getattr(model.fit(X, y), method)(X)
    ask = getattr(model.fit(frame_of_rows(library, X), y), method)
    assert model.feature_names_in_.tolist() == ["x0", "x1", "x2"]
    assert_array_equal(np.asarray(ask(frame_of_rows(library, X))), expected)
    with pytest.raises(ValueError, match="same order"):
        ask(frame(library, {"x1": X[:, 1], "x0": X[:, 0], "x2": X[:, 2]}))


@every_library
@pytest.mark.parametrize("other", FRAME_LIBRARIES)
def test_names_are_compared_between_libraries(library, other):
    model = fastkd.KNeighborsClassifier(1).fit(frame(library, {"a": [0, 9], "b": [9, 0]}), [0, 1])
    assert model.predict(frame(other, {"a": [0], "b": [9]})).tolist() == [0]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame(other, {"b": [9], "a": [0]}))
    with pytest.raises(ValueError, match="unseen at fit time"):
        model.kneighbors(frame(other, {"a": [0], "c": [9]}))


@every_library
def test_a_long_frame_is_read_in_chunks(library):
    Q = rng.random((20_000, 3))
    model = fastkd.KNeighborsClassifier(1, n_jobs=2).fit(frame_of_rows(library, X), y)
    expected = y[oracle.keys(X, Q).argmin(axis=1)]
    assert_array_equal(model.predict(frame_of_rows(library, Q)), expected)


@every_library
@pytest.mark.parametrize(
    "sampler", [fastkd.EditedNearestNeighbors, fastkd.CondensedNearestNeighbors]
)
def test_samplers_return_the_frame_that_they_were_given(library, sampler):
    expected_X, expected_y = sampler().fit_resample(X, y)
    given = frame_of_rows(library, X)
    kept_X, kept_y = sampler().fit_resample(given, y)
    assert type(kept_X) is type(given)
    assert_array_equal(np.asarray(kept_X), expected_X)
    assert_array_equal(kept_y, expected_y)


@every_library
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_of_vectors_is_a_matrix(library, dtype):
    points = X.astype(dtype)
    column = column_of_vectors(library, points)
    expected = oracle.nearest(points, points, 3)
    oracle.assert_same(fastkd.KDTree(column).query(column, 3), expected)
    oracle.assert_same(fastkd.NearestNeighbors().fit(column).kneighbors(column, 3), expected)
    assert_array_equal(fastkd.KNeighborsClassifier(1).fit(column, y).predict(column), y)


def test_vectors_of_different_lengths_are_refused():
    pandas = pytest.importorskip("pandas")
    with pytest.raises(ValueError):
        fastkd.KDTree(pandas.Series([np.zeros(2), np.zeros(3)]))


@every_library
@pytest.mark.parametrize("bad", [np.nan, np.inf, None])
@pytest.mark.parametrize("n_rows", [4, 3000])
def test_a_refusal_names_the_row_and_the_column(library, bad, n_rows):
    values = np.arange(n_rows, dtype=float).tolist()
    good = frame(library, {"height": values, "income": values})
    broken = frame(library, {"height": values, "income": [*values[:2], bad, *values[3:]]})
    labels = np.arange(n_rows) % 2
    fitted = fastkd.KNeighborsClassifier(1).fit(good, labels)
    for call in (
        fastkd.KDTree,
        fastkd.KDTree(good).query,
        fastkd.NearestNeighbors().fit,
        fitted.predict,
        fitted.kneighbors,
    ):
        with pytest.raises(ValueError, match="row 2") as refusal:
            call(broken)
        assert "income" in str(refusal.value)


@every_library
@pytest.mark.parametrize(
    "build", [fastkd.KDTree, fastkd.NearestNeighbors().fit], ids=["tree", "fit"]
)
def test_a_text_column_gets_the_advice_to_encode_it(library, build):
    with pytest.raises((TypeError, ValueError), match=r"(?i)encod") as refusal:
        build(frame(library, {"height": [1.0, 2.0], "town": ["Leeds", "York"]}))
    assert "town" in str(refusal.value)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_sparse_frame_stays_sparse(metric):
    pandas, sparse = pytest.importorskip("pandas"), pytest.importorskip("scipy.sparse")
    shape, stored = (20_000, 400), 8000
    cells = np.unravel_index(rng.choice(np.prod(shape), stored, replace=False), shape)
    matrix = sparse.csr_matrix((rng.integers(1, 9, stored), cells), shape)
    given = pandas.DataFrame.sparse.from_spmatrix(matrix)  # integers, so the fill value is 0
    queries = pandas.DataFrame.sparse.from_spmatrix(matrix[:50])
    model = fastkd.NearestNeighbors(metric=metric)
    expected = model.fit(matrix).kneighbors(matrix[:50])
    found, peak = peak_bytes(lambda: model.fit(given).kneighbors(queries))
    oracle.assert_same(found, expected)
    assert peak < np.prod(shape) * 8 / 4


def test_a_sparse_frame_keeps_its_fill_value():
    pandas = pytest.importorskip("pandas")
    points = rng.integers(3, size=(30, 4)).astype(float)
    given = pandas.DataFrame(points).astype(pandas.SparseDtype(float, 2.0))
    distances, _ = fastkd.NearestNeighbors().fit(given).kneighbors(points)
    assert_allclose(distances, oracle.nearest(points, points, 5)[0], atol=1e-12)


def test_repeated_names_change_nothing_but_the_names():
    pandas = pytest.importorskip("pandas")
    mixed = pandas.DataFrame({"a": [0, 1, 4, 5], "b": list("xxyy")}).set_axis(["a", "a"], axis=1)
    model = fastkd.NearestNeighbors(metric="gower").fit(mixed)
    oracle.assert_same(model.kneighbors(mixed[:1], 3), ([[0, 0.1, 0.9]], [[0, 1, 2]]))
    kept, _ = fastkd.EditedNearestNeighbors(1, metric="gower").fit_resample(mixed, [0, 0, 1, 1])
    pandas.testing.assert_frame_equal(kept, mixed)

    times = pandas.DataFrame({unit: np.array([1, 2], f"M8[{unit}]") for unit in ("s", "ms")})
    with pytest.raises(TypeError, match="holds vectors or times"):
        fastkd.KDTree(times.set_axis(["a", "a"], axis=1))
