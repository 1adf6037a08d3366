"""Condensing and editing, against their definitions and imbalanced-learn."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastkd import CondensedNearestNeighbors, EditedNearestNeighbors, KNeighborsClassifier

CONDENSING = ["fcnn", "hart"]
EDITING = ["wilson", "repeated", "tomek"]


@st.composite
def labelled_rows(draw):
    """Tenths on a grid: ties, conflicting twins, and unequal squares that share a root."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    shape = draw(st.integers(5, 70)), draw(st.integers(1, 5))
    X = rng.integers(draw(st.sampled_from([1, 3, 8, 10**6])), size=shape) / 10
    return X, rng.integers(draw(st.integers(1, 4)), size=len(X))


def noisy_boundary(n, dims=2):
    rng = np.random.default_rng(0)
    X = rng.random((n, dims))
    return X, np.digitize(X[:, 0] + rng.normal(0, 0.05, n), [0.3, 0.6])


@pytest.mark.parametrize("method", CONDENSING)
@given(data=labelled_rows())
def test_condensing_equals_the_definition(method, data):
    kept = CondensedNearestNeighbors(method).fit(*data).sample_indices_
    assert_array_equal(kept, getattr(naive, method)(*data))


@pytest.mark.parametrize(("method", "n", "dims"), [("fcnn", 1200, 2), ("hart", 2100, 20)])
def test_condensing_many_rows_equals_the_definition(method, n, dims):
    X, y = noisy_boundary(n, dims)
    X[:, 3:] = X[:, 3:] > 0.98
    X = X.round(2)
    kept = CondensedNearestNeighbors(method).fit(X, y).sample_indices_
    assert_array_equal(kept, getattr(naive, method)(X, y))


@pytest.mark.parametrize("method", CONDENSING)
@pytest.mark.parametrize("dims", [3, 30])
def test_a_condensed_noisy_boundary_gets_every_row_right(method, dims):
    X, y = noisy_boundary(4000, dims)
    X = np.unique(X.round(1), axis=0, return_index=True)
    X, y = X[0], y[X[1]]
    X_kept, y_kept = CondensedNearestNeighbors(method, n_jobs=2).fit_resample(X, y)
    assert len(X_kept) < 0.8 * len(X)
    assert_array_equal(KNeighborsClassifier(1).fit(X_kept, y_kept).predict(X), y)


@pytest.mark.parametrize("method", CONDENSING)
def test_one_row_speaks_for_a_pile_of_conflicting_twins(method):
    X = np.repeat([[0.0], [1.0], [3.0]], [1, 1, 20_000], axis=0)
    y = np.append([0, 1], np.arange(20_000) % 2)
    kept = CondensedNearestNeighbors(method).fit(X, y).sample_indices_
    assert {0, 1} < set(kept)
    assert len(kept) <= 4


@pytest.mark.parametrize("method", CONDENSING)
def test_condensing_at_any_scale_and_beside_a_no_data_row(method):
    X, y = noisy_boundary(300)
    sampler = CondensedNearestNeighbors(method)
    expected = sampler.fit(X, y).sample_indices_
    for scale in 1e-170, 1e160:
        assert_array_equal(sampler.fit(X * scale, y).sample_indices_, expected)
    for marker in 3.4e38, -np.finfo(float).max:
        kept = sampler.fit(np.vstack([X, [marker, marker]]), np.append(y, 3)).sample_indices_
        assert_array_equal(kept[kept < 300], expected)


@pytest.mark.parametrize("method", EDITING)
@given(data=labelled_rows(), k=st.integers(1, 4), keep_classes=st.booleans())
def test_editing_equals_the_definition(method, data, k, keep_classes):
    sampler = EditedNearestNeighbors(k, method, keep_classes=keep_classes).fit(*data)
    assert_array_equal(sampler.sample_indices_, naive.edit(*data, method, k, keep_classes))


@pytest.mark.parametrize("method", EDITING)
def test_editing_keeps_a_class_that_would_vanish(method):
    X, y = [[0], [1], [2], [2.1], [4], [5]], list("aaabaa")
    assert "b" in EditedNearestNeighbors(3, method).fit_resample(X, y)[1]
    assert "b" not in EditedNearestNeighbors(3, method, keep_classes=False).fit_resample(X, y)[1]


@pytest.mark.parametrize("method", EDITING)
def test_editing_sparse_rows_by_cosine(method):
    sparse = pytest.importorskip("scipy.sparse")
    X, y = noisy_boundary(150, 4)
    sampler = EditedNearestNeighbors(method=method, metric="cosine")
    X_kept, _ = sampler.fit_resample(sparse.coo_array(X), y)
    expected = naive.edit(X / np.linalg.norm(X, axis=1, keepdims=True), y, method)
    assert_array_equal(X_kept.toarray(), X[expected])


def test_editing_equals_imbalanced_learn():
    peer = pytest.importorskip("imblearn.under_sampling")
    X, y = noisy_boundary(1000, 3)
    for method, theirs in [
        ("wilson", peer.EditedNearestNeighbours(kind_sel="mode", sampling_strategy="all")),
        ("tomek", peer.TomekLinks(sampling_strategy="all")),
    ]:
        theirs.fit_resample(X, y)
        ours = EditedNearestNeighbors(method=method).fit(X, y)
        assert_array_equal(ours.sample_indices_, np.sort(theirs.sample_indices_))


@pytest.mark.parametrize("routing", [False, True])
def test_in_imbalanced_learns_pipeline(routing):
    make_pipeline = pytest.importorskip("imblearn.pipeline").make_pipeline
    from sklearn import config_context

    X, y = noisy_boundary(500)
    steps = EditedNearestNeighbors(), CondensedNearestNeighbors(), KNeighborsClassifier(1)
    with config_context(enable_metadata_routing=routing):
        pipeline = make_pipeline(*steps).fit(X, y)
        predicted = pipeline.predict(X)
    edited = naive.edit(X, y, "wilson")
    kept = edited[naive.fcnn(X[edited], y[edited])]
    assert pipeline[-1].n_samples_fit_ == len(kept)
    assert_array_equal(predicted, KNeighborsClassifier(1).fit(X[kept], y[kept]).predict(X))


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("sampler", [CondensedNearestNeighbors(), EditedNearestNeighbors()])
def test_frames_come_back_as_frames(library, sampler):
    frames = pytest.importorskip(library)
    X, y = noisy_boundary(100)
    table = frames.DataFrame({"a": X[:, 0], "b": X[:, 1] > 0.5, "label": y.astype(str).tolist()})
    if library == "pandas":
        table.index = table.index[::-1]
    X_kept, y_kept = sampler.fit_resample(table[["a", "b"]], table["label"])
    assert list(X_kept.dtypes) == list(table[["a", "b"]].dtypes)
    assert y_kept.name == "label"
    assert_array_equal(X_kept["a"], X[sampler.sample_indices_, 0])
    assert list(y_kept) == y.astype(str)[sampler.sample_indices_].tolist()


@pytest.mark.parametrize(
    ("name", "sampler", "n_kept", "n_errors"),
    [
        ("letter", CondensedNearestNeighbors("hart"), 2628, 299),
        ("letter", CondensedNearestNeighbors("fcnn"), 2724, 290),
        ("letter", EditedNearestNeighbors(), 15_258, 206),
        ("shuttle", CondensedNearestNeighbors("hart"), 300, 22),
        ("shuttle", CondensedNearestNeighbors("fcnn"), 236, 23),
        ("shuttle", EditedNearestNeighbors(), 43_409, 30),
    ],
)
def test_real_data(data_folder, name, sampler, n_kept, n_errors):
    """Both sets have many equal distances, so these counts also pin the rule for ties."""
    data = np.load(data_folder / f"{name}.npz")
    X, y, n = data["X"], data["y"], data["n_train"]
    model = KNeighborsClassifier(1).fit(*sampler.fit_resample(X[:n], y[:n]))
    wrong = model.predict(X) != y
    assert (model.n_samples_fit_, wrong[n:].sum()) == (n_kept, n_errors)
    assert isinstance(sampler, EditedNearestNeighbors) or not wrong[:n].any()


def test_editing_returns_the_categories_of_a_list():
    rows = [[0, "a"], [1, "a"], [2, "a"], [3, "a"], [8, "b"], [9, "b"]]
    sampler = EditedNearestNeighbors(1, metric="gower", metric_params={"categorical": [1]})
    kept, _ = sampler.fit_resample(rows, [0, 0, 0, 1, 1, 1])
    assert kept.tolist() == rows[:3] + rows[4:]
