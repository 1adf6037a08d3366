"""ReliefF, against its definition."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import KNeighborsClassifier, ReliefF


@given(
    seed=st.integers(0, 1000),
    n=st.integers(2, 60),
    dims=st.integers(1, 6),
    n_classes=st.integers(2, 6),
    k=st.integers(1, 70),
    levels=st.sampled_from([1, 2, 5, 10**6]),
)
def test_equals_the_definition(seed, n, dims, n_classes, k, levels):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(n, dims)) * np.arange(1, dims + 1)
    y = np.append(rng.integers(1, n_classes, size=n - 1), 0)  # class 0 has one row
    scores = ReliefF(1, k).fit(X, y).feature_importances_
    assert_allclose(scores, naive.relieff(X, y, k), atol=1e-12)


def test_a_sample_is_compared_with_all_the_rows():
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 4)), rng.integers(3, size=200)
    sample = np.random.default_rng(7).permutation(200)[:30]
    selector = ReliefF(2, 5, n_samples=30, random_state=7).fit(X, y)
    assert_allclose(selector.feature_importances_, naive.relieff(X, y, 5, sample))


@pytest.mark.parametrize("scale", [1e-170, 1.7e308])
def test_units_do_not_matter(scale):
    rng = np.random.default_rng(0)
    X, y = rng.uniform(-1, 1, (100, 3)), rng.integers(2, size=100)
    scores = ReliefF().fit(X * [scale, 1, 1e3], y).feature_importances_
    assert_allclose(scores, naive.relieff(X, y, 10))


def test_finds_a_checkerboards_features():
    errors = []
    for seed in range(10):
        X = np.random.default_rng(seed).random((1500, 10))
        y = (X[:, [1, 4, 8]] > 0.5).sum(axis=1) % 2
        selector = ReliefF(3).fit(X[:500], y[:500])
        assert selector.get_support(indices=True).tolist() == [1, 4, 8]
        errors.append(
            [
                1 - KNeighborsClassifier().fit(Z[:500], y[:500]).score(Z[500:], y[500:])
                for Z in (X, selector.transform(X))
            ]
        )
    assert_allclose(np.mean(errors, axis=0), [0.35, 0.11], atol=0.02)


def test_selects_columns_and_their_names():
    pd = pytest.importorskip("pandas")
    X = np.random.default_rng(0).random((100, 4))
    frame = pd.DataFrame(X, columns=list("abcd"))
    selector = ReliefF().fit(frame, X[:, 1] > X[:, 3])
    assert selector.get_support().tolist() == [False, True, False, True]
    assert selector.get_feature_names_out().tolist() == ["b", "d"]
    assert_array_equal(selector.transform(frame), X[:, [1, 3]])


@pytest.mark.parametrize("marker", [9.97e36, -np.finfo(float).max])
def test_a_no_data_marker_counts_as_the_end_of_the_range(marker):
    rng = np.random.default_rng(0)
    X, y = rng.random((100, 3)), rng.integers(2, size=100)
    X[:, 2] = rng.choice([0, 1e-17, 1], 100, p=[0.6, 0.35, 0.05])  # these ones are no markers
    X[0] = X[1:].max(axis=0) if marker > 0 else X[1:].min(axis=0)
    expected = naive.relieff(X, y, 10)
    X[0, :2] = marker
    assert_allclose(ReliefF().fit(X, y).feature_importances_, expected)
