"""Every way of keeping and sorting neighbours, on distances chosen to defeat their short keys."""

import numpy as np
import pytest

from fastkd import KDTree

N = 40_000  # more than one network sorts

SPREADS = {
    "smooth": lambda rng: rng.random(N),
    "all equal": lambda rng: np.ones(N),
    "few values": lambda rng: rng.integers(0, 40, N).astype(float),
    "pairs": lambda rng: np.tile(rng.random(N // 2), 2),
    "last bits": lambda rng: 1 + rng.integers(0, 5000, N) * 2.0**-52,
    "every exponent": lambda rng: 2.0 ** rng.uniform(-1070, 1020, N),
    "one outlier": lambda rng: np.append(rng.random(N - 1), 1e300),
    "subnormal": lambda rng: rng.integers(0, 10_000, N) * 5e-324,
    "nested clusters": lambda rng: 1 + (rng.integers(0, 3, (N, 5)) * 1e-3 ** np.arange(5)).sum(1),
}


@pytest.fixture(scope="module", params=SPREADS)
def line(request):
    """Points on a line, so that each is its own distance from the origin, and their order."""
    distances = SPREADS[request.param](np.random.default_rng(0))
    return KDTree(distances[:, None]), distances, np.argsort(distances, kind="stable")


@pytest.mark.parametrize("p", [1, 2])
def test_nearest_are_in_order_for_any_k(isa, line, p):
    tree, distances, order = line
    for k in (1, 2, 7, 16, 31, 32, 33, 64, 97, 300, 5000, 17_000, N):
        found, rows = tree.query([[0.0]], k, p=p)
        assert np.array_equal(np.ravel(rows), order[:k])
        assert np.array_equal(np.ravel(found), distances[order[:k]])


@pytest.mark.parametrize("p", [1, 2])
def test_hits_are_in_order_for_any_radius(isa, line, p):
    tree, distances, order = line
    for rank in (0, 5, 31, 32, 100, 3000, N - 1):
        radius = distances[order[rank]]
        inside = np.flatnonzero(distances <= radius)
        assert np.array_equal(tree.query_within([[0.0]], radius, p).indices, order[: len(inside)])
        assert tree.query_ball_point([0.0], radius, p) == inside.tolist()
