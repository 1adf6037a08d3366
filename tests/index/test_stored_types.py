"""Wide rows stay in their own type, and their images are made again to the same bits."""

import pickle
import tracemalloc

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastkd import NearestNeighbors
from fastkd._index.engines import screen_choice
from fastkd._index.images import as_matrix
from fastkd._index.metrics.metric import Metric

DTYPES = ["int8", "uint8", "float16", "float32", "float64"]
SETTINGS = [
    {},
    {"metric": "manhattan"},
    {"metric": "hamming"},
    {"metric": "cosine"},
    {"metric": "correlation"},
    {"metric": "seuclidean"},
    {"metric": "cosine", "standardize": True},
    {"p": 3, "standardize": True},
]


def rows_of(rng, n, d, dtype):
    """Values from the type's whole range, with a zero row, a constant one and a repeated one."""
    if np.dtype(dtype).kind == "f":
        sizes = np.geomspace(np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max / 8, 9)
        scales = np.where(rng.random((n, 1)) < 0.1, rng.choice(sizes, (n, 1)), 1)
        X = (rng.uniform(-4, 4, (n, d)) * scales.clip(max=1e100)).astype(dtype)
    else:
        X = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (n, d), dtype, endpoint=True)
    X[3], X[4], X[5] = 0, 7, X[6]
    return X


@given(
    st.integers(0, 2**32),
    st.sampled_from(DTYPES),
    st.sampled_from(SETTINGS[3:]),
    st.sampled_from([16, 19, 263]),
)
def test_an_image_made_again_has_the_bits_of_a_query(isa, seed, dtype, setting, d):
    X = rows_of(np.random.default_rng(seed), 50, d, dtype)
    transform = Metric.learn(X, **{"metric": "minkowski"} | setting).transform
    images = as_matrix(transform.of_rows(X, 1)[0])
    np.testing.assert_array_equal(images, transform.of_queries(X.astype(float), 1), strict=True)


def test_two_products_divide_any_float32s_exactly(isa):
    bits = np.random.default_rng(0).integers(1, 0x7F800000, (3000, 100), np.uint32)
    bits[::2] = bits[::2] & 0x7FFFFF | 0x3F800000
    X = bits.view(np.float32)
    ratios = X / X.max(axis=1, keepdims=True).astype(float)
    expected = ratios * (1 / np.sqrt(np.cumsum(ratios**2, axis=1)[:, -1:]))
    images = as_matrix(Metric.learn(X, "cosine").transform.of_rows(X, 1)[0])
    np.testing.assert_array_equal(images, expected)


def test_every_float16_is_read_exactly(isa):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    X = values[np.isfinite(values)].reshape(-1, 31)
    model = NearestNeighbors(n_neighbors=1, algorithm="brute", metric="manhattan").fit(X)
    assert not model.kneighbors(X.astype(float))[0].any()


@given(
    st.integers(0, 2**32),
    st.sampled_from(DTYPES),
    st.sampled_from(SETTINGS),
    st.sampled_from([5, 16, 37, 263]),
    st.sampled_from(["none", "plain", "projected"]),
)
def test_a_scan_of_any_type_gives_a_float64_trees_bits(
    isa, monkeypatch, seed, dtype, setting, d, screen
):
    monkeypatch.setattr(screen_choice, "worth_encoding", lambda *_: screen != "none")
    monkeypatch.setattr(
        screen_choice, "worth_projecting", lambda *_: screen == "projected" and d > 8
    )
    basis = screen_choice.Projection(np.eye(d, 8, dtype=np.float32), np.inf)
    monkeypatch.setattr(screen_choice, "find_projection", lambda *_: basis)
    X = rows_of(np.random.default_rng(seed), 230, d, dtype)
    scan = NearestNeighbors(algorithm="brute", **setting).fit(X)
    tree = NearestNeighbors(algorithm="kd_tree", **setting).fit(X.astype(float))
    expected = tree.kneighbors(X[:21].astype(float))
    oracle.assert_same(scan.kneighbors(X[:21]), expected)
    oracle.assert_same(
        pickle.loads(pickle.dumps(scan)).kneighbors(X[20:21]), [part[20:] for part in expected]
    )
    radii = expected[0][:, -1]
    for ours, theirs in zip(*(model.radius_neighbors(X[:21], radii) for model in (scan, tree))):
        oracle.assert_same(ours, theirs)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_row_is_at_0_from_itself_and_near_duplicates_are_in_order(isa, metric, dtype):
    """Row i is i units in the last place from row 0, in one column."""
    X = np.random.default_rng(0).uniform(1, 1.5, (400, 64)).astype(dtype)
    X[:9] = X[0]
    X[:9, 5] += np.arange(9, dtype=dtype) * np.finfo(dtype).eps
    model = NearestNeighbors(n_neighbors=9, metric=metric, algorithm="brute").fit(X[::-1])
    distances, indices = model.kneighbors(X)
    assert not distances[:, 0].any()
    assert np.all(np.diff(distances[0]) > 0)
    np.testing.assert_array_equal(indices[0], 399 - np.arange(9))


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_an_index_owns_its_narrow_rows(algorithm, metric):
    X = rows_of(np.random.default_rng(0), 100, 20, "int8")
    model = NearestNeighbors(algorithm=algorithm, metric=metric).fit(X)
    before = model.kneighbors()
    X[:] = 1
    oracle.assert_same(model.kneighbors(), before)
    oracle.assert_same(pickle.loads(pickle.dumps(model)).kneighbors(), before)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
def test_a_float16_that_is_not_finite_is_named(isa, metric, value):
    X = np.ones((200, 20), np.float16)
    X[123, 7] = value
    with pytest.raises(ValueError, match=r"row 123.*column 7"):
        NearestNeighbors(metric=metric).fit(X)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "inner_product"])
@pytest.mark.parametrize("dtype", DTYPES[:4:2])
def test_an_index_of_wide_rows_takes_under_twice_its_input(metric, dtype):
    X = np.random.default_rng(0).integers(-99, 99, (9000, 256)).astype(dtype)
    X[5] = 0
    tracemalloc.start()
    model = NearestNeighbors(metric=metric, algorithm="brute").fit(X)
    model.kneighbors(X[:50])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 1.3 * X.nbytes < held < 2 * X.nbytes
