"""Rows and queries that could make a screen drop a neighbour."""

import math

import numpy as np
from hypothesis import strategies as st

from fastkd._index.engines import costs, screen_choice
from fastkd._index.kernels import HAMMING, minkowski


def gaussian(rng, n, d):
    return rng.standard_normal((n, d))


def with_marker(rng, n, d):
    points = gaussian(rng, n, d)
    points[rng.integers(n)] = 3e38
    return points


def clusters(rng, n, d, spread=0.02):
    return rng.random((6, d))[np.sort(rng.integers(6, size=n))] + spread * gaussian(rng, n, d)


def low_rank(rng, n, d):
    return gaussian(rng, n, 3) @ gaussian(rng, 3, d) + 0.01 * gaussian(rng, n, d)


SHAPES = {
    "gaussian": gaussian,
    "marker": with_marker,
    "clusters": clusters,
    "low rank": low_rank,
    "near duplicates": lambda rng, n, d: clusters(rng, n, d, 1e-7),
    "pile": lambda rng, n, d: np.ones((n, d)),
    "offset": lambda rng, n, d: gaussian(rng, n, d) + 1.7e9 * (np.arange(d) % 3 == 0),
    "scales": lambda rng, n, d: gaussian(rng, n, d) * 10.0 ** rng.integers(-8, 8, d),
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)),
    "binary": lambda rng, n, d: rng.integers(2, size=(n, d)).astype(float),
    "mostly zero": lambda rng, n, d: rng.random((n, d)) * (rng.random((n, d)) < 1 / d),
    "pixels": lambda rng, n, d: rng.integers(256, size=(n, d)).astype(float),
    "diagonal": lambda rng, n, d: rng.random((n, 1)) * np.ones(d),  # rounding errors line up
}


@st.composite
def jobs(draw):
    """Points, and queries that are like them, among them or far from them."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.sampled_from([1500, 700, 129, 33, 1]))
    d = draw(st.sampled_from([1, 2, 5, 16, 31, 32, 33, 67, 259]))
    both = SHAPES[draw(st.sampled_from(list(SHAPES)))](rng, n + 13, d)
    points, queries = both[:n], rng.permutation(both)[: draw(st.sampled_from([13, 8, 1]))]
    queries = np.concatenate([both[n : n + len(queries)], queries])[::2]
    queries = queries + draw(st.sampled_from([0, 0, 0.01, 3, 1e6])) * gaussian(rng, *queries.shape)
    dtypes = st.sampled_from([np.float32, np.float64])
    return points.astype(draw(dtypes)), queries.astype(draw(dtypes)), rng


EXACT_POWERS = st.sampled_from([2, 2, 1, math.inf, 0])


def kernel_of(p):
    return minkowski(p) if p else HAMMING


def always_project(monkeypatch):
    """Small jobs would not pay for a projection."""
    monkeypatch.setattr(screen_choice, "worth_projecting", lambda *_: True)
    monkeypatch.setattr(costs, "projecting_time", lambda n, d, _: costs.encoding_time(n, d))
