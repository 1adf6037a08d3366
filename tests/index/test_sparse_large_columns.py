"""Sparse rows with columns far larger than the rest, and with stored zeros."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_same

from fastkd import NearestNeighbors

sparse = pytest.importorskip("scipy.sparse")

LARGE = {
    "year": lambda rng, n: rng.integers(2015, 2025, n),
    "timestamp": lambda rng, n: 1.7e9 + rng.integers(0, 50, n),
    "nanoseconds": lambda rng, n: rng.uniform(1.6e18, 1.7e18, n),
    "two levels": lambda rng, n: rng.choice([-1e9, 3e9], n),
    "beyond float32": lambda rng, n: rng.choice([1e30, 2e30, 1e60], n),
}


@given(
    seed=st.integers(0, 2**32),
    metric=st.sampled_from(["cosine", "sqeuclidean"]),
    names=st.lists(st.sampled_from(sorted(LARGE)), min_size=1, max_size=3),
    share=st.sampled_from([1, 0.8, 0.02]),
    k=st.sampled_from([1, 7, 70]),
)
def test_large_columns_lose_no_neighbour(isa, seed, metric, names, share, k):
    rng = np.random.default_rng(seed)
    n, density = 700, rng.choice([0.01, 0.1])
    both = (rng.random((n + 12, 100)) < density) * rng.uniform(1, 3, (n + 12, 100))
    for column, name in zip([0, 40, 99], names):
        both[:, column] = LARGE[name](rng, n + 12) * (rng.random(n + 12) < share)
    both[[3, -1]], both[-2, [0, 40, 99]] = 0, 0
    X, Q = both[:n], both[n:]
    model = NearestNeighbors(metric=metric).fit(sparse.csr_array(X))
    distances, indices = model.kneighbors(Q, n)  # with k = n, the sketch can rule nothing out
    dense = NearestNeighbors(metric=metric).fit(X).kneighbors(Q, n)[0]
    np.testing.assert_allclose(distances, dense, 1e-12)
    assert_same(model.kneighbors(Q, k), (distances[:, :k], indices[:, :k]))
    (inside,) = model.radius_neighbors(Q[:1], distances[0, k], return_distance=False)
    assert sorted(inside) == sorted(indices[0, distances[0] <= distances[0, k]])


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_stored_zeros_are_like_no_entry(isa, metric):
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random((900, 60)) < 2 / np.arange(2, 62)) * rng.random((900, 60)))
    X.data[rng.random(X.nnz) < 0.3] = 0
    X.data[: X.indptr[5]] = 0
    clean = sparse.csr_array(X.toarray())
    answers = [NearestNeighbors(metric=metric).fit(A).kneighbors(A[:20]) for A in (X, clean)]
    assert_same(*answers)
